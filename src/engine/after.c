#include "engine/after.h"

#include "engine/ledger.h"
#include "engine/runs.h"
#include "engine/slots.h"

static void each_parent(struct engine *engine, struct entry *entry,
                        void (*apply)(struct index *, uint64_t, uint32_t))
{
    for (const char *name = def_get(entry_def(entry), FIELD_AFTER); name; name = values_next(name))
        apply(&engine->dependents, registry_hash(entry->owner, name), registry_position(entry));
}

void after_link(struct engine *engine, struct entry *entry)
{
    each_parent(engine, entry, index_add);
}

void after_unlink(struct engine *engine, struct entry *entry)
{
    each_parent(engine, entry, index_remove);
}

void after_reset(struct engine *engine, struct entry *entry)
{
    entry_activity(entry)->record.triggered_tick = engine->marks.next_row_id++;
    ledger_job(engine, entry);
}

bool after_is_met(const struct engine *engine, const struct entry *entry, const char *name)
{
    const struct entry *parent = registry_find(&engine->jobs, entry->owner, name);

    return parent && entry_record(parent)->succeeded_tick > entry_record(entry)->triggered_tick;
}

static bool all_met(const struct engine *engine, const struct entry *entry)
{
    for (const char *name = def_get(entry_def(entry), FIELD_AFTER); name;
         name = values_next(name)) {
        if (!after_is_met(engine, entry, name))
            return false;
    }
    return true;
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

void after_succeeded(struct engine *engine, struct entry *parent)
{
    struct view view;

    parent->activity->record.succeeded_tick = engine->marks.next_row_id;
    if (engine->dependents.count == 0)
        return;
    uint64_t hash = registry_hash(parent->owner, entry_name(parent));
    for (uint32_t probe = 0, position; index_next(&engine->dependents, hash, &probe, &position);) {
        struct entry *entry = registry_at(&engine->jobs, position);
        if (!all_met(engine, entry))
            continue;
        struct wall now = engine_now(engine);
        engine_view(engine, entry, &view);
        if (!slots_applies(&view, now))
            continue;
        struct row row = ledger_new_row(engine, entry, TRIGGER_AFTER,
                                        view.job.cluster ? latest_success(engine, entry) : now);
        row.due = now;
        entry_activity(entry)->record.triggered_tick = row.id;
        ledger_job(engine, entry);
        runs_begin(engine, entry, view.def, row);
    }
}
