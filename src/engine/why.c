#include "engine/why.h"

#include <inttypes.h>

#include "engine/after.h"
#include "engine/alerts.h"
#include "engine/jobs.h"
#include "engine/run.h"

#define RUNS_SHOWN 5

struct teller {
    const struct why *why;
    const struct entry *entry;
    struct view view;
    struct wall now;
    struct buf text;
};

static struct phrase when(const struct teller *teller, struct wall instant)
{
    return zone_casual(teller->view.schedule.zone, wall_floor(instant, SECOND_MS), teller->now);
}

static void finish(struct teller *teller)
{
    teller->why->say(teller->why->context, buf_str(&teller->text));
    buf_clear(&teller->text);
}

static void add_lock_wait(struct teller *teller, const struct run *run)
{
    const struct lock *lock = CONTAINER_OF(run->gates[GATE_LOCK], struct lock, gate);
    size_t shown = 0;

    buf_printf(&teller->text, "for the lock %s", lock->name);
    LIST_EACH (holder, &lock->holders, struct run, lock_link) {
        if (shown++ == RUNS_SHOWN)
            break;
        buf_printf(&teller->text, "%s %s (run %" PRId64 ")",
                   shown == 1 ? ", which is held by" : ",", entry_name(holder->entry),
                   holder->row.id);
    }
}

static void add_wait(struct teller *teller, const struct run *run)
{
    static const char *const gates[GATE_COUNT + 1] = {
        [GATE_CATCHUP] = "for other late runs, which start a few at a time",
        [GATE_OWNER] = "because its owner has as many runs as users.max_runs allows",
        [GATE_USERS] = "because users' jobs have all of their share of max_runs",
        [GATE_ALL] = "because max_runs runs are going",
        [GATE_COUNT] = "for aecrond",
    };
    struct buf *text = &teller->text;

    if (teller->why->offline)
        buf_add_str(text, "for aecrond to start");
    else if (run->stage == STAGE_TURN)
        buf_add_str(text, "for the previous run to end");
    else if (run->stage == STAGE_COMMIT)
        buf_add_str(text, "until its start can be written to the database; see: aectl status");
    else if (run->stage == STAGE_GATES && run->passed == GATE_LOCK)
        add_lock_wait(teller, run);
    else if (run->stage == STAGE_GATES || run->stage == STAGE_PROBE_GATES)
        buf_add_str(text, gates[run->passed]);
    else if (run->reason)
        buf_printf(text, "because %s", run->reason);
    else if (run->stage == STAGE_PROBING)
        buf_add_str(text, "while its conditions are tested");
    else
        buf_printf(text, "until %s", when(teller, run->row.due).text);
}

static void tell_run(struct teller *teller, const struct run *run)
{
    const struct row *row = &run->row;
    const char *job = teller->why->reference;

    buf_printf(&teller->text, "Run %" PRId64 ", for %s", row->id, when(teller, row->slot).text);
    if (row->attempt > 1)
        buf_printf(&teller->text, " (attempt %d of %" PRId64 ")", row->attempt,
                   run->job.retry.attempts);
    if (run->stage == STAGE_RUNNING) {
        buf_printf(&teller->text,
                   ", has been running for %s. To follow it: aectl logs -f %s. To stop it: aectl "
                   "kill %s",
                   duration_rough(MAX(teller->now.ms - row->started.ms, 0)).text, job, job);
    } else {
        buf_add_str(&teller->text, ", is waiting ");
        add_wait(teller, run);
        buf_add_char(&teller->text, '.');
    }
    finish(teller);
}

static void tell_runs(struct teller *teller)
{
    const struct activity *activity = teller->entry->activity;
    size_t shown = 0;

    if (!activity)
        return;
    LIST_EACH (run, &activity->runs, struct run, job_link) {
        if (shown++ == RUNS_SHOWN) {
            buf_printf(&teller->text, "%zu more runs are running or waiting.",
                       activity->runs.count - RUNS_SHOWN);
            finish(teller);
            break;
        }
        tell_run(teller, run);
    }
}

static void tell_pause(struct teller *teller)
{
    const struct record *record = entry_record(teller->entry);

    buf_printf(&teller->text, "It has been paused since %s", when(teller, record->paused_at).text);
    if (record->paused_until.ms)
        buf_printf(&teller->text, ", until %s", when(teller, record->paused_until).text);
    if (record->pause_reason)
        buf_printf(&teller->text, " (%s)", record->pause_reason);
    buf_printf(&teller->text, ". To resume it: aectl resume %s", teller->why->reference);
    finish(teller);
}

