#include "engine/late.h"

#include "engine/alerts.h"
#include "engine/cluster.h"
#include "engine/presence.h"
#include "engine/runs.h"
#include "engine/unsaved.h"

#define CATCHUP_ALL_DEFAULT_MS DAY_MS

static bool in_gap(const struct engine *engine, struct wall due)
{
    return engine->gap.kind != GAP_NONE && due.ms <= engine->gap.until.ms;
}

static void add_gap(struct buf *out, const struct gap *gap, const struct zone *zone)
{
    static const struct {
        const char *before, *between, *after;
    } wording[] = {
        [GAP_STOPPED] = {"aecrond was not running from", "to", ""},
        [GAP_CRASHED] = {"aecrond was not running from some time after", "to",
                         " (it was killed or crashed)"},
        [GAP_REBOOTED] = {"aecrond was not running from", "to", " (the host restarted)"},
        [GAP_SUSPENDED] = {"the host was suspended from", "to", ""},
        [GAP_STEPPED] = {"the clock was stepped forward from", "to", ""},
    };
    int64_t grain_ms = gap->until.ms - gap->from.ms < 10 * MINUTE_MS ? SECOND_MS : MINUTE_MS;
    struct wall from = wall_floor(gap->from, grain_ms);
    struct wall until = wall_floor(gap->until, grain_ms);

    buf_printf(out, "%s %s %s %s%s", wording[gap->kind].before, zone_plain(zone, from).text,
               wording[gap->kind].between, zone_plain(zone, until).text, wording[gap->kind].after);
}

bool late_was_absent(const struct engine *engine, const struct entry *entry, struct wall due)
{
    bool was_down = in_gap(engine, due) && due.ms >= engine->gap.from.ms;

    return !was_down && entry->activity && due.ms <= entry->activity->back_at.ms;
}

char *late_reason(struct engine *engine, const struct entry *entry, const struct job *job,
                  struct wall due)
{
    struct buf out = {0};

    if (late_was_absent(engine, entry, due))
        buf_add_str(&out, "the job was not in any file at that time");
    else if (in_gap(engine, due))
        add_gap(&out, &engine->gap, engine_zone(engine, job->timezone));
    else if (entry->backlog)
        buf_add_str(&out, "earlier slots were still being caught up");
    else if (entry->owner != OWNER_ADMIN)
        buf_add_str(&out,
                    "aecrond was held up, or the owner's jobs were over their share of starts");
    else
        buf_add_str(&out, "aecrond was held up");
    if (job->at)
        buf_add_str(&out, ", and not_after has passed");
    else if (job->catchup == CATCHUP_ALL)
        buf_add_str(&out, ", and it is too old for catchup_within");
    else
        buf_printf(&out, ", and this job has catchup: %s%s",
                   fields[FIELD_CATCHUP].choices[job->catchup],
                   job->catchup && job->catchup_within_ms ? " with catchup_within" : "");
    return buf_take(&out);
}

void late_account(struct engine *engine, struct entry *entry, const struct view *view,
                  struct wall until, enum result result, const char *reason)
{
    struct wall first, bound = wall_add(until, -view->jitter_ms);

    if (!view_first_open(entry, view, &first) || first.ms > bound.ms)
        return;
    struct row row = unsaved_new_row(engine, entry, TRIGGER_SCHEDULE, first);
    row.due = wall_add(first, view->jitter_ms);
    char *cause = reason ? NULL : late_reason(engine, entry, &view->job, row.due);
    row.result = result;
    row.reason = reason ? reason : cause;
    if (schedule_last(&view->schedule, first, bound, &row.last_slot))
        row.count += schedule_count(&view->schedule, first, bound);
    else
        row.last_slot = first;
    unsaved_pass_slot(engine, entry, &view->job, row.last_slot);
    unsaved_close(engine, entry, &view->job, &row, NULL);
    /* A short stall that costs a quick job one slot is not worth an alert. */
    if (result == RESULT_MISSED && (reason || view->job.at || in_gap(engine, row.due) ||
                                    engine_now(engine).ms - row.due.ms >= LATE_LIMIT_MS))
        alerts_missed(engine, entry, &view->job, &row);
    if (view->job.at && !cluster_has_result_elsewhere(&view->job, &row))
        alerts_slot_failed(engine, entry, &view->job, &row);
    else if (view->job.queue && !entry->activity->runs.count)
        presence_retire(engine, entry);
    free(cause);
}

