#include "engine/slots.h"

#include "engine/alerts.h"
#include "engine/late.h"
#include "engine/presence.h"
#include "engine/quota.h"
#include "engine/runs.h"
#include "engine/unsaved.h"

/* A slot is claimed ahead by a quarter of its interval, from LEAD_MIN_MS up to this. That keeps the
 * commit and the fork out of its lateness, even for a thousand jobs at once. Slow commits make the
 * lead longer; see ledger.c. */
#define LEAD_MAX_MS SECOND_MS

/* A session for another user takes several times as long to get ready. */
#define LEAD_MAX_SESSION_MS (4 * SECOND_MS)

/* A claim that comes up later than this is checked against the rules for late slots. */
#define CLAIM_GRACE_MS SECOND_MS

/* Skipped slots of a paused job are counted no more often than this. */
#define PAUSED_TALLY_MS SECOND_MS

/* A dormant job gets its timer between one and two of these before it needs it. So there is a sweep
 * for dormant jobs no more often than this. */
#define DORMANT_MARGIN_MS HOUR_MS

static struct run *last_claim(const struct entry *entry)
{
    return entry->activity ? list_item(entry->activity->claims.last, offsetof(struct run, job_link))
                           : NULL;
}

static int64_t longest_lead_ms(const struct entry *entry, const struct job *job)
{
    return job->user || entry->owner != OWNER_ADMIN ? LEAD_MAX_SESSION_MS : LEAD_MAX_MS;
}

/* The first slot that is neither accounted for nor claimed, and when to claim it. */
static bool first_unclaimed(const struct entry *entry, const struct view *view, struct wall *slot,
                            struct wall *claim_at)
{
    const struct run *ahead = last_claim(entry);
    struct wall previous = ahead ? ahead->row.slot : entry->cursor;

    if (ahead ? !schedule_next(&view->schedule, previous, slot)
              : !view_first_open(entry, view, slot))
        return false;
    int64_t most_ms = longest_lead_ms(entry, &view->job);
    int64_t interval_ms = slot->ms - previous.ms;
    /* A new job's cursor is not a slot, so its interval is measured to the slot after. */
    if (interval_ms < 4 * most_ms && !entry->activity)
        interval_ms =
            schedule_next(&view->schedule, *slot, &previous) ? previous.ms - slot->ms : INT64_MAX;
    int64_t lead_ms = MAX(MIN(interval_ms / 4, most_ms), LEAD_MIN_MS);
    lead_ms = MAX(lead_ms, engine_of(entry)->commit_lead_ms);
    *claim_at = wall_add(*slot, view->jitter_ms - lead_ms);
    return true;
}

bool slots_next_start(struct engine *engine, const struct entry *entry, const struct view *view,
                      struct wall *start)
{
    struct wall after = wall_latest(entry->cursor, wall_add(engine_now(engine), -view->jitter_ms));
    bool found = view->schedule.kind == SCHEDULE_ONCE
                     ? view_first_open(entry, view, start)
                     : view->job.enabled && schedule_next(&view->schedule, after, start);

    start->ms = found ? start->ms + view->jitter_ms : 0;
    if (job_has_relative_trigger(&view->job)) {
        struct relative_job job = view_relative(entry, view);
        *start = wall_earliest_set(
            *start, relative_forecast(&entry_record(entry)->relative, &job, job.now));
    }
    return start->ms;
}

/* When after_boot, repeat_after or a takeover next needs the timer, or 0. */
static struct wall relative_wake(struct engine *engine, struct entry *entry,
                                 const struct view *view)
{
    const struct record *known = entry_record(entry);

    if (!job_has_relative_trigger(&view->job) && !relative_is_counting(&known->relative))
        return (struct wall){0};
    struct record *record = &entry_activity(entry)->record;
    struct relative_job job = view_relative(entry, view);
    struct wall last_end = wall_add(record->last_run, record->last_duration_ms);
    if (relative_update(&record->relative, &job, engine->booted_at, last_end))
        unsaved_job(engine, entry);
    struct wall due = relative_next(&record->relative, &job).due;
    /* runs_dispose() brings this timer forward. */
    return due.ms || !job.is_busy ? due : wall_add(job.now, DAY_MS);
}

