#include "engine/results.h"

#include "engine/ahead.h"
#include "engine/alerts.h"
#include "engine/cluster.h"
#include "engine/conditions.h"
#include "engine/pipeline/inherit.h"
#include "engine/pipeline/lookup.h"
#include "engine/quota.h"
#include "engine/runs.h"
#include "engine/slots.h"
#include "engine/unsaved.h"
#include "job/judge.h"

#define RETRY_DELAY_MAX_MS (365 * DAY_MS)

#define FALSE_STARTS_MAX 8
#define FALSE_START_DELAY_MS 50

int64_t results_retry_delay(const struct job *job, int attempt)
{
    int64_t longest_ms = job->retry.max_delay_ms ? job->retry.max_delay_ms : RETRY_DELAY_MAX_MS;
    double delay_ms = (double)job->retry.delay_ms;

    for (int i = 2; i < attempt && job->retry.backoff > 1000 && delay_ms < (double)longest_ms; i++)
        delay_ms = delay_ms * (double)job->retry.backoff / 1000;
    return MIN((int64_t)delay_ms, longest_ms);
}

static const char *lost_reason(const struct run *run, const struct run_result *reported)
{
    const struct engine *engine = engine_of(run->entry);

    if (engine->rebooted && run->row.id < engine->first_row_id)
        return "the host went down, so its result is unknown";
    return reported->started.ms ? "its supervisor died, so its result is unknown"
                                : "it left no record, so whether it ran is unknown";
}

static void judge(struct run *run, const struct run_result *reported)
{
    enum result result =
        judge_exit(&run->job, reported->result, reported->exit_code, reported->signal);
    const char *message = reported->message && *reported->message ? reported->message : NULL;
    const char *reason = message;

    if (result == RESULT_LOST)
        reason = lost_reason(run, reported);
    else if (result == RESULT_TIMEOUT && !(message && run->job.unit))
        reason = "it ran for longer than its timeout";
    else if (result == RESULT_SKIPPED && !run->job.unit)
        reason = "the test at the start of its command was false";
    else if (result == RESULT_FAILED && reported->result == RESULT_OK && reported->exit_code == 0)
        reason = "exit code 0 is not one of its success_codes";
    else if (result == RESULT_KILLED)
        reason = run_is_stopping(run) ? run->reason : cluster_stop_reason(reported);
    if (result == RESULT_KILLED && !reason) {
        result = RESULT_INTERRUPTED;
        reason = "it was stopped as aecrond or the host shut down";
    }
    run->row.result = result;
    /* The supervisor's message may say that processes have survived the kill. */
    run_set_reason(run, message && message != reason ? mem_printf("%s; %s", reason, message)
                                                     : mem_strdup(reason));
}

static void fill_row(struct engine *engine, struct row *row, const struct run_result *reported)
{
    row->exit_code = row->result == RESULT_LOST ? -1 : reported->exit_code;
    row->signal = reported->signal;
    if (reported->started.ms)
        row->started = reported->started;
    if (row->result != RESULT_LOST)
        row->finished = reported->finished.ms ? reported->finished : engine_now(engine);
    row->duration_ms = reported->duration_ms;
    row->cpu_ms = reported->cpu_ms;
    row->max_rss_kb = reported->max_rss_kb;
    row->output_bytes = reported->output_bytes;
    row->dropped_bytes = reported->dropped_bytes;
}

static bool deserves_retry(const struct run *run)
{
    if (!cluster_may_retry(run))
        return false;
    if (!trigger_traits[run->row.trigger].by_hand && entry_is_paused(run->entry) &&
        !entry_pause_holds(run->entry, &run->job, run->row.trigger))
        return false;
    if (!run->job.enabled && !row_overrides_pause(&run->row))
        return false;
    return judge_allows_retry(&run->job, run->row.result, run->row.exit_code, run->row.attempt) &&
           !run->entry->gone;
}

static void retry(struct engine *engine, struct run *run)
{
    struct row next = unsaved_new_row(engine, run->entry, run->row.trigger, run->row.slot);
    int64_t share_ms = quota_spend_slot(engine, run->entry);
    int64_t delay_ms = MAX(results_retry_delay(&run->job, run->row.attempt + 1), share_ms);
    int64_t passed_ms = MAX(engine_now(engine).ms - run->row.finished.ms, 0);

    next.era = run->row.era;
    next.fence = run->row.fence;
    /* A user may have had the slot run again meanwhile, and that run has taken a number. */
    next.earlier_attempts =
        lookup_last_attempt(engine, run->entry, run->row.slot) - run->row.attempt;
    next.asked = run->row.asked;
    next.caller = run->row.caller;
    next.replay = run->row.replay;
    next.lane = run->row.lane;
    next.attempt = run->row.attempt + 1;
    next.due = wall_add(run->row.finished, delay_ms);
    run->row.retry_id = next.id;
    unsaved_close(engine, run->entry, &run->job, &run->row, run);
    unsaved_detach(run);
    run_set_reason(run, NULL);
    run->row = next;
    run->conditions_met = false;
    run->false_starts = 0;
    runs_delay(engine, run, delay_ms - passed_ms);
    runs_recheck_overlap(engine, run);
}

