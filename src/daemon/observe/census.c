#include "daemon/observe/census.h"

#include "daemon/notify/delivery.h"
#include "engine/run.h"

struct census census_take(const struct health_parts *parts, const struct viewer *viewer)
{
    const struct registry *jobs = &parts->engine->jobs;
    struct census census = {.undelivered =
                                delivery_count(parts->delivery, viewer->owner, viewer->everybody)};
    const struct entry *entry;

    if (viewer->rules && viewer_sees_owner(viewer, OWNER_ADMIN))
        census.undelivered += delivery_count(parts->delivery, OWNER_ADMIN, false);
    for (uint32_t position = 0; (entry = registry_next_any(jobs, &position));) {
        if (!viewer_sees_job(viewer, entry))
            continue;
        census.jobs += !entry->gone;
        census.paused += !entry->gone && entry_is_paused(entry);
        if (!entry->activity)
            continue;
        LIST_EACH (run, &entry->activity->runs, struct run, job_link)
            ++*(run->stage == STAGE_RUNNING ? &census.running : &census.waiting);
    }
    return census;
}