/* Did the job's own pause begin while a window, which is still open, held slots back? One cursor
 * cannot skip later slots and keep earlier ones, so all of them then stay with the window. */
static bool has_window_backlog(struct engine *engine, const struct entry *entry,
                               const struct view *view)
{
    struct wall first, paused_at = entry_record(entry)->paused_at;

    if (!view->job.catchup || !view_first_open(entry, view, &first) ||
        first.ms + view->jitter_ms > paused_at.ms)
        return false;
    WINDOWS_EACH (window, &engine->windows) {
        if (window_state_at(window, engine_now(engine)) == WINDOW_OPEN &&
            window->pause.from.ms <= paused_at.ms && entry_is_in_window(entry, window))
            return true;
    }
    return false;
}

bool late_holds_slots(struct engine *engine, const struct entry *entry, const struct view *view)
{
    return entry_pause_holds(entry, &view->job, TRIGGER_SCHEDULE) ||
           has_window_backlog(engine, entry, view);
}

/* A repeat that may have started with no record must not start again. */
static void account_unrecorded_repeat(struct engine *engine, struct entry *entry,
                                      const struct view *view)
{
    struct wall from = entry_record(entry)->relative.repeat_from;
    struct wall slot = wall_add(from, view->job.repeat_after_ms);

    if (!from.ms || !view->job.repeat_after_ms ||
        slot.ms + view->jitter_ms > engine->unrecorded_until.ms)
        return;
    entry->activity->record.relative.repeat_from = engine->unrecorded_until;
    unsaved_job(engine, entry);
    /* A run that was open at the last commit may have ended and been repeated, or may still go. */
    if (entry->activity->runs.count > 0)
        return;
    struct row row = unsaved_new_row(engine, entry, TRIGGER_REPEAT, slot);
    row.result = RESULT_LOST;
    row.reason = LATE_UNRECORDED;
    unsaved_close(engine, entry, &view->job, &row, NULL);
}

void late_account_unrecorded(struct engine *engine, struct entry *entry, const struct view *view)
{
    account_unrecorded_repeat(engine, entry, view);
    if (engine->unrecorded_until.ms && !view->job.at &&
        (!entry_has_own_pause(entry) || has_window_backlog(engine, entry, view)))
        late_account(engine, entry, view, engine->unrecorded_until, RESULT_LOST, LATE_UNRECORDED);
}

void late_account_moved(struct engine *engine, struct entry *entry, const struct view *view,
                        struct wall instant)
{
    struct wall slot, bound = wall_add(instant, -view->jitter_ms);

    if (view->schedule.move >= 0 || !view->job.enabled || entry_is_paused(entry) ||
        !schedule_last(&view->schedule, entry->cursor, bound, &slot) ||
        !schedule_is_brought_forward(&view->schedule, slot, bound))
        return;
    /* A run around then has done the work, by hand or at an earlier time of day. */
    if (entry_record(entry)->last_run.ms > slot.ms - DAY_MS / 2)
        return;
    entry->cursor = wall_add(slot, -1);
    late_account(engine, entry, view, instant, RESULT_MISSED,
                 "a change of its dates moved a coming slot to this time, which had passed");
}

bool late_has_run(struct engine *engine, const struct entry *entry, struct wall slot)
{
    /* A run that waits may not be stored yet. */
    if (entry->activity) {
        LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
            if (run->row.slot.ms == slot.ms && trigger_is_scheduled(run->row.trigger))
                return true;
        }
    }
    return unsaved_has_start(entry, slot) ||
           engine->host->was_started(engine->context, entry, slot);
}

bool late_is_repeat(struct engine *engine, const struct entry *entry, struct wall slot)
{
    return slot.ms <= engine->marks.high_water.ms && late_has_run(engine, entry, slot);
}

int64_t late_settling_ms(const struct engine *engine)
{
    const struct gap *gap = &engine->gap;

    if (gap->kind != GAP_REBOOTED && gap->kind != GAP_SUSPENDED)
        return 0;
    int64_t since_ms = engine_now(engine).ms - gap->until.ms;
    return since_ms < 0 ? 0 : MAX(LATE_SETTLING_MS - since_ms, 0);
}