static void begin_relative_run(struct engine *engine, struct entry *entry, const struct view *view)
{
    struct wall wake = relative_wake(engine, entry, view);
    struct relative_job job = view_relative(entry, view);
    struct relative_run next = relative_next(&entry->activity->record.relative, &job);

    if (!wake.ms || !next.due.ms || next.due.ms > job.now.ms)
        return;
    struct row row = unsaved_new_row(engine, entry, next.trigger, next.slot);
    bool was_down = next.trigger == TRIGGER_REPEAT && next.due.ms < engine->gap.until.ms;
    row.due = wall_add(job.now, was_down ? late_settling_ms(engine) : 0);
    relative_take(&entry->activity->record.relative, next.trigger, job.now);
    unsaved_job(engine, entry);
    runs_begin(engine, entry, view->def, row);
}

/* When the job's slots next need looking at, or 0. */
static struct wall slot_wake(struct engine *engine, const struct entry *entry,
                             const struct view *view)
{
    struct wall slot, wake;

    if (entry->backlog && entry->activity->runs.count > 0) {
        /* runs_dispose() brings this timer forward. Until then it lets old slots expire. */
        struct wall now = engine_now(engine);
        return slots_next_start(engine, entry, view, &wake)
                   ? wall_latest(wake, wall_add(now, SECOND_MS))
                   : wall_add(now, DAY_MS);
    }
    if (!first_unclaimed(entry, view, &slot, &wake))
        return (struct wall){0};
    struct wall due = wall_add(slot, view->jitter_ms), now = engine_now(engine);
    if (!entry_is_paused_at(entry, wall_latest(due, now)))
        return wall_latest(wake, WAKE_AT_ONCE);
    /* A slot that is held needs no timer: slots_follow_pause() comes when the pause ends. */
    if (due.ms <= now.ms && late_holds_slots(engine, entry, view))
        return (struct wall){0};
    return wall_latest(due, wall_add(now, PAUSED_TALLY_MS));
}

static struct wall next_wake(struct engine *engine, struct entry *entry, const struct view *view)
{
    struct wall wake = alerts_watch(engine, entry, view);

    wake = wall_earliest_set(wake, presence_wake(entry, &view->job));
    wake = wall_earliest_set(wake, entry_record(entry)->paused_until);
    wake = wall_earliest_set(wake, relative_wake(engine, entry, view));
    return wall_earliest_set(wake, slot_wake(engine, entry, view));
}

void slots_revoke_claims(struct engine *engine, struct entry *entry)
{
    if (!entry->activity)
        return;
    LIST_EACH (run, &entry->activity->claims, struct run, job_link) {
        run_call_off(engine, run);
        unsaved_drop(engine, run);
        run_free(engine, run);
    }
}

/* Admit the claims that are due, unless newer slots or their age have overtaken them. */
static void settle_claims(struct engine *engine, struct entry *entry, const struct view *view,
                          struct wall now)
{
    struct wall next;

    LIST_EACH (run, &entry_activity(entry)->claims, struct run, job_link) {
        int64_t late_ms = now.ms - run->row.due.ms;
        if (late_ms < 0)
            return;
        if (late_ms >= LATE_LIMIT_MS ||
            (late_ms > CLAIM_GRACE_MS && schedule_next(&view->schedule, run->row.slot, &next) &&
             next.ms + view->jitter_ms <= now.ms)) {
            slots_revoke_claims(engine, entry);
            return;
        }
        runs_admit(engine, run);
    }
}

static void claim_came_due(struct engine *engine, struct run *run)
{
    struct entry *entry = run->entry;
    struct wall now = engine_now(engine);
    struct view view;

    /* An earlier run that is still there may make the job stuck, which needs the timer. */
    if (now.ms - run->row.due.ms <= CLAIM_GRACE_MS && entry->activity->runs.count == 0) {
        runs_admit(engine, run);
        return;
    }
    engine_view(engine, entry, &view);
    settle_claims(engine, entry, &view, now);
    slots_plan_view(engine, entry, &view);
}

