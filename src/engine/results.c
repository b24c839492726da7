#include "engine/results.h"

#include "engine/after.h"
#include "engine/alerts.h"
#include "engine/cluster.h"
#include "engine/jobs.h"
#include "engine/judge.h"
#include "engine/ledger.h"
#include "engine/runs.h"
#include "engine/slots.h"

#define RETRY_DELAY_MAX_MS (365 * DAY_MS)

int64_t results_retry_delay(const struct job *job, int attempt)
{
    int64_t longest_ms = job->retry.max_delay_ms ? job->retry.max_delay_ms : RETRY_DELAY_MAX_MS;
    double delay_ms = (double)job->retry.delay_ms;

    for (int i = 2; i < attempt && job->retry.backoff > 1000 && delay_ms < (double)longest_ms; i++)
        delay_ms = delay_ms * (double)job->retry.backoff / 1000;
    return MIN((int64_t)delay_ms, longest_ms);
}

static void dispose(struct engine *engine, struct run *run)
{
    struct entry *entry = run->entry;
    struct activity *activity = entry->activity;
    bool spent = run->job.queue && entry->done;

    run_free(engine, run);
    struct run *next = LIST_FIRST_ITEM(&activity->runs, struct run, job_link);
    if (next && next->stage == STAGE_TURN && activity->turns == 0)
        list_node_move(&next->node, &engine->ready);
    if (next || entry->gone)
        return;
    if (spent)
        jobs_retire(engine, entry);
    else if (entry->backlog)
        slots_plan(engine, entry);
}

void results_abandon(struct engine *engine, struct run *run, enum result result, char *reason)
{
    run_call_off(engine, run);
    run_set_reason(run, reason);
    run->row.result = result;
    run->row.started.ms = 0;
    ledger_close(engine, run->entry, &run->job, &run->row, run);
    if (result == RESULT_MISSED)
        alerts_missed(engine, run->entry, &run->job, &run->row);
    dispose(engine, run);
}

static const char *lost_reason(const struct run *run, const struct run_result *outcome)
{
    const struct engine *engine = engine_of(run->entry);

    if (engine->rebooted && run->row.id < engine->first_row_id)
        return "the host went down, so its outcome is unknown";
    return outcome->started.ms ? "its supervisor died, so its outcome is unknown"
                               : "it left no record, so whether it ran is unknown";
}

static void judge(struct run *run, const struct run_result *outcome)
{
    struct row *row = &run->row;
    char *reason = outcome->message && *outcome->message ? mem_strdup(outcome->message) : NULL;

    row->result = judge_exit(&run->job, outcome->result, outcome->exit_code, outcome->signal);
    /* Another host's asking for the stop comes as the message. */
    if (row->result == RESULT_KILLED && reason && outcome->fence && !run->reason)
        run_set_reason(run, mem_strdup(reason));
    if (row->result == RESULT_KILLED || row->result == RESULT_TIMEOUT || row->result == RESULT_LOST)
        free(reason);
    if (row->result == RESULT_LOST) {
        reason = mem_strdup(lost_reason(run, outcome));
    } else if (row->result == RESULT_TIMEOUT) {
        reason = mem_strdup("it ran for longer than its timeout");
    } else if (row->result == RESULT_KILLED && run->reason) {
        reason = mem_strdup(run->reason);
    } else if (row->result == RESULT_KILLED) {
        row->result = RESULT_INTERRUPTED;
        reason = mem_strdup("it was stopped as aecrond or the host shut down");
    }
    run_set_reason(run, reason);
}

static void fill_row(struct engine *engine, struct row *row, const struct run_result *outcome)
{
    row->fence = outcome->fence ? outcome->fence : row->fence;
    row->exit_code = row->result == RESULT_LOST ? -1 : outcome->exit_code;
    row->signal = outcome->signal;
    if (outcome->started.ms)
        row->started = outcome->started;
    if (row->result != RESULT_LOST)
        row->finished = outcome->finished.ms ? outcome->finished : engine_now(engine);
    row->duration_ms = outcome->duration_ms;
    row->cpu_ms = outcome->cpu_ms;
    row->max_rss_kb = outcome->max_rss_kb;
    row->output_bytes = outcome->output_bytes;
    row->dropped_bytes = outcome->dropped_bytes;
}

static bool deserves_retry(const struct run *run)
{
    /* A later attempt makes no claim, so it is only for the host that won. */
    if (run->job.cluster && !run->row.fence)
        return false;
    if (!trigger_traits[run->row.trigger].by_hand &&
        (entry_is_paused(run->entry) || !run->job.enabled))
        return false;
    return judge_allows_retry(&run->job, run->row.result, run->row.attempt) && !run->entry->gone;
}

static void retry(struct engine *engine, struct run *run)
{
    struct row next = ledger_new_row(engine, run->entry, run->row.trigger, run->row.slot);
    int64_t delay_ms = results_retry_delay(&run->job, run->row.attempt + 1);
    int64_t passed_ms = MAX(engine_now(engine).ms - run->row.finished.ms, 0);

    next.era = run->row.era;
    next.fence = run->row.fence;
    next.attempt = run->row.attempt + 1;
    next.due = wall_add(run->row.finished, delay_ms);
    run->row.retry_id = next.id;
    ledger_close(engine, run->entry, &run->job, &run->row, run);
    ledger_detach(run);
    run_set_reason(run, NULL);
    run->row = next;
    run->conditions_met = false;
    run->false_starts = 0;
    runs_delay(engine, run, delay_ms - passed_ms);
    runs_recheck_overlap(engine, run);
}

void results_report(struct run *run, const struct run_result *outcome)
{
    struct entry *entry = run->entry;
    struct engine *engine = engine_of(entry);
    bool asked_to_stop = run->reason != NULL;
    /* What follows from such a run may have happened already, with no trace. */
    bool unrecorded = outcome->finished.ms && outcome->finished.ms <= engine->unrecorded_until.ms &&
                      run->row.id < engine->first_row_id;

    engine->running--;
    if (outcome->result == RESULT_WAITING || result_is_idle(outcome->result)) {
        cluster_refused(run, outcome->result, outcome->fence, outcome->message);
        return;
    }
    if (run->outdated && !entry->gone)
        run_set_def(run, engine_def(engine, entry));
    judge(run, outcome);
    fill_row(engine, &run->row, outcome);
    if (outcome->fence)
        cluster_take_standing(entry, &run->job, outcome->cluster_failures, outcome->cluster_stale);
    if (deserves_retry(run) && !asked_to_stop && !unrecorded) {
        retry(engine, run);
    } else {
        bool succeeded = run->row.result == RESULT_OK;
        ledger_close(engine, entry, &run->job, &run->row, run);
        alerts_run_ended(engine, entry, &run->job, &run->row);
        dispose(engine, run);
        if (succeeded && !unrecorded)
            after_succeeded(engine, entry);
    }
    runs_settle(engine);
}