/* How long a job waits before it begins to catch up. The wait takes at most half of the time to the
 * job's next regular start, which would otherwise find the catch-up run in its way. */
static int64_t catchup_delay_ms(const struct engine *engine, const struct view *view,
                                struct wall now)
{
    int64_t delay_ms = late_settling_ms(engine) + view->jitter_ms;
    struct wall next;

    if (delay_ms > 0 && schedule_next(&view->schedule, wall_add(now, -view->jitter_ms), &next))
        return MIN(delay_ms, (next.ms + view->jitter_ms - now.ms) / 2);
    return delay_ms;
}

/* `catchup_at` is when the run is due if it is a catch-up run. */
static void run_slot(struct engine *engine, struct entry *entry, const struct view *view,
                     struct wall slot, enum trigger trigger, struct wall catchup_at)
{
    if (late_is_repeat(engine, entry, slot)) {
        unsaved_pass_slot(engine, entry, &view->job, slot);
        return;
    }
    struct row row = unsaved_new_row(engine, entry, trigger, slot);
    row.due = trigger == TRIGGER_CATCHUP ? catchup_at : wall_add(slot, view->jitter_ms);
    runs_begin(engine, entry, view->def, row);
}

int64_t late_catch_up_within_ms(const struct job *job)
{
    return job->catchup_within_ms || job->catchup != CATCHUP_ALL ? job->catchup_within_ms
                                                                 : CATCHUP_ALL_DEFAULT_MS;
}

/* Oldest first, and one at a time: the cursor stays behind until the backlog is worked off. */
static void catch_up_all(struct engine *engine, struct entry *entry, const struct view *view,
                         struct wall last, struct wall now)
{
    struct wall slot, last_due = wall_add(last, view->jitter_ms);
    bool fresh = now.ms - last_due.ms < LATE_LIMIT_MS;
    struct wall expired = wall_add(now, -late_catch_up_within_ms(&view->job) - 1);

    late_account(engine, entry, view,
                 fresh && expired.ms >= last_due.ms ? wall_add(last_due, -1) : expired,
                 RESULT_MISSED, NULL);
    if (!view_first_open(entry, view, &slot) || slot.ms > last.ms)
        return;
    /* `backlog` is not stored, but after a restart the open run still shows it. */
    entry->backlog |= entry_has_catch_up_run(entry);
    /* In a pipeline even the last slot of a backlog must wait for the one before to get through. */
    bool ordinary = slot.ms == last.ms && fresh && !(entry->backlog && graph_find(engine, entry));
    int64_t delay_ms = entry->backlog ? 0 : catchup_delay_ms(engine, view, now);
    entry->backlog |= !ordinary;
    if (entry->backlog && entry_activity(entry)->runs.count > 0)
        return;
    entry->backlog = slot.ms < last.ms;
    run_slot(engine, entry, view, slot, ordinary ? TRIGGER_SCHEDULE : TRIGGER_CATCHUP,
             wall_add(now, delay_ms));
}

static bool may_catch_up(const struct engine *engine, const struct view *view, struct wall due,
                         struct wall now)
{
    const struct gap *gap = &engine->gap;
    const struct job *job = &view->job;

    if (job->at)
        return true;
    if (job->catchup == CATCHUP_ONCE)
        return !job->catchup_within_ms || now.ms - due.ms <= job->catchup_within_ms;
    /* As in cron, a job at a fixed time of day still runs after a short step forward. */
    return gap->kind == GAP_STEPPED && in_gap(engine, due) &&
           gap->until.ms - gap->from.ms < STEP_LIMIT_MS && schedule_is_fixed_time(&view->schedule);
}

/* A paused one-shot waits, but not beyond its not_after. */
static void expire_one_shot(struct engine *engine, struct entry *entry, const struct view *view,
                            struct wall end)
{
    if (!view_applies(view, engine_now(engine)))
        late_account(engine, entry, view, end, RESULT_MISSED,
                     "the job was paused, and not_after passed before it could start");
}

