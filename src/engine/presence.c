#include "engine/presence.h"

#include "engine/alerts.h"
#include "engine/pipeline/former.h"
#include "engine/quota.h"
#include "engine/unsaved.h"

#define FAILED_AT_JOB_KEPT_MS (3 * DAY_MS)

static void count_job(struct engine *engine, struct entry *entry, const char *def, int sign)
{
    struct owner_usage *usage = engine_usage(engine, entry->owner);
    const struct step *step = graph_find(engine, entry);
    struct job_load load = job_load_of(def);

    engine->job_count += (size_t)sign;
    usage->jobs += sign;
    usage->job_bytes += sign * load.bytes;
    usage->parents += sign * load.parents;
    entry->gone = sign < 0;
    if (!step)
        return;
    LIST_EACH (edge, &step->children, struct parent_link, link) {
        step_parents(edge->child)->missing -= sign;
        alerts_parents_changed(engine, edge->child->entry);
    }
}

void presence_enter(struct engine *engine, struct entry *entry)
{
    const char *def = entry_def(entry);

    count_job(engine, entry, def, +1);
    graph_enter(engine, entry, def);
}

void presence_leave(struct engine *engine, struct entry *entry)
{
    count_job(engine, entry, entry_def(entry), -1);
    graph_leave(engine, entry);
}

struct wall presence_expiry(const struct entry *entry, const struct job *job)
{
    const struct record *record = entry_record(entry);

    if (!job->queue || !entry->done || !entry->activity || !record->failures ||
        entry->activity->runs.count > 0)
        return (struct wall){0};
    return wall_add(record->last_run, record->last_duration_ms + FAILED_AT_JOB_KEPT_MS);
}

struct wall presence_wake(const struct entry *entry, const struct job *job)
{
    const struct activity *activity = entry->activity;

    /* A run may fail without starting, which plans no timer, so the job keeps one meanwhile. */
    if (job->queue && activity && (activity->runs.count > 0 || activity->claims.count > 0))
        return wall_add(engine_now(engine_of(entry)), FAILED_AT_JOB_KEPT_MS);
    return presence_expiry(entry, job);
}

void presence_retire(struct engine *engine, struct entry *entry)
{
    if (entry->gone)
        return;
    former_drop(engine, entry);
    presence_leave(engine, entry);
    aeDeleteTimeEvent(engine->loop, entry->timer);
    entry->timer = 0;
    entry->backlog = false;
    entry_activity(entry)->record.relative.boot_from.ms = 0;
    entry_activity(entry)->record.gone_at = engine_now(engine);
    unsaved_job(engine, entry);
}
