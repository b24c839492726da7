#include "daemon/observe/census.h"

#include "daemon/notify/delivery.h"
#include "daemon/reload/reload.h"
#include "engine/alerts.h"
#include "engine/run.h"

bool census_is_failing(struct engine *engine, const struct entry *entry)
{
    struct job job;

    if (!(entry_record(entry)->alerted & ALERTED_FAILURE))
        return false;
    /* A disabled job has no run that could clear its failure. */
    job_unpack(&job, engine_def(engine, entry));
    return job.enabled;
}

struct census census_take(const struct census_parts *parts, uint32_t viewer, bool everybody)
{
    const struct registry *jobs = &parts->engine->jobs;
    struct census census = {.undelivered = delivery_count(parts->delivery, viewer, everybody)};
    const struct source *source;
    const struct entry *entry;

    for (uint32_t position = 0; (entry = registry_next_any(jobs, &position));) {
        if (!owners_may_see(viewer, everybody, entry->owner))
            continue;
        census.jobs += !entry->gone;
        if (!entry->activity)
            continue;
        LIST_EACH (run, &entry->activity->runs, struct run, job_link)
            ++*(run->stage == STAGE_RUNNING ? &census.running : &census.waiting);
        census.paused += !entry->gone && entry_is_paused(entry);
        census.failing += !entry->gone && census_is_failing(parts->engine, entry);
        census.stale += !entry->gone && alerts_is_stale(entry);
    }
    for (uint32_t id = 0; (source = sources_next(parts->sources, &id));)
        census.broken_files += source->errors && owners_may_see(viewer, everybody, source->owner);
    census.broken_files += viewer == OWNER_ADMIN && reload_errors(parts->reload);
    return census;
}