static void tell_parents(struct teller *teller)
{
    struct engine *engine = teller->why->engine;

    VALUES_EACH (name, teller->view.job.after) {
        const struct entry *parent = registry_find(&engine->jobs, teller->entry->owner, name);
        if (!parent || parent->gone)
            buf_printf(&teller->text,
                       "It waits for %s, but there is no such job. Add it, or correct "
                       "`after`.",
                       name);
        else if (!after_is_met(engine, teller->entry, name))
            buf_printf(&teller->text, "It waits for %s to succeed. See: aectl why %s", name, name);
        else
            buf_printf(&teller->text, "%s has succeeded since it last ran.", name);
        finish(teller);
    }
}

static void tell_schedule(struct teller *teller)
{
    struct engine *engine = teller->why->engine;
    const struct view *view = &teller->view;
    const char *job = teller->why->reference;
    struct wall next;
    enum job_state state = jobs_state(engine, teller->entry, view, &next);

    if (view->broken) {
        buf_printf(&teller->text,
                   "%s has no slots, because its zone %s is no longer on this host. "
                   "Install tzdata.",
                   job, view->job.timezone ? view->job.timezone : "");
        finish(teller);
        return;
    }
    buf_printf(&teller->text, "%s runs ", job);
    job_trigger_words(&teller->text, &view->job, &view->schedule);
    buf_add_char(&teller->text, '.');
    if (!view->job.enabled)
        buf_add_str(&teller->text, " But it has enabled: false, so it has no slots.");
    else if (next.ms && !teller->why->offline)
        buf_printf(&teller->text, " Next: %s, in %s.",
                   zone_casual(view->schedule.zone, next, teller->now).text,
                   duration_rough(MAX(next.ms - teller->now.ms, 0)).text);
    else if (state == STATE_DONE)
        buf_add_str(&teller->text, " It has no slots left.");
    finish(teller);
}

void why_present(const struct why *why, const struct entry *entry)
{
    struct teller teller = {.why = why, .entry = entry, .now = engine_now(why->engine)};
    const struct record *record = entry_record(entry);

    engine_view(why->engine, entry, &teller.view);
    if (!entry->gone) {
        tell_schedule(&teller);
        if (entry_is_paused(entry))
            tell_pause(&teller);
        tell_parents(&teller);
    }
    if (!entry->gone && alerts_is_stale(entry)) {
        buf_printf(&teller.text, "It is stale: it should succeed within %s, and ",
                   duration_text(teller.view.job.expect_success_within_ms).text);
        if (record->last_success.ms)
            buf_printf(&teller.text, "last did at %s.", when(&teller, record->last_success).text);
        else
            buf_add_str(&teller.text, "never has.");
        finish(&teller);
    }
    tell_runs(&teller);
    buf_destroy(&teller.text);
}

void why_result(struct buf *out, const struct row *row)
{
    buf_add_str(out, row->result == RESULT_ERROR ? "could not start" : result_name(row->result));
    if (row->result == RESULT_FAILED && row->signal)
        buf_printf(out, " by signal %d", row->signal);
    else if (row->result == RESULT_FAILED)
        buf_printf(out, " with exit code %d", row->exit_code);
    if (row->finished.ms && row->result != RESULT_ERROR)
        buf_printf(out, " %s %s", row->result == RESULT_OK ? "in" : "after",
                   duration_rough(row->duration_ms).text);
    if (row->attempt > 1 || row->retry_id)
        buf_printf(out, " (attempt %d)", row->attempt);
    if (row->reason)
        buf_printf(out, ": %s", row->reason);
}

void why_row(const struct why *why, const struct zone *zone, const struct row *row, bool latest)
{
    struct wall now = engine_now(why->engine);
    bool scheduled = trigger_is_scheduled(row->trigger);
    struct wall slot = scheduled ? row->slot : wall_floor(row->slot, SECOND_MS);
    struct buf text = {0};

    buf_add_str(&text, zone_casual(zone, slot, now).text);
    if (row->count > 1)
        buf_printf(&text, " to %s (%" PRId64 " slots)", zone_casual(zone, row->last_slot, now).text,
                   row->count);
    if (row->trigger != TRIGGER_SCHEDULE)
        buf_printf(&text, " (%s)", trigger_name(row->trigger));
    buf_add_str(&text, ": ");
    why_result(&text, row);
    buf_add_char(&text, '.');
    if (result_is_failure(row->result) && row->output_bytes)
        buf_printf(&text, " Its output: aectl logs %s --run %" PRId64, why->reference, row->id);
    else if (latest && row->result != RESULT_OK && !row->retry_id)
        buf_printf(&text, " To run it now: aectl run %s", why->reference);
    why->say(why->context, text.data);
    buf_destroy(&text);
}