static int64_t on_claim_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct run *run = data;
    struct engine *engine = engine_of(run->entry);
    int64_t early_ms = run->row.due.ms - aeGetTimeEventDeadline(loop, id);

    /* A refresh revokes the claim. */
    if (!slots_refresh(engine, run->entry)) {
        if (early_ms > 0) {
            run_prepare(engine, run);
            return early_ms;
        }
        run->timer = 0;
        claim_came_due(engine, run);
    }
    runs_settle(engine);
    return AE_NOMORE;
}

/* However far ahead slow commits move a claim, its supervisor is not needed any earlier. */
static void claim(struct engine *engine, struct entry *entry, const struct view *view,
                  struct wall slot)
{
    struct row row = unsaved_new_row(engine, entry, TRIGGER_SCHEDULE, slot);

    row.due = wall_add(slot, view->jitter_ms);
    row.result = RESULT_CLAIMED;
    struct run *run = run_new(engine, entry, view->def, row);
    struct wall prepare_at = wall_add(row.due, -longest_lead_ms(entry, &view->job));
    bool later = prepare_at.ms > engine_now(engine).ms;
    run->timer =
        aeCreateWallEvent(engine->loop, later ? prepare_at : row.due, on_claim_timer, run, NULL);
    unsaved_put(engine, run);
    if (!later)
        run_prepare(engine, run);
}

static void end_timed_pause(struct engine *engine, struct entry *entry, const struct view *view,
                            struct wall now)
{
    struct wall until = entry_record(entry)->paused_until;

    if (!until.ms || until.ms > now.ms)
        return;
    late_end_pause(engine, entry, view, wall_add(until, -1));
    runs_follow_pause(engine, entry);
}

static void attend(struct engine *engine, struct entry *entry, const struct view *view,
                   struct wall now)
{
    struct wall slot, claim_at, expiry = presence_expiry(entry, &view->job);

    if (expiry.ms && expiry.ms <= now.ms) {
        presence_retire(engine, entry);
        return;
    }
    end_timed_pause(engine, entry, view, now);
    if (!first_unclaimed(entry, view, &slot, &claim_at))
        return;
    if (slot.ms + view->jitter_ms <= now.ms) {
        settle_claims(engine, entry, view, now);
        late_handle(engine, entry, view, now);
        return;
    }
    entry->backlog = false;
    if (claim_at.ms > now.ms || entry_is_paused_at(entry, wall_add(slot, view->jitter_ms)))
        return;
    if (!late_is_repeat(engine, entry, slot))
        claim(engine, entry, view, slot);
    else if (!last_claim(entry))
        unsaved_pass_slot(engine, entry, &view->job, slot);
}

/* How long a user's job must wait for its share of the loop. */
static int64_t wait_for_share(struct engine *engine, struct entry *entry)
{
    int64_t wait_ms = entry->admitted ? 0 : quota_spend_slot(engine, entry);

    entry->admitted = wait_ms > 0;
    return wait_ms;
}

static int64_t on_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct entry *entry = data;
    struct engine *engine = engine_of(entry);
    struct wall now = engine_now(engine), wake = {0};
    int64_t deadline = aeGetTimeEventDeadline(loop, id);
    struct view view;

    /* A refresh arms or deletes this timer itself. */
    if (slots_refresh(engine, entry)) {
        runs_settle(engine);
        return AE_NOMORE;
    }
    int64_t wait_ms = wait_for_share(engine, entry);
    if (wait_ms > 0)
        return MAX(now.ms + wait_ms - deadline, 0);
    if (engine->phase == ENGINE_ACTIVE) {
        engine_view(engine, entry, &view);
        attend(engine, entry, &view, now);
        if (!entry->gone && (job_has_relative_trigger(&view.job) ||
                             relative_is_counting(&entry_record(entry)->relative)))
            begin_relative_run(engine, entry, &view);
        if (!entry->gone)
            wake = next_wake(engine, entry, &view);
    }
    if (!wake.ms) {
        aeDeleteTimeEvent(loop, id);
        entry->timer = 0;
    } else if (wake.ms <= MAX(now.ms, deadline)) {
        aeRearmWallEvent(loop, id, wall_add(now, 1));
    }
    runs_settle(engine);
    return wake.ms ? MAX(wake.ms - deadline, 0) : AE_NOMORE;
}

