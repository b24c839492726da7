#include "engine/cluster.h"

#include "engine/after.h"
#include "engine/ledger.h"
#include "engine/results.h"
#include "engine/runs.h"
#include "engine/slots.h"

#define RETRY_MS 500

/* On a host that is new to the job, an older success than this sets nothing off. */
#define NEWS_MS MINUTE_MS

bool cluster_must_claim(const struct run *run)
{
    return !run->row.fence && trigger_traits[run->row.trigger].shared;
}

void cluster_refused(struct run *run, enum result result, int64_t fence, const char *reason)
{
    struct engine *engine = engine_of(run->entry);

    if (result == RESULT_WAITING && !run->reason && !run->entry->gone) {
        run->row.fence = fence;
        runs_delay(engine, run, RETRY_MS);
        run_set_reason(run, mem_strdup(reason));
    } else if (result == RESULT_WAITING) {
        results_abandon(engine, run, run->reason ? RESULT_KILLED : RESULT_SKIPPED,
                        mem_strdup(run->reason ? run->reason : "the job was removed"));
    } else {
        results_abandon(engine, run, result, mem_strdup(reason));
    }
    runs_settle(engine);
}

void cluster_take_standing(struct entry *entry, const struct job *job, int64_t failures, bool stale)
{
    struct record *record = &entry_activity(entry)->record;

    record->failures = failures;
    record->alerted &= ~(ALERTED_FAILURE | ALERTED_STALE);
    record->alerted |= (failures >= job->notify.after_failures ? ALERTED_FAILURE : 0) |
                       (stale ? ALERTED_STALE : 0);
}

/* Its own end will account for it. */
static bool is_own_run(const struct entry *entry, const struct shared *shared)
{
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        if (shared->from_a_namesake && run->row.id < engine_of(entry)->first_row_id &&
            run->row.slot.ms == shared->slot.ms)
            return true;
    }
    return shared->from_here;
}

void cluster_learn(struct engine *engine, struct entry *entry, const struct shared *shared)
{
    struct record *record = &entry_activity(entry)->record;
    bool own = is_own_run(entry, shared);
    /* Own successes set off what waits for them as they end; another's may hide behind one's
     * record. */
    bool succeeded =
        shared->last_success.ms > record->last_success.ms && !(own && shared->result == RESULT_OK);
    bool is_news =
        record->last_success.ms || engine_now(engine).ms - shared->last_success.ms < NEWS_MS;
    struct view view;

    engine_view(engine, entry, &view);
    if (!view.job.cluster)
        return;
    if (!own && !result_is_open(shared->result) && shared->started.ms > record->last_run.ms) {
        record_add_result(record, shared->result);
        record->last_run = shared->started;
        record->last_duration_ms = MAX(shared->finished.ms - shared->started.ms, 0);
        record->alerted &= ~ALERTED_MISSED;
    }
    if (succeeded)
        record->last_success = shared->last_success;
    if (!own)
        cluster_take_standing(entry, &view.job, shared->failures, shared->stale);
    ledger_job(engine, entry);
    slots_plan_view(engine, entry, &view);
    if (succeeded && is_news)
        after_succeeded(engine, entry);
    runs_settle(engine);
}
