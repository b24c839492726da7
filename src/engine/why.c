#include "engine/why.h"

#include <inttypes.h>

#include "base/text.h"
#include "engine/faults.h"
#include "engine/jobs.h"
#include "engine/pipeline/explain.h"
#include "engine/run.h"
#include "job/except.h"

#define RUNS_SHOWN 5

struct why_writer {
    const struct why *why;
    const struct entry *entry;
    struct view view;
    struct wall now;
    struct buf text;
};

static struct phrase when(const struct why_writer *writer, struct wall instant)
{
    return zone_casual(writer->view.schedule.zone, wall_floor(instant, SECOND_MS), writer->now);
}

static void finish(struct why_writer *writer)
{
    writer->why->say(writer->why->context, buf_str(&writer->text));
    buf_clear(&writer->text);
}

static void tell_fault(struct why_writer *writer, enum fault fault)
{
    faults_explain(&writer->text, writer->entry, writer->why->reference, fault);
    buf_add_char(&writer->text, '.');
    finish(writer);
}

static void add_lock_wait(struct buf *text, const struct run *run)
{
    const struct lock *lock = CONTAINER_OF(run->gates[GATE_LOCK], struct lock, gate);
    size_t shown = 0;

    buf_printf(text, "for the lock %s", lock->name);
    LIST_EACH (holder, &lock->holders, struct run, lock_link) {
        if (shown++ == RUNS_SHOWN)
            break;
        buf_printf(text, "%s %s (run %" PRId64 ")", shown == 1 ? ", which is held by" : ",",
                   entry_name(holder->entry), holder->row.id);
    }
}

void why_wait(struct buf *text, const struct run *run, const struct zone *zone)
{
    static const char *const gates[GATE_COUNT + 1] = {
        [GATE_CATCHUP] = "for other late runs, which start a few at a time",
        [GATE_OWNER] = "because its owner has as many runs as users.max_runs allows",
        [GATE_USERS] = "because users' jobs have all of their share of max_runs",
        [GATE_ALL] = "because max_runs runs are going",
        [GATE_COUNT] = "for aecrond",
    };
    struct wall now = engine_now(engine_of(run->entry));

    if (run->stage == STAGE_PAUSED)
        buf_add_str(text, "for the pause to end");
    else if (run->stage == STAGE_PARENTS)
        buf_printf(text, "for %s",
                   explain_awaited(run) ? explain_awaited(run)->parent->name : "its parents");
    else if (run->stage == STAGE_PARKED)
        buf_add_str(text, "for an earlier slot to get through the pipeline");
    else if (run->stage == STAGE_TURN)
        buf_add_str(text, "for the previous run to end");
    else if (run->stage == STAGE_COMMIT)
        buf_add_str(text, "until its start can be written to the database; see: aectl status");
    else if (run->stage == STAGE_GATES && run->passed == GATE_LOCK)
        add_lock_wait(text, run);
    else if (run->stage == STAGE_GATES || run->stage == STAGE_PROBE_GATES)
        buf_add_str(text, gates[run->passed]);
    else if (run->reason)
        buf_printf(text, "because %s", run->reason);
    else if (run->stage == STAGE_PROBING)
        buf_add_str(text, "while its conditions are tested");
    else
        buf_printf(text, "until %s",
                   zone_casual(zone, wall_floor(run->row.due, SECOND_MS), now).text);
}

static void tell_run(struct why_writer *writer, const struct run *run)
{
    const struct row *row = &run->row;
    const char *job = writer->why->reference;

    buf_printf(&writer->text, "Run %" PRId64 ", for %s", row->id, when(writer, row->slot).text);
    if (row->attempt > 1)
        buf_printf(&writer->text, " (attempt %d of %" PRId64 ")", row->attempt,
                   run->job.retry.attempts);
    if (run_is_stopping(run)) {
        buf_printf(&writer->text,
                   ", is being stopped, because %s. To send it KILL now: aectl kill %s",
                   run->reason, job);
    } else if (run->stage == STAGE_RUNNING) {
        buf_printf(&writer->text,
                   ", has been running for %s. To follow it: aectl logs -f %s. To stop it: aectl "
                   "kill %s",
                   duration_rough(MAX(writer->now.ms - row->started.ms, 0)).text, job, job);
    } else {
        buf_add_str(&writer->text, ", is waiting ");
        if (writer->why->offline)
            buf_add_str(&writer->text, "for aecrond to start");
        else
            why_wait(&writer->text, run, writer->view.schedule.zone);
        buf_add_char(&writer->text, '.');
    }
    finish(writer);
}

static void tell_runs(struct why_writer *writer)
{
    const struct activity *activity = writer->entry->activity;
    size_t shown = 0;

    if (!activity)
        return;
    LIST_EACH (run, &activity->runs, struct run, job_link) {
        if (shown++ == RUNS_SHOWN) {
            buf_printf(&writer->text, "%zu more runs are running or waiting.",
                       activity->runs.count - RUNS_SHOWN);
            finish(writer);
            break;
        }
        tell_run(writer, run);
    }
}

/* `window` is NULL for the job's own pause. */
static void add_resume_command(struct why_writer *writer, const struct window *window)
{
    const char *job = writer->why->reference;
    int user_size = (int)(strlen(job) - strlen(entry_name(writer->entry)));

    buf_printf(&writer->text, ". To resume it: aectl resume %s", job);
    if (!window || (!text_is_glob(window->selector.glob) && !window_has_labels(window)))
        return;
    uint32_t owner = window->selector.owner;
    const char *glob = window->selector.glob;
    buf_add_str(&writer->text, ". To end the window: aectl resume");
    if (owner == OWNER_ADMIN && !window->selector.lock)
        buf_printf(&writer->text, " 'root/%s'", glob);
    else if (owner != WINDOW_ANY_OWNER && user_size > 0)
        buf_printf(&writer->text, " '%.*s%s'", user_size, job, glob);
    else if (strcmp(glob, "*") != 0)
        buf_printf(&writer->text, " '%s'", glob);
    else if (!window_has_labels(window))
        buf_add_str(&writer->text, " --all");
    window_add_labels(&writer->text, window);
}

