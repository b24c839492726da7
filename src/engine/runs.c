#include "engine/runs.h"

#include "engine/alerts.h"
#include "engine/cluster.h"
#include "engine/conditions.h"
#include "engine/pipeline/inherit.h"
#include "engine/pipeline/lookup.h"
#include "engine/pipeline/turns.h"
#include "engine/pipeline/waits.h"
#include "engine/presence.h"
#include "engine/unsaved.h"

/* A long catch-up run keeps others waiting no longer than this. */
#define CATCHUP_HOLD_MS (30 * SECOND_MS)

/* A run that has waited longer than this for its commit is judged again. */
#define COMMIT_WAIT_MS MINUTE_MS

static int64_t on_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct run *run = data;
    struct engine *engine = engine_of(run->entry);

    (void)loop, (void)id;
    run->timer = 0;
    if (run->stage == STAGE_RUNNING)
        gates_leave_one(engine, run, GATE_CATCHUP);
    else
        list_node_move(&run->node, &engine->ready);
    runs_settle(engine);
    return AE_NOMORE;
}

void runs_dispose(struct engine *engine, struct run *run)
{
    struct entry *entry = run->entry;
    struct activity *activity = entry->activity;
    /* A failed job of at(1) stays for a while; see presence_expiry(). */
    bool spent = run->job.queue && entry->done && !activity->record.failures;
    bool counts = relative_note_end(&activity->record.relative, &run->row, engine_now(engine));

    if (run->replay)
        replays_run_ended(engine, run);
    run_free(engine, run);
    turns_pass(engine, entry);
    if (activity->runs.count > 0 || entry->gone)
        return;
    if (spent) {
        presence_retire(engine, entry);
    } else if (entry->backlog || counts) {
        entry->admitted = false;
        aeRearmWallEvent(engine->loop, entry->timer, WAKE_AT_ONCE);
    }
}

/* Does the slot fail if this run never starts? A retry stands for the failed attempt before it, and
 * a one-shot has no later slot, though another of its runs may still do the work. */
static bool fails_slot(const struct run *run, bool cancelled)
{
    if (run->entry->gone || (cluster_has_result_elsewhere(&run->job, &run->row) && !run->row.fence))
        return false;
    /* With run_if: failure, there was no work to do. */
    if (run->stage == STAGE_PARENTS && run->row.result == RESULT_SKIPPED)
        return false;
    return run->row.attempt > 1 || run->row.result == RESULT_ERROR ||
           (run->job.at && !cancelled && trigger_is_scheduled(run->row.trigger) &&
            run->entry->activity->runs.count == 1);
}

static void abandon(struct engine *engine, struct run *run, enum result result, char *reason,
                    bool cancelled)
{
    run_call_off(engine, run);
    run_set_reason(run, reason);
    run->row.result = result;
    run->row.is_claimed = false;
    run->row.started.ms = 0;
    unsaved_close(engine, run->entry, &run->job, &run->row, run);
    if (result == RESULT_MISSED)
        alerts_missed(engine, run->entry, &run->job, &run->row);
    if (fails_slot(run, cancelled))
        alerts_slot_failed(engine, run->entry, &run->job, &run->row);
    runs_dispose(engine, run);
}

void runs_abandon(struct engine *engine, struct run *run, enum result result, char *reason)
{
    abandon(engine, run, result, reason, result == RESULT_KILLED);
}

void runs_hold(struct engine *engine, struct run *run)
{
    run_call_off(engine, run);
    if (row_covers_start(&run->row)) {
        run->row.result = RESULT_WAITING;
        run->row.is_claimed = false;
        run->row.started.ms = 0;
        unsaved_put(engine, run);
    }
}

void runs_delay(struct engine *engine, struct run *run, int64_t ms)
{
    run->stage = STAGE_DELAYED;
    run_cancel_timer(engine, run);
    gates_leave(engine, run);
    runs_hold(engine, run);
    if (ms > 0) {
        run->conditions_met = false;
        run->timer = aeCreateTimeEvent(engine->loop, ms, on_timer, run, NULL);
    } else {
        list_node_move(&run->node, &engine->ready);
    }
}

void runs_take_turn(struct run *run)
{
    run->entry->activity->turns += !run->has_turn;
    run->has_turn = true;
}

static void mark_running(struct engine *engine, struct run *run)
{
    list_node_move(&run->node, NULL);
    run->stage = STAGE_RUNNING;
    engine->running++;
    if (run->gates[GATE_CATCHUP])
        run->timer = aeCreateTimeEvent(engine->loop, CATCHUP_HOLD_MS, on_timer, run, NULL);
}

bool runs_is_paused(const struct run *run)
{
    return !row_overrides_pause(&run->row) && entry_is_paused(run->entry);
}