/* The run was the last attempt at its slot. */
static void conclude(struct engine *engine, struct run *run)
{
    struct entry *entry = run->entry;

    run->is_aside =
        run->row.result == RESULT_OK && lookup_would_hide_trouble(engine, entry, &run->row);
    unsaved_close(engine, entry, &run->job, &run->row, run);
    bool needs_plan = !run->is_aside && alerts_run_ended(engine, entry, &run->job, &run->row);
    /* A job of at(1) that is kept needs a timer for its expiry. */
    needs_plan |= run->job.queue != NULL;
    runs_dispose(engine, run);
    if (needs_plan)
        slots_plan(engine, entry);
}

static void end_attempt(struct engine *engine, struct run *run, const struct run_result *reported)
{
    bool asked_to_stop = run_is_stopping(run);
    /* If the run ended while the previous daemon could save nothing, its retry
     * may have started already, with no record. */
    bool unrecorded = reported->finished.ms &&
                      reported->finished.ms <= engine->unrecorded_until.ms &&
                      run->row.id < engine->first_row_id;

    if (!run->entry->gone)
        run_update_def(engine, run);
    judge(run, reported);
    fill_row(engine, &run->row, reported);
    if (run->row.result == RESULT_OK)
        inherit_add_own(engine, run, reported->variables);
    cluster_run_ended(run, reported);
    if (reported->finished.ms)
        ahead_claim_behind(engine, run, reported->duration_ms);
    if (deserves_retry(run) && !asked_to_stop && !unrecorded)
        retry(engine, run);
    else
        conclude(engine, run);
}

void results_report(struct run *run, const struct run_result *reported)
{
    struct engine *engine = engine_of(run->entry);

    engine->running--;
    if (reported->result == RESULT_WAITING ||
        (result_is_idle(reported->result) && !reported->started.ms))
        cluster_run_refused(run, reported);
    else
        end_attempt(engine, run, reported);
    runs_settle(engine);
}

/* Should the timer be stopped, the run is the job's. The wait is no sign that the job is stuck. */
static void wait_for_timer(struct engine *engine, struct run *run, const char *why)
{
    int64_t left_ms = trigger_is_scheduled(run->row.trigger)
                          ? conditions_next_slot(engine, run).ms - engine_now(engine).ms
                          : INT64_MAX;

    run->stage = STAGE_DELAYED;
    run->released_at = engine_now(engine);
    if (left_ms <= 0) {
        runs_abandon(engine, run, RESULT_SKIPPED, mem_strdup(why));
    } else {
        runs_delay(engine, run, MIN(left_ms, CONDITIONS_RETRY_MS));
        run_set_reason(run, mem_strdup(why));
    }
    runs_settle(engine);
}

/* A takeover that finds nothing to run stands for no slot, and leaves no entry. */
static void yield_to_timer(struct engine *engine, struct run *run,
                           const struct run_result *reported)
{
    struct entry *entry = run->entry;
    bool counts_anew = relative_counts_anew(&run->job, &run->row, reported->unit_ran);

    run->stage = STAGE_DELAYED;
    if (run->row.trigger == TRIGGER_TAKEOVER) {
        unsaved_drop(engine, run);
        runs_dispose(engine, run);
    } else {
        runs_abandon(engine, run, RESULT_SKIPPED, mem_strdup(reported->message));
    }
    /* runs_dispose() has brought the job's timer forward. */
    if (counts_anew &&
        relative_count_from(&entry_activity(entry)->record.relative, reported->unit_ran))
        unsaved_job(engine, entry);
    runs_settle(engine);
}

void results_probed(struct run *run, const struct run_result *reported)
{
    struct engine *engine = engine_of(run->entry);
    enum probe_verdict verdict = judge_probe(reported->result, reported->exit_code);

    run->waits_for_timer = verdict == PROBE_LEFT;
    if (verdict == PROBE_TAKEN) {
        yield_to_timer(engine, run, reported);
        return;
    }
    if (verdict == PROBE_LEFT) {
        wait_for_timer(engine, run, reported->message);
        return;
    }
    if (verdict != PROBE_BROKEN) {
        runs_probed(run, verdict == PROBE_MET, reported->message);
        return;
    }
    run->stage = STAGE_DELAYED;
    end_attempt(engine, run,
                &(struct run_result){.result = RESULT_ERROR,
                                     .exit_code = -1,
                                     .started = engine_now(engine),
                                     .message = reported->message});
    runs_settle(engine);
}

void runs_unstarted(struct run *run, const char *cause)
{
    struct engine *engine = engine_of(run->entry);

    if (run_is_stopping(run) || ++run->false_starts == FALSE_STARTS_MAX) {
        enum result result = run_is_stopping(run) ? RESULT_KILLED : RESULT_ERROR;
        results_report(run,
                       &(struct run_result){.result = result, .exit_code = -1, .message = cause});
        return;
    }
    engine->running--;
    runs_delay(engine, run,
               MAX(FALSE_START_DELAY_MS << run->false_starts,
                   MIN(run->row.due.ms - engine_now(engine).ms, LATE_LIMIT_MS)));
    run_set_reason(run, mem_strdup(cause));
    runs_settle(engine);
}
