/* A run that waits for another host sleeps until the cluster says that its lock or its job is free,
 * since each try costs a commit and two processes. The first such run then tries at once, and the
 * others follow at intervals, in case the first no longer wants the lock. */
#include "engine/cluster.h"

#include "base/hash.h"
#include "engine/pipeline/waits.h"
#include "engine/runs.h"
#include "engine/slots.h"
#include "engine/unsaved.h"

#define RETRY_MS 500

/* A waiting run tries again after this long even with no word from the cluster. */
#define SLEEP_MS (30 * SECOND_MS)

bool cluster_must_claim(const struct run *run)
{
    return !run->row.fence && trigger_traits[run->row.trigger].shared;
}

bool cluster_may_wait(const struct run *run)
{
    return run->job.overlap != OVERLAP_SKIP || run->row.fence || row_is_planned(&run->row) ||
           (run->step_run && run->step_run->order != ORDER_NONE);
}

bool cluster_may_retry(const struct run *run)
{
    return !run->job.cluster || run->row.fence;
}

const char *cluster_stop_reason(const struct run_result *reported)
{
    return reported->fence && reported->message && *reported->message ? reported->message : NULL;
}

static struct wall *last_freed(struct engine *engine, const char *name)
{
    return &engine->last_freed[hash_text(0, name) % ARRAY_SIZE(engine->last_freed)];
}

static void defer(struct engine *engine, struct run *run, int64_t ms)
{
    runs_delay(engine, run, ms);
    list_node_move(&run->node, &engine->deferred);
}

/* Word that the lock is free can overtake the refusal of a run that has just found it held. */
static int64_t sleep_after_refusal(struct engine *engine, const struct run *run)
{
    const char *const names[] = {"", entry_name(run->entry), run->job.lock};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (names[i] && last_freed(engine, names[i])->ms >= run->row.started.ms)
            return RETRY_MS;
    }
    return SLEEP_MS;
}

static bool waits_for(const struct run *run, const char *name)
{
    return !*name || strcmp(entry_name(run->entry), name) == 0 ||
           (run->job.lock && strcmp(run->job.lock, name) == 0);
}

void cluster_freed(struct engine *engine, const char *name)
{
    struct list woken = {0};
    int64_t delay_ms = 1;

    *last_freed(engine, name) = engine_now(engine);
    LIST_EACH (run, &engine->deferred, struct run, node.link) {
        if (waits_for(run, name))
            list_node_move(&run->node, &woken);
    }
    LIST_EACH (run, &woken, struct run, node.link) {
        defer(engine, run, delay_ms);
        delay_ms = MIN(delay_ms + RETRY_MS, SLEEP_MS);
    }
}

void cluster_run_refused(struct run *run, const struct run_result *reported)
{
    struct engine *engine = engine_of(run->entry);

    if (reported->fence)
        run->row.fence = reported->fence;
    if (reported->result != RESULT_WAITING) {
        runs_abandon(engine, run, reported->result, mem_strdup(reported->message));
    } else if (run_is_stopping(run)) {
        runs_abandon(engine, run, RESULT_KILLED, mem_strdup(run->reason));
    } else if (run->entry->gone) {
        runs_abandon(engine, run, RESULT_SKIPPED, mem_strdup("the job was removed"));
    } else {
        defer(engine, run, sleep_after_refusal(engine, run));
        run_set_reason(run, mem_strdup(reported->message));
    }
}

/* The cluster's count of failures, and whether it has raised `stale`, replace this host's. */
static void take_standing(struct entry *entry, const struct job *job, int64_t failures, bool stale)
{
    struct record *record = &entry_activity(entry)->record;

    record->failures = failures;
    record->alerted &= ~(ALERTED_FAILURE | ALERTED_STALE);
    record->alerted |= (failures >= job->notify.after_failures ? ALERTED_FAILURE : 0) |
                       (stale ? ALERTED_STALE : 0);
}

void cluster_run_ended(struct run *run, const struct run_result *reported)
{
    if (!reported->fence)
        return;
    run->row.fence = reported->fence;
    take_standing(run->entry, &run->job, reported->cluster_failures, reported->cluster_stale);
}

/* Is the cluster's latest run one of this host's? The report of its end accounts for such a run. */
static bool is_own_run(const struct entry *entry, const struct shared *shared)
{
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        if (shared->from_a_namesake && run->row.id < engine_of(entry)->first_row_id &&
            run->row.slot.ms == shared->slot.ms)
            return true;
    }
    return shared->from_here;
}

void cluster_note_latest(struct entry *entry, const struct shared *shared)
{
    struct record *record = &entry->activity->record;

    if (result_is_open(shared->result) || shared->started.ms <= record->last_run.ms)
        return;
    record_add_result(record, shared->result);
    record->last_run = shared->started;
    record->last_duration_ms = MAX(shared->finished.ms - shared->started.ms, 0);
    record->alerted &= ~(ALERTED_MISSED | ALERTED_BLOCKED);
}

void cluster_learn(struct engine *engine, struct entry *entry, const struct shared *shared)
{
    struct record *record = &entry_activity(entry)->record;
    bool own = is_own_run(entry, shared);
    /* A run here that did not succeed may have followed another host's success. */
    bool succeeded =
        shared->last_success.ms > record->last_success.ms && !(own && shared->result == RESULT_OK);
    struct view view;

    engine_view(engine, entry, &view);
    if (!view.job.cluster)
        return;
    if (!own)
        cluster_note_latest(entry, shared);
    if (succeeded) {
        record->last_success = shared->last_success;
        record->alerted &= ~ALERTED_STUCK;
    }
    if (!own)
        take_standing(entry, &view.job, shared->failures, shared->stale);
    unsaved_job(engine, entry);
    slots_plan(engine, entry);
    runs_settle(engine);
}
