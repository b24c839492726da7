#include "engine/recovery.h"

#include "engine/alerts.h"
#include "engine/late.h"
#include "engine/pipeline/waits.h"
#include "engine/results.h"
#include "engine/runs.h"
#include "engine/unsaved.h"

void recovery_begin(struct engine *engine, const struct engine_marks *marks, int downtime,
                    struct wall unrecorded_until)
{
    engine->marks = *marks;
    engine->first_row_id = marks->next_row_id;
    engine->unrecorded_until = unrecorded_until;
    if (unrecorded_until.ms >= marks->alive_at.ms)
        engine->unstored_since = marks->alive_at;
    engine->rebooted = marks->alive_at.ms && downtime == GAP_REBOOTED;
    if (marks->alive_at.ms)
        engine->gap = (struct gap){downtime, marks->alive_at, engine_now(engine)};
}

void recovery_reserve_ids(struct engine *engine, int64_t highest)
{
    engine->marks.next_row_id = MAX(engine->marks.next_row_id, highest + 1);
    engine->first_row_id = engine->marks.next_row_id;
}

void recovery_distrust(struct engine *engine)
{
    struct entry *entry;
    struct view view;

    engine->unrecorded_until = engine_now(engine);
    /* A one-shot that this database does not know may have run under a commit that is lost. */
    engine->unstored_since.ms = 0;
    for (uint32_t position = 0; (entry = registry_next_any(&engine->jobs, &position));) {
        engine->marks.next_job_id = MAX(engine->marks.next_job_id, entry->id + 1);
        engine_view(engine, entry, &view);
        if (!entry->gone)
            late_account(engine, entry, &view, engine->unrecorded_until, RESULT_LOST,
                         "the database was damaged or put back to an older copy, so whether it ran "
                         "is unknown");
    }
}

/* Could the run of this open row have started and left no run file? */
static bool is_in_doubt(const struct engine *engine, const struct row *row)
{
    /* Run files are not synced, so after a power cut their absence proves nothing. */
    if (engine->rebooted && row_covers_start(row))
        return true;
    return row->due.ms <= engine->unrecorded_until.ms;
}

static struct run *restore(struct engine *engine, struct entry *entry, const struct row *row)
{
    struct run *run = run_new(engine, entry, engine_def(engine, entry), *row);

    run->durable = row_covers_start(row) ? DURABLE_COVER : DURABLE_ROW;
    waits_restore(engine, run);
    return run;
}

struct run *recovery_started(struct engine *engine, struct entry *entry, const struct row *row)
{
    struct run *run = restore(engine, entry, row);

    run_decide(run);
    if (row->result == RESULT_CLAIMED)
        unsaved_pass_slot(engine, entry, &run->job, row->slot);
    if (row->result != RESULT_RUNNING) {
        run_set_reason(run, NULL);
        run->row.result = RESULT_RUNNING;
        run->row.is_claimed = false;
        run->row.started = row->due;
        unsaved_put(engine, run);
        alerts_run_started(entry);
    }
    runs_adopt(engine, run);
    return run;
}

/* The first commit records this boot and cancels the commit stamp, which are the grounds for doubt.
 * The row must be closed in that commit, or a later daemon would take the run for unstarted. */
static void give_up(struct engine *engine, struct entry *entry, const struct row *row)
{
    results_report(recovery_started(engine, entry, row),
                   &(struct run_result){.result = RESULT_LOST});
}

/* What a first attempt has left of its jitter and of the settling time. The clock may have been set
 * back since `due` was stored, so that is not trusted beyond the longest such wait. */
static int64_t remaining_delay_ms(const struct engine *engine, const struct run *run)
{
    int64_t left_ms = run->row.due.ms - engine_now(engine).ms;

    if (run->row.trigger == TRIGGER_CATCHUP)
        return MAX(MIN(left_ms, run->job.jitter_ms + LATE_SETTLING_MS), late_settling_ms(engine));
    if (run->row.trigger == TRIGGER_REPEAT)
        return late_settling_ms(engine);
    return run->row.trigger == TRIGGER_BOOT ? MIN(left_ms, run->job.jitter_ms) : 0;
}

void recovery_unstarted(struct engine *engine, struct entry *entry, const struct row *row)
{
    if (is_in_doubt(engine, row)) {
        give_up(engine, entry, row);
        return;
    }
    struct run *run = restore(engine, entry, row);
    int64_t late_ms = engine_now(engine).ms - row->due.ms;

    /* The claim's slot is still open, and is claimed again or counted late like any other. What a
     * timer had pending ends with the boot, and the job has its own run for the new one. */
    if ((row->result == RESULT_CLAIMED && (run->job.at || row->slot.ms > entry->cursor.ms)) ||
        (engine->rebooted && row->trigger == TRIGGER_TAKEOVER && row->attempt == 1)) {
        unsaved_drop(engine, run);
        run_free(engine, run);
        return;
    }
    run_decide(run);
    if (entry->gone || (row->result == RESULT_RUNNING && row->reason)) {
        runs_abandon(engine, run, entry->gone ? RESULT_SKIPPED : RESULT_KILLED,
                     mem_strdup(entry->gone ? "the job was removed" : row->reason));
    } else if (row->result != RESULT_WAITING && row->trigger == TRIGGER_SCHEDULE &&
               row->attempt == 1 && late_ms >= LATE_LIMIT_MS && !run->job.at && !run->job.catchup) {
        runs_abandon(engine, run, RESULT_MISSED, late_reason(engine, entry, &run->job, row->due));
    } else if (waits_was_for_parents(row) && waits_state(engine, run)) {
        waits_await_parents(engine, run);
    } else if (row->attempt > 1) {
        /* A newer run may have replaced it and started, with no commit in between. */
        if (entry->activity->turns == 0)
            runs_take_turn(run);
        runs_delay(engine, run, MIN(-late_ms, results_retry_delay(&run->job, row->attempt)));
    } else if (!entry_is_paused_at(entry, engine->marks.alive_at) ||
               !runs_expire_held(engine, run)) {
        runs_delay(engine, run, remaining_delay_ms(engine, run));
    }
}

static enum trigger likely_trigger(const struct view *view, struct wall slot)
{
    struct wall next;

    if (schedule_next(&view->schedule, wall_add(slot, -1), &next) && next.ms == slot.ms)
        return TRIGGER_SCHEDULE;
    if (view->job.after.count)
        return TRIGGER_AFTER;
    if (view->job.repeat_after_ms)
        return TRIGGER_REPEAT;
    return view->schedule.kind == SCHEDULE_BOOT ? TRIGGER_BOOT : TRIGGER_MANUAL;
}

struct run *recovery_unrecorded(struct engine *engine, struct entry *entry, const struct row *known)
{
    struct view view;

    engine_view(engine, entry, &view);
    struct row row =
        unsaved_new_row(engine, entry, likely_trigger(&view, known->slot), known->slot);
    row.id = known->id;
    row.attempt = known->attempt;
    row.result = RESULT_RUNNING;
    row.due = row.started = known->started.ms ? known->started : engine_now(engine);
    if (row.trigger == TRIGGER_SCHEDULE) {
        late_account(engine, entry, &view, wall_add(row.slot, view.jitter_ms - 1), RESULT_LOST,
                     "the database has no record of it, so whether it ran is unknown");
        unsaved_pass_slot(engine, entry, &view.job, row.slot);
    }
    struct run *run = run_new(engine, entry, view.def, row);
    run_decide(run);
    unsaved_put(engine, run);
    runs_adopt(engine, run);
    return run;
}
