#include "engine/view.h"

#include "engine/engine.h"

const char *engine_def(struct engine *engine, const struct entry *entry)
{
    if (!entry->inherits || !engine->defaults[0])
        return entry_def_in(entry, &engine->merged);
    def_merge(&engine->merged, entry_def(entry), engine->defaults);
    return engine->merged.data;
}

void engine_view(struct engine *engine, const struct entry *entry, struct view *view)
{
    enum field_id culprit;
    struct error err;

    view->def = engine_def(engine, entry);
    job_unpack(&view->job, view->def);
    uint64_t seed = job_seed(view->job.cluster ? engine->cluster_seed : engine->seed, entry->owner,
                             entry_name(entry));
    view->jitter_ms = view->job.jitter_ms ? (int64_t)(seed % (uint64_t)view->job.jitter_ms) : 0;
    view->broken = !job_schedule(&view->job, engine->zones, seed, &view->schedule, &culprit, &err);
    if (view->broken)
        schedule_init(&view->schedule, engine_zone(engine, NULL));
}

const struct zone *engine_zone(struct engine *engine, const char *name)
{
    struct error err;
    const struct zone *zone = zones_get(engine->zones, name, &err);

    return zone ? zone : zones_get(engine->zones, NULL, &err);
}

bool view_first_open(const struct entry *entry, const struct view *view, struct wall *slot)
{
    if (!view->job.enabled)
        return false;
    if (view->schedule.kind != SCHEDULE_ONCE)
        return schedule_next(&view->schedule, entry->cursor, slot);
    /* A change of zone can move a one-shot's time past its cursor, so only `done` counts. */
    return !entry->done && schedule_next(&view->schedule, wall_add(view->schedule.at, -1), slot);
}

bool view_applies(const struct view *view, struct wall now)
{
    const struct schedule *schedule = &view->schedule;

    return view->job.enabled && now.ms >= schedule->not_before.ms &&
           (!schedule->not_after.ms || now.ms <= schedule->not_after.ms);
}
