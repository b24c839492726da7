#include "engine/after.h"

#include "engine/presence.h"
#include "engine/runs.h"
#include "engine/slots.h"
#include "engine/unsaved.h"

void after_reset(struct engine *engine, struct entry *entry)
{
    entry_activity(entry)->record.triggered_tick = engine->marks.next_row_id++;
    unsaved_job(engine, entry);
}

bool after_is_met(const struct engine *engine, const struct entry *entry, const char *name)
{
    const struct entry *parent = registry_find(&engine->jobs, entry->owner, name);

    return parent && entry_record(parent)->succeeded_tick > entry_record(entry)->triggered_tick;
}

/* The search starts where the previous one stopped and wraps around. With many parents, a round of
 * their successes therefore passes each name about twice, not once for each success. */
static bool all_met(const struct engine *engine, struct entry *entry)
{
    size_t *unmet_offset = &entry->activity->parents->unmet_offset;
    const char *first = def_get(entry_def(entry), FIELD_AFTER);
    const char *start = first + *unmet_offset, *name = start;

    while (after_is_met(engine, entry, name)) {
        name = values_next(name);
        name = name ? name : first;
        if (name == start)
            return true;
    }
    *unmet_offset = (size_t)(name - first);
    return false;
}

/* Every host of a cluster works out the same instant, and so claims the same slot. */
static struct wall latest_success(const struct engine *engine, const struct entry *entry)
{
    struct wall latest = {0};

    for (const char *name = def_get(entry_def(entry), FIELD_AFTER); name; name = values_next(name))
        latest = wall_latest(
            latest, entry_record(registry_find(&engine->jobs, entry->owner, name))->last_success);
    return latest;
}

static void release(struct engine *engine, struct entry *entry)
{
    struct wall now = engine_now(engine);
    struct view view;

    engine_view(engine, entry, &view);
    if (!view_applies(&view, now))
        return;
    struct row row = unsaved_new_row(engine, entry, TRIGGER_AFTER,
                                     view.job.cluster ? latest_success(engine, entry) : now);
    row.due = now;
    entry->activity->record.triggered_tick = row.id;
    unsaved_job(engine, entry);
    bool was_busy = entry->activity->runs.count > 0;
    if (was_busy)
        LIST_FIRST_ITEM(&entry->activity->runs, struct run, job_link)->lost_triggers++;
    runs_begin(engine, entry, view.def, row);
    /* The earlier run has now cost the job a slot, and may make it stuck. */
    if (was_busy)
        slots_plan(engine, entry);
}

void after_succeeded(struct engine *engine, struct entry *parent)
{
    struct dependents *dependents = presence_dependents(engine, parent);

    parent->activity->record.succeeded_tick = engine->marks.next_row_id;
    if (!dependents)
        return;
    LIST_EACH (edge, &dependents->links, struct parent_link, link) {
        if (all_met(engine, edge->dependent))
            release(engine, edge->dependent);
    }
}