/* A cursor far ahead of `now` would silence the job. It comes back, and `high_water` keeps the
 * slots that have run from running again. */
static void follow_set_back(struct engine *engine, struct entry *entry, const struct view *view,
                            struct wall now)
{
    if (entry->cursor.ms - now.ms <= STEP_LIMIT_MS)
        return;
    engine->marks.high_water = wall_latest(engine->marks.high_water, entry->cursor);
    entry->cursor = wall_add(now, -view->jitter_ms);
    unsaved_job(engine, entry);
}

/* The jobs of at(1) and of the API keep their timers, and with them the order of their arrival. */
static bool may_be_dormant(struct engine *engine, const struct entry *entry, struct wall wake)
{
    return !entry->activity && entry->source != SOURCE_API &&
           wake.ms - engine_now(engine).ms > 2 * DORMANT_MARGIN_MS;
}

static void sweep_dormant_jobs_by(struct engine *engine, struct wall instant)
{
    struct dormant_jobs *dormant = &engine->dormant;

    if (!dormant->timer)
        dormant->timer = aeCreateWallEvent(engine->loop, instant, dormant->work, engine, NULL);
    else if (instant.ms < aeGetTimeEventDeadline(engine->loop, dormant->timer))
        aeRearmWallEvent(engine->loop, dormant->timer, instant);
}

static void set_wake(struct engine *engine, struct entry *entry, struct wall wake)
{
    if (!wake.ms || may_be_dormant(engine, entry, wake)) {
        aeDeleteTimeEvent(engine->loop, entry->timer);
        entry->timer = -wake.ms;
        if (wake.ms)
            sweep_dormant_jobs_by(engine, wall_add(wake, -DORMANT_MARGIN_MS));
    } else if (aeRearmWallEvent(engine->loop, entry->timer, wake) == AE_ERR) {
        entry->timer = aeCreateWallEvent(engine->loop, wake, on_timer, entry, NULL);
    }
}

struct wall slots_wake(struct engine *engine, const struct entry *entry)
{
    return (struct wall){entry->timer > 0 ? aeGetTimeEventDeadline(engine->loop, entry->timer)
                                          : -entry->timer};
}

void slots_plan_view(struct engine *engine, struct entry *entry, const struct view *view)
{
    if (engine->phase != ENGINE_ACTIVE || entry->gone)
        return;
    follow_set_back(engine, entry, view, engine_now(engine));
    struct wall wake = next_wake(engine, entry, view);
    entry->admitted = false;
    set_wake(engine, entry, wake);
}

void slots_plan(struct engine *engine, struct entry *entry)
{
    struct view view;

    if (engine->phase != ENGINE_ACTIVE || entry->gone || slots_refresh(engine, entry))
        return;
    engine_view(engine, entry, &view);
    slots_plan_view(engine, entry, &view);
}

/* Is any claim in a pause, or overdue and so perhaps in a window that has just ended? */
static bool claims_meet_pause(struct engine *engine, const struct entry *entry)
{
    if (!entry->activity)
        return false;
    LIST_EACH (run, &entry->activity->claims, struct run, job_link) {
        if (run->row.due.ms < engine_now(engine).ms || entry_is_paused_at(entry, run->row.due))
            return true;
    }
    return false;
}

void slots_follow_pause(struct engine *engine, struct entry *entry)
{
    struct view view;

    slots_refresh(engine, entry);
    if (claims_meet_pause(engine, entry))
        slots_revoke_claims(engine, entry);
    runs_follow_pause(engine, entry);
    if (engine->phase != ENGINE_ACTIVE || entry->gone)
        return;
    engine_view(engine, entry, &view);
    late_leave_windows(engine, entry, &view, WINDOW_ENDED);
    slots_plan_view(engine, entry, &view);
}