static void tell_pause(struct why_writer *writer, struct pause pause, const struct window *window)
{
    bool is_ahead = window && window_state_at(window, writer->now) == WINDOW_AHEAD;
    bool is_roots = !pause_yields_to(&pause, writer->entry->owner);
    const char *user = writer->why->user_name(writer->why->context, pause.set_by);

    if (window)
        buf_printf(&writer->text, "A window that %s set %s ", user,
                   is_ahead ? "will pause it from" : "has paused it since");
    else
        buf_printf(&writer->text, "It has been paused by %s since ", user);
    buf_add_str(&writer->text, when(writer, pause.from).text);
    if (pause.until.ms)
        buf_printf(&writer->text, ", until %s", when(writer, pause.until).text);
    if (pause.reason)
        buf_printf(&writer->text, " (%s)", pause.reason);
    if (is_roots)
        buf_add_str(&writer->text, ". Only root can end this");
    /* Only root calls another user's job by a name with a slash. */
    if (is_ahead || (is_roots && !strchr(writer->why->reference, '/')))
        buf_add_char(&writer->text, '.');
    else
        add_resume_command(writer, window);
    finish(writer);
}

static void tell_pauses(struct why_writer *writer)
{
    if (entry_has_own_pause(writer->entry))
        tell_pause(writer, entry_pause(writer->entry), NULL);
    WINDOWS_EACH (window, &writer->why->engine->windows) {
        if (window_state_at(window, writer->now) != WINDOW_ENDED &&
            entry_is_in_window(writer->entry, window))
            tell_pause(writer, window->pause, window);
    }
}

static void tell_parents(struct why_writer *writer)
{
    const struct activity *activity = writer->entry->activity;

    for (size_t i = 0; activity && activity->parents && i < activity->parents->count; i++) {
        explain_parent(&writer->text, writer->why->engine, &activity->parents->links[i]);
        finish(writer);
    }
}

static void tell_schedule(struct why_writer *writer)
{
    struct engine *engine = writer->why->engine;
    const struct view *view = &writer->view;
    const char *job = writer->why->reference;
    struct wall next;
    enum job_state state = jobs_state(engine, writer->entry, view, &next);

    if (view->broken && view->broken != FIELD_TIMEZONE) {
        tell_fault(writer, FAULT_NO_CALENDAR);
        return;
    }
    if (view->broken) {
        buf_printf(&writer->text,
                   "%s has no slots, because its zone %s is no longer on this host. "
                   "Install tzdata.",
                   job, view->job.timezone ? view->job.timezone : "");
        finish(writer);
        return;
    }
    buf_printf(&writer->text, "%s runs ", job);
    job_trigger_words(&writer->text, &view->job, &view->schedule);
    buf_add_char(&writer->text, '.');
    if (!view->job.enabled)
        buf_add_str(&writer->text, " But it has enabled: false, so it has no slots.");
    else if (next.ms && !writer->why->offline)
        buf_printf(&writer->text, " Next: %s, in %s.",
                   zone_casual(view->schedule.zone, next, writer->now).text,
                   duration_rough(MAX(next.ms - writer->now.ms, 0)).text);
    else if (state == STATE_DONE)
        buf_add_str(&writer->text, " It has no slots left.");
    else if (!next.ms && state == STATE_SCHEDULED && view->job.after_boot_ms >= 0)
        buf_add_str(&writer->text, " It waits for the next boot.");
    if (schedule_skip_excepted(&view->schedule, writer->now).ms != writer->now.ms &&
        except_applies(&view->job, &view->schedule))
        buf_add_str(&writer->text, " Today is one of its excepted dates.");
    finish(writer);
}

void why_present(const struct why *why, const struct entry *entry)
{
    struct why_writer writer = {.why = why, .entry = entry, .now = engine_now(why->engine)};
    const struct record *record = entry_record(entry);
    struct diagnosis diagnosis = faults_diagnose(why->engine, entry);

    engine_view(why->engine, entry, &writer.view);
    if (!entry->gone) {
        tell_schedule(&writer);
        tell_pauses(&writer);
        tell_parents(&writer);
    }
    if (diagnosis_has(diagnosis, FAULT_HOLIDAYS_OVER))
        tell_fault(&writer, FAULT_HOLIDAYS_OVER);
    if (diagnosis_has(diagnosis, FAULT_STUCK))
        tell_fault(&writer, FAULT_STUCK);
    if (diagnosis_has(diagnosis, FAULT_STALE)) {
        buf_printf(&writer.text, "It is stale: it should succeed within %s, and ",
                   duration_text(writer.view.job.expect_success_within_ms).text);
        if (record->last_success.ms)
            buf_printf(&writer.text, "last did at %s.", when(&writer, record->last_success).text);
        else
            buf_add_str(&writer.text, "never has.");
        finish(&writer);
    }
    tell_runs(&writer);
    buf_destroy(&writer.text);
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
    if (row_attempt_number(row) > 1 || row->retry_id)
        buf_printf(out, " (attempt %d)", row_attempt_number(row));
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
    else if (latest && row->result != RESULT_OK && row->result != RESULT_BLOCKED && !row->retry_id)
        buf_printf(&text, " To run it now: aectl run %s", why->reference);
    why->say(why->context, text.data);
    buf_destroy(&text);
}