/* Slots that were due after this instant are caught up. */
static struct wall catchup_bound(struct engine *engine, const struct entry *entry,
                                 const struct view *view)
{
    struct wall now = engine_now(engine), last;

    if (view->job.catchup == CATCHUP_ALL)
        return wall_add(now, -late_catch_up_within_ms(&view->job) - 1);
    if (view->job.catchup == CATCHUP_NONE ||
        !schedule_last(&view->schedule, entry->cursor, wall_add(now, -view->jitter_ms), &last))
        return now;
    struct wall due = wall_add(last, view->jitter_ms);
    return may_catch_up(engine, view, due, now) ? wall_add(due, -1) : now;
}

/* Skip the slots up to `end` that the job will not catch up. */
static void leave_window(struct engine *engine, struct entry *entry, const struct view *view,
                         const struct pause *pause, struct wall end)
{
    const struct gap *gap = &engine->gap;

    if (view->job.at) {
        expire_one_shot(engine, entry, view, end);
        return;
    }
    end.ms = MIN(end.ms, catchup_bound(engine, entry, view).ms);
    /* A window that opened during downtime does not explain the slots before it. */
    if (in_gap(engine, pause->from) && pause->from.ms > gap->from.ms)
        late_account(engine, entry, view, (struct wall){MIN(end.ms, pause->from.ms - 1)},
                     RESULT_MISSED, NULL);
    char *reason = runs_pause_reason(pause);
    late_account(engine, entry, view, end, RESULT_SKIPPED, reason);
    free(reason);
}

void late_leave_windows(struct engine *engine, struct entry *entry, const struct view *view,
                        enum window_state least)
{
    struct wall now = engine_now(engine);

    WINDOWS_EACH (window, &engine->windows) {
        const struct pause *pause = &window->pause;
        enum window_state state = window_state_at(window, now);
        bool is_empty = pause->until.ms && pause->until.ms <= pause->from.ms;
        if (state >= least && !is_empty && !entry->gone && entry_is_in_window(entry, window))
            leave_window(engine, entry, view, pause,
                         state == WINDOW_ENDED ? wall_add(pause->until, -1) : now);
    }
}

void late_handle(struct engine *engine, struct entry *entry, const struct view *view,
                 struct wall now)
{
    struct wall first, last;

    if (entry_is_paused(entry) && late_holds_slots(engine, entry, view))
        return;
    late_leave_windows(engine, entry, view, WINDOW_OPEN);
    if (!view_first_open(entry, view, &first) || first.ms + view->jitter_ms > now.ms)
        return;
    char *refusal = runs_refusal(engine, entry);
    if (refusal) {
        entry->backlog = false;
        late_account(engine, entry, view, now, RESULT_SKIPPED, refusal);
        free(refusal);
        return;
    }
    if (!schedule_last(&view->schedule, first, wall_add(now, -view->jitter_ms), &last))
        last = first;
    if (view->job.catchup == CATCHUP_ALL && !view->job.at) {
        catch_up_all(engine, entry, view, last, now);
        return;
    }
    struct wall due = wall_add(last, view->jitter_ms);
    bool fresh = now.ms - due.ms < LATE_LIMIT_MS;
    bool expired = view->job.at && !view_applies(view, now);
    bool runs = !expired && (fresh || may_catch_up(engine, view, due, now));
    late_account(engine, entry, view, runs ? wall_add(due, -1) : due, RESULT_MISSED, NULL);
    if (runs)
        run_slot(engine, entry, view, last, fresh ? TRIGGER_SCHEDULE : TRIGGER_CATCHUP,
                 wall_add(now, catchup_delay_ms(engine, view, now)));
}

void late_end_pause(struct engine *engine, struct entry *entry, const struct view *view,
                    struct wall instant)
{
    struct record *record = &entry_activity(entry)->record;
    char *refusal = runs_refusal(engine, entry);

    entry->backlog = false;
    if (view->job.at)
        expire_one_shot(engine, entry, view, instant);
    else if (!has_window_backlog(engine, entry, view))
        late_account(engine, entry, view, instant, RESULT_SKIPPED, refusal);
    free(refusal);
    free(record->pause_reason);
    record->pause_reason = NULL;
    record->paused_at.ms = record->paused_until.ms = 0;
    record->paused_by_admin = false;
    record->paused_by = 0;
    unsaved_job(engine, entry);
}