void runs_launch(struct engine *engine, struct run *run)
{
    bool is_outdated = engine_now(engine).ms - run->row.started.ms > COMMIT_WAIT_MS &&
                       (conditions_exist(&run->job) || run->job.not_after);

    /* A window may have opened since, and its sweep not have come to this job yet. */
    if (is_outdated || runs_is_paused(run)) {
        runs_delay(engine, run, 1);
        return;
    }
    run->row.started = engine_now(engine);
    run_reserve_output(engine, run);
    engine->host->start(engine->context, run);
    run_unprepare(engine, run);
    mark_running(engine, run);
    if (engine->host->report)
        engine->host->report(engine->context, run->entry, &run->job, &run->row);
}

void runs_adopt(struct engine *engine, struct run *run)
{
    runs_take_turn(run);
    gates_route(engine, run, false);
    gates_pass(run, true);
    run_reserve_output(engine, run);
    mark_running(engine, run);
}

static void start(struct engine *engine, struct run *run)
{
    run_set_reason(run, NULL);
    run->row.result = RESULT_RUNNING;
    run->row.is_claimed = false;
    run->row.started = engine_now(engine);
    run->stage = STAGE_COMMIT;
    if (unsaved_start(engine, run))
        runs_launch(engine, run);
    else
        run_prepare_admitted(engine, run);
    if (!lookup_would_hide_trouble(engine, run->entry, &run->row))
        alerts_run_started(run->entry);
}

/* Try the run's conditions again in `retry_ms`, or skip it if its wait is over. Takes `why`. */
static void wait_for_conditions(struct engine *engine, struct run *run, char *why, int64_t retry_ms)
{
    int64_t left_ms = conditions_deadline(engine, run).ms - engine_now(engine).ms;

    if (left_ms > 0) {
        runs_delay(engine, run, MIN(left_ms, retry_ms));
        run_set_reason(run, why);
        return;
    }
    runs_abandon(engine, run, run->row.attempt > 1 ? RESULT_MISSED : RESULT_SKIPPED,
                 mem_printf("its conditions were not met in time: %s", why));
    free(why);
}

/* Apply the rules that depend on the clock. False if the run has to wait, or is over. */
static bool check_clock(struct engine *engine, struct run *run)
{
    if (conditions_have_expired(engine, run)) {
        runs_abandon(engine, run, RESULT_MISSED,
                     mem_strdup("not_after passed before the run could start"));
        return false;
    }
    int64_t wait_ms = conditions_hours_wait(engine, &run->job);
    if (wait_ms > 0)
        wait_for_conditions(engine, run,
                            mem_printf("it is outside require.hours %s", run->job.require.hours),
                            wait_ms);
    return wait_ms == 0;
}

static bool needs_probe(const struct run *run)
{
    return !run->conditions_met && conditions_need_probe(run);
}

static void watch_expiry(struct engine *engine, struct run *run);

static int64_t on_expiry(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct run *run = data;
    struct engine *engine = engine_of(run->entry);

    (void)loop, (void)id;
    run->timer = 0;
    if (engine->phase != ENGINE_ACTIVE)
        return AE_NOMORE;
    if (conditions_have_expired(engine, run))
        check_clock(engine, run);
    else
        watch_expiry(engine, run);
    runs_settle(engine);
    return AE_NOMORE;
}

/* Nothing else wakes a run that waits for its turn or at a gate when not_after passes. */
static void watch_expiry(struct engine *engine, struct run *run)
{
    struct wall limit = conditions_expiry(engine, run);

    if (limit.ms)
        run->timer = aeCreateTimeEvent(engine->loop, MAX(limit.ms - engine_now(engine).ms, 0) + 1,
                                       on_expiry, run, NULL);
}

/* Choose the gates for a probe or for a start. False if the run has to wait, or is over. */
static bool choose_route(struct engine *engine, struct run *run)
{
    run_update_def(engine, run);
    if (turns_must_wait(run)) {
        run->stage = STAGE_TURN;
        runs_hold(engine, run);
        watch_expiry(engine, run);
        return false;
    }
    runs_take_turn(run);
    if (waits_park(engine, run)) {
        runs_hold(engine, run);
        return false;
    }
    if (!check_clock(engine, run))
        return false;
    bool probe = needs_probe(run);
    run->stage = probe ? STAGE_PROBE_GATES : STAGE_GATES;
    gates_route(engine, run, probe);
    return true;
}

/* A run starts with its job's present definition, and so must queue for the present lock, with the
 * present priority. */
static bool queues_as_of_old(struct engine *engine, const struct run *run)
{
    struct job job;

    if (run->stage != STAGE_GATES || !run_is_outdated(run))
        return false;
    job_unpack(&job, engine_def(engine, run->entry));
    return strcmp(job.lock ? job.lock : "", run->job.lock ? run->job.lock : "") != 0 ||
           job.priority != run->job.priority;
}

