#include "engine/pipeline/steps.h"

#include "engine/alerts.h"
#include "engine/pipeline/lookup.h"
#include "engine/pipeline/turns.h"
#include "engine/quota.h"
#include "engine/runs.h"
#include "engine/slots.h"
#include "engine/unsaved.h"

struct run *steps_begin(struct engine *engine, struct entry *entry, struct row row)
{
    struct run *run = run_new(engine, entry, engine_def(engine, entry), row);

    run_decide(run);
    runs_await_parents(engine, run);
    return run;
}

static void note_blocked(struct entry *entry, const char *reason)
{
    if (!verdict_is_harmless(reason))
        entry_activity(entry)->record.alerted |= ALERTED_BLOCKED;
}

void steps_close(struct engine *engine, struct entry *entry, const struct job *job,
                 const struct row *row)
{
    if (row->result == RESULT_BLOCKED)
        note_blocked(entry, row->reason);
    quota_spend_slot(engine, entry);
    unsaved_close(engine, entry, job, row, NULL);
}

static void release(struct engine *engine, struct run *run)
{
    struct entry *entry = run->entry;
    struct run *earlier =
        turns_first_regular(LIST_FIRST_ITEM(&entry->activity->runs, struct run, job_link));
    bool is_late = earlier && !waits_keeps_slot(run);

    if (is_late)
        earlier->lost_triggers++;
    runs_release(engine, run);
    /* The earlier run has now cost the job a slot, and may make it stuck. */
    if (is_late)
        slots_plan(engine, entry);
}

static void block(struct engine *engine, struct run *run, enum step_verdict verdict)
{
    struct entry *entry = run->entry;
    const char *reason = run->step_run->reason;

    if (run->step_run->tentative) {
        runs_withdraw(engine, run);
        return;
    }
    /* A one-shot that is blocked has failed, but after a needless step it had no work to do. */
    if (run->job.at && reason_is_needless(reason)) {
        runs_abandon(engine, run, RESULT_SKIPPED, mem_strdup(reason));
        return;
    }
    /* `run --slot` takes a join's parents one at a time, so it is no fault that one has had no run.
     */
    bool is_early = row_is_planned(&run->row) && run->row.trigger == TRIGGER_MANUAL &&
                    verdict_lacks_run(reason);
    if (!is_early)
        note_blocked(entry, reason);
    /* runs_abandon() itself counts the only slot of a one-shot as a failure. */
    if (verdict == VERDICT_STRANDED && !is_early && !run->job.at && !entry_is_paused(entry)) {
        struct row row = run->row;
        row.result = RESULT_BLOCKED;
        row.reason = reason;
        alerts_slot_failed(engine, entry, &run->job, &row);
    }
    runs_abandon(engine, run, RESULT_BLOCKED, mem_strdup(reason));
}

void steps_decide(struct engine *engine, struct run *run, enum step_verdict verdict)
{
    struct record *record = &run->entry->activity->record;

    /* An entry with no run costs a user's share as well. runs_release() counts the others. */
    if (verdict != VERDICT_RUN && !trigger_is_scheduled(run->row.trigger))
        quota_spend_slot(engine, run->entry);
    if (verdict == VERDICT_BLOCKED || verdict == VERDICT_STRANDED) {
        block(engine, run, verdict);
        return;
    }
    /* A blocked slot does not use up its parents' runs, so mending one of them is enough. */
    if (run->row.trigger != TRIGGER_BACKFILL)
        record->triggered_tick = engine->marks.next_row_id++;
    if (!lookup_would_hide_trouble(engine, run->entry, &run->row))
        record->alerted &= ~ALERTED_BLOCKED;
    unsaved_job(engine, run->entry);
    if (verdict == VERDICT_RUN)
        release(engine, run);
    else
        runs_abandon(engine, run, RESULT_SKIPPED, mem_strdup(REASON_NEEDLESS));
}