void slots_review(struct engine *engine, struct entry *entry)
{
    int64_t in_ms = slots_wake(engine, entry).ms - engine_now(engine).ms;
    /* A job with a long interval has the longest usual lead already. */
    bool is_enough = engine->commit_lead_ms <= LEAD_MAX_MS && in_ms > 4 * LEAD_MAX_MS;

    if (in_ms > 0 && !is_enough && !entry->admitted)
        slots_plan(engine, entry);
    else if (entry->timer < 0)
        set_wake(engine, entry, slots_wake(engine, entry));
}

void slots_begin(struct engine *engine, struct entry *entry, bool booted)
{
    struct view view;

    engine_view(engine, entry, &view);
    /* A pause may have ended while nothing could be saved, and slots may have started since. */
    end_timed_pause(engine, entry, &view, engine->unrecorded_until);
    late_account_unrecorded(engine, entry, &view);
    if (view.job.after_boot_ms >= 0 && engine->booted_at.ms) {
        entry_activity(entry)->record.relative.boot_from = engine->booted_at;
        unsaved_job(engine, entry);
    }
    slots_plan_view(engine, entry, &view);
    if (!booted || view.schedule.kind != SCHEDULE_BOOT)
        return;
    struct wall now = engine_now(engine);
    if (!view_applies(&view, now) || schedule_skip_excepted(&view.schedule, now).ms != now.ms)
        return;
    struct row row = unsaved_new_row(engine, entry, TRIGGER_BOOT, now);
    row.due = wall_add(now, view.jitter_ms);
    runs_begin(engine, entry, view.def, row);
}

/* Does the job have slots that came due under the old rules, and are still to be dealt with? */
static bool has_overdue_slots(struct engine *engine, const struct entry *entry, struct wall instant)
{
    const struct run *ahead =
        entry->activity ? LIST_FIRST_ITEM(&entry->activity->claims, struct run, job_link) : NULL;

    WINDOWS_EACH (window, &engine->windows) {
        if (window_state_at(window, engine_now(engine)) == WINDOW_ENDED &&
            entry_is_in_window(entry, window))
            return true;
    }
    return entry->backlog || entry->admitted || (ahead && ahead->row.due.ms <= instant.ms) ||
           (entry->timer && slots_wake(engine, entry).ms <= instant.ms);
}

void slots_rules_changed(struct engine *engine, struct entry *entry, struct wall instant,
                         bool may_be_real)
{
    struct wall slot;
    struct view view;

    if (has_overdue_slots(engine, entry, instant))
        return;
    engine_view(engine, entry, &view);
    late_account_moved(engine, entry, &view, instant);
    struct wall bound = wall_add(instant, -view.jitter_ms);
    if (view.job.at || !view_first_open(entry, &view, &slot) || slot.ms > bound.ms)
        return;
    /* A paused job's slots are counted some time after they come. A job that catches up may have
     * had a backlog, which is not stored. */
    if (entry_is_paused(entry))
        late_handle(engine, entry, &view, instant);
    else if (may_be_real || (engine->phase == ENGINE_LOADING && view.job.catchup == CATCHUP_ALL))
        late_account(engine, entry, &view, instant, RESULT_SKIPPED,
                     "the host's zone or the defaults changed before this slot could start");
    else
        unsaved_pass_slot(engine, entry, &view.job, bound);
}

bool slots_refresh(struct engine *engine, struct entry *entry)
{
    struct sweep *sweep = &engine->sweep;
    struct view view;

    if (sweep->count == 0)
        return false;
    uint32_t position = registry_position(entry);
    if (position >= sweep->count || !sweep->moved_at[position].ms || entry->gone)
        return false;
    struct wall moved_at = sweep->moved_at[position];
    sweep->moved_at[position].ms = 0;
    if (moved_at.ms != SWEEP_UNMOVED)
        slots_rules_changed(engine, entry, moved_at, false);
    slots_revoke_claims(engine, entry);
    runs_job_edited(engine, entry);
    engine_view(engine, entry, &view);
    if (sweep->set_back_to.ms)
        follow_set_back(engine, entry, &view, sweep->set_back_to);
    slots_plan_view(engine, entry, &view);
    return true;
}