/* The run holds its gates. It keeps them through the probe, so no other wait can come between the
 * probe's answer and the start. */
static void probe_or_start(struct engine *engine, struct run *run)
{
    run_update_def(engine, run);
    if (!check_clock(engine, run))
        return;
    if (!inherit_variables(engine, run)) {
        runs_abandon(engine, run, RESULT_ERROR, mem_strdup(run->variables_fault));
        return;
    }
    if (run->stage == STAGE_GATES && !needs_probe(run)) {
        start(engine, run);
        return;
    }
    runs_hold(engine, run);
    run->stage = STAGE_PROBING;
    engine->host->probe(engine->context, run);
}

bool runs_is_held(const struct run *run)
{
    return runs_is_paused(run) && entry_pause_holds(run->entry, &run->job, run->row.trigger);
}

/* Hold the run until runs_follow_pause() lets it go, or skip it. */
static void meet_pause(struct engine *engine, struct run *run)
{
    if (!runs_is_held(run)) {
        runs_abandon(engine, run, RESULT_SKIPPED, runs_refusal(engine, run->entry));
        return;
    }
    gates_leave(engine, run);
    runs_leave_pipeline(engine, run);
    runs_hold(engine, run);
    run->stage = STAGE_PAUSED;
    run->conditions_met = false;
}

void runs_follow_pause(struct engine *engine, struct entry *entry)
{
    replays_wake(engine);
    if (!entry->activity)
        return;
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        if (run->stage == STAGE_RUNNING || run->stage == STAGE_PARENTS)
            continue;
        if (run->stage == STAGE_PAUSED && !runs_is_paused(run)) {
            if (runs_expire_held(engine, run))
                continue;
            /* `due` never goes back: the commit stamp must also cover the one that is stored. */
            run->released_at = engine_now(engine);
            run->row.due = wall_latest(run->row.due, run->released_at);
        }
        if (runs_is_paused(run) && !runs_is_held(run))
            meet_pause(engine, run);
        else if (run->stage == STAGE_PAUSED || (runs_is_held(run) && run->stage != STAGE_DELAYED))
            runs_delay(engine, run, 0);
    }
}

static void advance(struct engine *engine, struct run *run)
{
    run_cancel_timer(engine, run);
    if (runs_is_paused(run)) {
        meet_pause(engine, run);
        return;
    }
    if (run->stage <= STAGE_TURN && !choose_route(engine, run))
        return;
    if (queues_as_of_old(engine, run)) {
        runs_delay(engine, run, 0);
    } else if (gates_pass(run, false)) {
        probe_or_start(engine, run);
    } else {
        run->conditions_met = false;
        runs_hold(engine, run);
        watch_expiry(engine, run);
    }
}

void runs_settle(struct engine *engine)
{
    while (engine->phase == ENGINE_ACTIVE && engine->ready.first) {
        struct run *run = LIST_FIRST_ITEM(&engine->ready, struct run, node.link);
        list_node_move(&run->node, NULL);
        advance(engine, run);
    }
}

char *runs_pause_reason(const struct pause *pause)
{
    return pause->reason ? mem_printf("the job was paused: %s", pause->reason)
                         : mem_strdup("the job was paused");
}

char *runs_refusal(struct engine *engine, const struct entry *entry)
{
    struct pause pause = entry_pause(entry);

    if (pause.from.ms)
        return runs_pause_reason(&pause);
    return engine->host->veto ? mem_strdup(engine->host->veto(engine->context, entry)) : NULL;
}

void runs_probed(struct run *run, bool met, const char *message)
{
    struct engine *engine = engine_of(run->entry);

    run->stage = STAGE_DELAYED;
    run->conditions_met = met;
    if (!met) {
        wait_for_conditions(engine, run, mem_strdup(message), CONDITIONS_RETRY_MS);
    } else if (gates_suffice_for_start(run)) {
        run->stage = STAGE_GATES;
        list_node_move(&run->node, &engine->ready);
    } else {
        runs_delay(engine, run, 0);
    }
    runs_settle(engine);
}

void runs_cancel_waiting(struct engine *engine, struct entry *entry, bool manual_too,
                         const char *reason)
{
    if (!entry->activity)
        return;
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        if (run->stage != STAGE_RUNNING && (manual_too || !row_overrides_pause(&run->row)))
            abandon(engine, run, RESULT_SKIPPED, mem_strdup(reason), true);
    }
}

void runs_job_edited(struct engine *engine, struct entry *entry)
{
    if (!entry->activity)
        return;
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        run->edited = true;
        if (queues_as_of_old(engine, run))
            runs_delay(engine, run, 0);
    }
}
