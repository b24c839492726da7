#include "engine/runs.h"

#include <inttypes.h>

#include "engine/alerts.h"
#include "engine/cluster.h"
#include "engine/conditions.h"
#include "engine/pipeline/ends.h"
#include "engine/pipeline/inherit.h"
#include "engine/pipeline/lookup.h"
#include "engine/pipeline/turns.h"
#include "engine/pipeline/waits.h"
#include "engine/presence.h"
#include "engine/quota.h"
#include "engine/unsaved.h"

/* A long catch-up run keeps others waiting no longer than this. */
#define CATCHUP_HOLD_MS (30 * SECOND_MS)

/* A run that has waited longer than this for its commit is judged again. */
#define COMMIT_WAIT_MS MINUTE_MS

/* A bound for a job whose runs may pile up. */
#define JOB_MAX_RUNS 10000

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
    bool repeats = relative_note_end(&activity->record.relative,
                                     run->row.finished.ms ? run->row.finished : engine_now(engine));

    if (run->replay)
        replays_run_ended(engine, run);
    run_free(engine, run);
    turns_pass(engine, entry);
    if (activity->runs.count > 0 || entry->gone)
        return;
    if (spent) {
        presence_retire(engine, entry);
    } else if (entry->backlog || repeats) {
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

/* The run cannot start yet. Its stored row must say so, or after a power cut the next daemon could
 * not tell whether it had started. */
static void hold(struct engine *engine, struct run *run)
{
    run_call_off(engine, run);
    if (run->row.result != RESULT_WAITING) {
        run->row.result = RESULT_WAITING;
        run->row.started.ms = 0;
        unsaved_put(engine, run);
    }
}

void runs_delay(struct engine *engine, struct run *run, int64_t ms)
{
    run->stage = STAGE_DELAYED;
    run_cancel_timer(engine, run);
    gates_leave(engine, run);
    hold(engine, run);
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

static bool is_paused(const struct run *run)
{
    return !row_overrides_pause(&run->row) && entry_is_paused(run->entry);
}

void runs_launch(struct engine *engine, struct run *run)
{
    bool is_outdated = engine_now(engine).ms - run->row.started.ms > COMMIT_WAIT_MS &&
                       (conditions_exist(&run->job) || run->job.not_after);

    /* A window may have opened since, and its sweep not have come to this job yet. */
    if (is_outdated || is_paused(run)) {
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
        hold(engine, run);
        watch_expiry(engine, run);
        return false;
    }
    runs_take_turn(run);
    if (waits_park(engine, run)) {
        hold(engine, run);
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
    hold(engine, run);
    run->stage = STAGE_PROBING;
    engine->host->probe(engine->context, run);
}

static bool is_held(const struct run *run)
{
    return is_paused(run) && entry_pause_holds(run->entry, &run->job, run->row.trigger);
}

/* Hold the run until runs_follow_pause() lets it go, or skip it. */
static void meet_pause(struct engine *engine, struct run *run)
{
    if (!is_held(run)) {
        runs_abandon(engine, run, RESULT_SKIPPED, runs_refusal(engine, run->entry));
        return;
    }
    gates_leave(engine, run);
    hold(engine, run);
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
        if (run->stage == STAGE_PAUSED && !is_paused(run)) {
            /* `due` never goes back: the commit stamp must also cover the one that is stored. */
            run->released_at = engine_now(engine);
            run->row.due = wall_latest(run->row.due, run->released_at);
        }
        if (is_paused(run) && !is_held(run))
            meet_pause(engine, run);
        else if (run->stage == STAGE_PAUSED || (is_held(run) && run->stage != STAGE_DELAYED))
            runs_delay(engine, run, 0);
    }
}

static void advance(struct engine *engine, struct run *run)
{
    run_cancel_timer(engine, run);
    if (is_paused(run)) {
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
        hold(engine, run);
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

static void kill_run(struct engine *engine, struct run *run, const char *reason)
{
    if (run->stage != STAGE_RUNNING) {
        runs_abandon(engine, run, RESULT_KILLED, mem_strdup(reason));
    } else if (!run_is_stopping(run)) {
        run_set_reason(run, mem_strdup(reason));
        unsaved_put(engine, run);
        engine->host->stop(engine->context, run);
    }
}

static struct run *next_admitted(const struct run *run)
{
    return turns_first_regular(list_item(run->job_link.next, offsetof(struct run, job_link)));
}

/* The first run from `run` on whose process is not over. The job's newest run is always one. */
static const struct run *first_live(const struct run *run)
{
    while (run_has_ended(run))
        run = next_admitted(run);
    return run;
}

static char *overlap_skip_reason(const struct run *other)
{
    return mem_printf("run %" PRId64 " was still %s, and this job has overlap: skip", other->row.id,
                      other->stage >= STAGE_COMMIT ? "running" : "waiting");
}

void runs_recheck_overlap(struct engine *engine, struct run *run)
{
    struct run *next = next_admitted(run);

    if (turns_gives_way(run)) {
        turns_leave(run);
        turns_pass(engine, run->entry);
    } else if (next && next->stage == STAGE_TURN && next->job.overlap == OVERLAP_SKIP &&
               !waits_keeps_slot(next))
        runs_abandon(engine, next, RESULT_SKIPPED, overlap_skip_reason(run));
}

/* Why the newest of the job's runs may not join the others, or NULL. A run that has ended but is
 * not reported yet does not count: the new one waits for that report. */
static char *apply_overlap(struct engine *engine, struct run *run)
{
    struct list *runs = &run->entry->activity->runs;
    const struct run *oldest = turns_first_regular(LIST_FIRST_ITEM(runs, struct run, job_link));

    if (run->entry->owner != OWNER_ADMIN &&
        run->usage->run_bytes > share_rules[SHARE_RUN_BYTES].most)
        return mem_strdup("its owner has too many runs waiting");
    switch (waits_keeps_slot(run) ? OVERLAP_ALLOW : run->job.overlap) {
    case OVERLAP_SKIP:
        oldest = first_live(oldest);
        return oldest == run ? NULL : overlap_skip_reason(oldest);
    case OVERLAP_QUEUE:
        oldest = runs->count > 2 ? first_live(oldest) : run;
        if (oldest == run || next_admitted(oldest) == run)
            return NULL;
        return mem_printf("one run was already queued behind run %" PRId64
                          ", and this job has overlap: queue",
                          oldest->row.id);
    case OVERLAP_REPLACE:
        LIST_EACH (other, runs, struct run, job_link) {
            if (other != run && other->stage != STAGE_PARENTS && !turns_gives_way(other))
                kill_run(engine, other, "a newer run replaced it: this job has overlap: replace");
        }
        return NULL;
    default:
        return runs->count <= JOB_MAX_RUNS
                   ? NULL
                   : mem_printf("%d of its runs were already running or waiting", JOB_MAX_RUNS);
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

/* Send the runs of backfills that have not started to the back of every queue. */
static void make_way(struct engine *engine, struct entry *entry)
{
    if (engine->replays.backfills.count == 0)
        return;
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        if (!turns_gives_way(run) || !run->has_turn || run->stage >= STAGE_COMMIT)
            continue;
        turns_leave(run);
        if (run->stage >= STAGE_PROBE_GATES) {
            run_call_off(engine, run);
            runs_delay(engine, run, 0);
        }
    }
}

static void let_in(struct engine *engine, struct run *run)
{
    struct entry *entry = run->entry;
    bool is_exempt = row_overrides_pause(&run->row) || is_held(run) ||
                     (row_is_planned(&run->row) && !is_paused(run));
    char *refusal = is_exempt ? NULL : runs_refusal(engine, entry);
    /* A scheduled run has waited for its time as a claim. */
    int64_t early_ms =
        run->row.trigger == TRIGGER_SCHEDULE ? 0 : run->row.due.ms - engine_now(engine).ms;

    if (refusal || (refusal = apply_overlap(engine, run))) {
        runs_abandon(engine, run, RESULT_SKIPPED, refusal);
        return;
    }
    if (early_ms > 0)
        runs_delay(engine, run, early_ms);
    else
        list_node_move(&run->node, &engine->ready);
    if (!turns_gives_way(run))
        make_way(engine, entry);
}

void runs_admit(struct engine *engine, struct run *run)
{
    bool is_scheduled = trigger_is_scheduled(run->row.trigger);

    run_cancel_timer(engine, run);
    run_decide(run);
    if (is_scheduled)
        unsaved_pass_run(engine, run);
    if (is_scheduled && run->job.after.count && graph_find(engine, run->entry))
        runs_await_parents(engine, run);
    else
        let_in(engine, run);
}

void runs_await_parents(struct engine *engine, struct run *run)
{
    run_call_off(engine, run);
    run_set_reason(run, mem_strdup(WAITS_FOR_PARENTS));
    run->row.result = RESULT_WAITING;
    unsaved_put(engine, run);
    waits_await_parents(engine, run);
}

void runs_withdraw(struct engine *engine, struct run *run)
{
    ends_note(engine, run->step_run->step, &run->job, &run->row, run->step_run);
    unsaved_drop(engine, run);
    runs_dispose(engine, run);
}

/* A scheduled slot has been counted by its job's timer. */
static void count_against_share(struct engine *engine, struct run *run)
{
    if (trigger_is_scheduled(run->row.trigger))
        return;
    int64_t wait_ms = quota_spend_slot(engine, run->entry);
    if (wait_ms > 0)
        run->row.due = wall_latest(run->row.due, wall_add(engine_now(engine), wait_ms));
    if (trigger_traits[run->row.trigger].by_hand)
        quota_spend_request(engine, run->entry->owner);
}

void runs_release(struct engine *engine, struct run *run)
{
    struct list *runs = &run->entry->activity->runs;

    waits_leave_parents(run);
    /* The parents may run again while this run waits for its turn. */
    inherit_variables(engine, run);
    run->stage = STAGE_TURN;
    run->row.due = wall_latest(run->row.due, engine_now(engine));
    count_against_share(engine, run);
    run_set_reason(run, NULL);
    unsaved_put(engine, run);
    list_remove(runs, &run->job_link);
    list_append(runs, &run->job_link);
    let_in(engine, run);
}

int64_t runs_begin(struct engine *engine, struct entry *entry, const char *def, struct row row)
{
    struct run *run = run_new(engine, entry, def, row);

    count_against_share(engine, run);
    /* If the engine is stopping, the run stays waiting for the next daemon. */
    hold(engine, run);
    runs_admit(engine, run);
    return row.id;
}

int64_t runs_trigger(struct engine *engine, struct entry *entry, enum trigger trigger)
{
    int64_t id = runs_begin(engine, entry, engine_def(engine, entry),
                            unsaved_new_row(engine, entry, trigger, engine_now(engine)));

    runs_settle(engine);
    return id;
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

static void cut_grace_short(struct engine *engine, struct run *run)
{
    if (engine->host->kill)
        engine->host->kill(engine->context, run);
}

int64_t runs_kill(struct engine *engine, struct entry *entry, int64_t id, const char *reason)
{
    int64_t count = 0;

    LIST_EACH (run, &entry_activity(entry)->runs, struct run, job_link) {
        if (id == 0 || run->row.id == id) {
            if (run_is_stopping(run))
                cut_grace_short(engine, run);
            kill_run(engine, run, reason);
            count++;
        }
    }
    runs_settle(engine);
    return count;
}

void runs_refuse_slots(struct engine *engine, struct entry *entry, int64_t first_id)
{
    LIST_EACH (run, &entry_activity(entry)->runs, struct run, job_link) {
        if (run->row.id >= first_id && run->row.trigger == TRIGGER_SCHEDULE &&
            run->row.attempt == 1)
            kill_run(engine, run, "its schedule was refused: the database could not be written");
    }
}

void runs_interrupt(struct engine *engine, bool at_once)
{
    struct entry *entry;

    for (uint32_t position = 0; (entry = registry_next_any(&engine->jobs, &position));) {
        if (!entry->activity)
            continue;
        LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
            if (run->stage == STAGE_RUNNING && at_once)
                cut_grace_short(engine, run);
            else if (run->stage == STAGE_RUNNING)
                engine->host->stop(engine->context, run);
        }
    }
}

void runs_cancel_waiting(struct engine *engine, struct entry *entry, bool manual_too,
                         const char *reason)
{
    if (!entry->activity)
        return;
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        if (run->stage != STAGE_RUNNING &&
            (manual_too || !trigger_traits[run->row.trigger].by_hand))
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
