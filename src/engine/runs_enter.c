/* How a run joins the others of its job: pause, overlap, parents and shares. */
#include <inttypes.h>

#include "engine/late.h"
#include "engine/pipeline/ends.h"
#include "engine/pipeline/inherit.h"
#include "engine/pipeline/lookup.h"
#include "engine/pipeline/turns.h"
#include "engine/pipeline/waits.h"
#include "engine/quota.h"
#include "engine/runs.h"
#include "engine/unsaved.h"

/* A bound for a job whose runs may pile up. */
#define JOB_MAX_RUNS 10000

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
    switch (waits_keeps_slot(run) || turns_gives_way(run) ? OVERLAP_ALLOW : run->job.overlap) {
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
                runs_kill_one(engine, other, REASON_REPLACED);
        }
        return NULL;
    default:
        return runs->count <= JOB_MAX_RUNS
                   ? NULL
                   : mem_printf("%d of its runs were already running or waiting", JOB_MAX_RUNS);
    }
}

/* Send the runs that give way to `arrival`, and have not started, to the back of every queue. */
static void make_way(struct engine *engine, const struct run *arrival)
{
    struct entry *entry = arrival->entry;

    if (engine->replays.backfills.count == 0 && !arrival->job.unit)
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

/* Is it the first attempt at a slot that a parent has led to, outside a catch-up? The run's `order`
 * does not tell, since that is only a guess after a restart. */
static bool is_ordinary_step(struct engine *engine, const struct run *run)
{
    if (run->row.trigger != TRIGGER_AFTER || run->row.attempt > 1 || !run->step_run ||
        row_is_planned(&run->row))
        return false;
    const struct entry *source = pairing_layout(engine, run->step_run->step)->source->entry;
    struct wall slot = run->row.slot;
    return !source ||
           lookup_result(engine, source, slot, wall_add(slot, 1)).trigger != TRIGGER_CATCHUP;
}

void runs_leave_pipeline(struct engine *engine, struct run *run)
{
    if (run->step_run && run->step_run->order == ORDER_HOLDS && is_ordinary_step(engine, run))
        waits_stop_holding(engine, run);
}

bool runs_expire_held(struct engine *engine, struct run *run)
{
    const struct job *job = &run->job;
    int64_t within_ms = late_catch_up_within_ms(job);

    if (run->row.trigger != TRIGGER_AFTER || run->row.attempt > 1 || row_is_planned(&run->row) ||
        !job->catchup || !within_ms || engine_now(engine).ms - run->row.due.ms <= within_ms)
        return false;
    runs_abandon(engine, run, job->catchup_within_ms ? RESULT_SKIPPED : RESULT_MISSED,
                 mem_strdup("the job was paused, and the slot is too old for catchup_within"));
    return true;
}

/* A window holds a run that a parent has led to. Apply the job's `catchup` before the overlap rule,
 * which would keep the oldest slot of the window and skip the rest. */
static void catch_up_after_window(struct engine *engine, struct run *run)
{
    if (!run->job.catchup || !runs_is_held(run) || !is_ordinary_step(engine, run))
        return;
    if (run->job.catchup == CATCHUP_ALL) {
        if (!waits_keeps_slot(run))
            waits_keep_slot(run);
        return;
    }
    LIST_EACH (other, &run->entry->activity->runs, struct run, job_link) {
        if (other->stage == STAGE_PAUSED && other->row.slot.ms < run->row.slot.ms &&
            is_ordinary_step(engine, other))
            runs_abandon(engine, other, RESULT_SKIPPED, runs_refusal(engine, run->entry));
    }
}

static void let_in(struct engine *engine, struct run *run)
{
    struct entry *entry = run->entry;
    bool is_exempt = row_overrides_pause(&run->row) || runs_is_held(run) ||
                     (row_is_planned(&run->row) && !runs_is_paused(run));
    char *refusal = is_exempt ? NULL : runs_refusal(engine, entry);
    /* A scheduled run has waited for its time as a claim. */
    int64_t early_ms =
        run->row.trigger == TRIGGER_SCHEDULE ? 0 : run->row.due.ms - engine_now(engine).ms;

    catch_up_after_window(engine, run);
    if (!refusal)
        turns_overtake(run);
    if (refusal || (refusal = apply_overlap(engine, run))) {
        runs_abandon(engine, run, RESULT_SKIPPED, refusal);
        return;
    }
    if (early_ms > 0)
        runs_delay(engine, run, early_ms);
    else
        list_node_move(&run->node, &engine->ready);
    if (!turns_gives_way(run))
        make_way(engine, run);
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
    runs_hold(engine, run);
    runs_admit(engine, run);
    return row.id;
}
