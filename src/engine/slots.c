#include "engine/slots.h"

#include "engine/alerts.h"
#include "engine/jobs.h"
#include "engine/late.h"
#include "engine/ledger.h"
#include "engine/runs.h"

/* A slot is claimed ahead by a quarter of its interval, within these bounds. That takes the commit
 * and the fork out of its lateness, even for a thousand jobs at once. */
#define LEAD_MIN_MS INT64_C(100)
#define LEAD_MAX_MS SECOND_MS

/* A session for another user takes several times as long to get ready. */
#define LEAD_MAX_SESSION_MS (4 * SECOND_MS)

/* A claim may wait for the commit in flight, a checkpoint and its own commit. */
#define LEAD_SYNCS 6
#define LEAD_SLOW_MAX_MS (30 * SECOND_MS)

/* A claim that comes up later than this is checked against the rules for late slots. */
#define CLAIM_GRACE_MS SECOND_MS

/* Skipped slots of a paused job are counted no more often than this. */
#define PAUSED_TALLY_MS SECOND_MS

/* One user's jobs get the loop's attention once in this time, after a burst. */
#define USER_TURN_MS 5
#define USER_BURST_MS (256 * USER_TURN_MS)

static struct run *last_claim(const struct entry *entry)
{
    return entry->activity ? list_item(entry->activity->claims.last, offsetof(struct run, job_link))
                           : NULL;
}

bool slots_first_open(const struct entry *entry, const struct view *view, struct wall *slot)
{
    if (!view->job.enabled)
        return false;
    if (view->schedule.kind != SCHEDULE_ONCE)
        return schedule_next(&view->schedule, entry->cursor, slot);
    /* A flag, not the cursor: a change of zone moves the instant, and must not revive the job. */
    return !entry->done && schedule_next(&view->schedule, wall_add(view->schedule.at, -1), slot);
}

/* The first slot that is neither accounted for nor claimed, and when to claim it. */
static bool first_unclaimed(const struct entry *entry, const struct view *view, struct wall *slot,
                            struct wall *claim_at)
{
    const struct run *claim = last_claim(entry);
    struct wall previous = claim ? claim->row.slot : entry->cursor;

    if (claim ? !schedule_next(&view->schedule, previous, slot)
              : !slots_first_open(entry, view, slot))
        return false;
    int64_t most_ms =
        view->job.user || entry->owner != OWNER_ADMIN ? LEAD_MAX_SESSION_MS : LEAD_MAX_MS;
    int64_t interval_ms = slot->ms - previous.ms;
    /* A new job's cursor is no slot, and says nothing of its pace. */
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
                     ? slots_first_open(entry, view, start)
                     : view->job.enabled && schedule_next(&view->schedule, after, start);

    if (found)
        start->ms += view->jitter_ms;
    return found;
}

bool slots_applies(const struct view *view, struct wall now)
{
    const struct schedule *schedule = &view->schedule;

    return view->job.enabled && now.ms >= schedule->not_before.ms &&
           (!schedule->not_after.ms || now.ms <= schedule->not_after.ms);
}

void slots_move_cursor(struct entry *entry, const struct job *job, struct wall slot)
{
    entry->cursor = wall_latest(entry->cursor, slot);
    entry->done = job->at != NULL;
}

void slots_pass(struct engine *engine, struct entry *entry, const struct job *job, struct wall slot)
{
    slots_move_cursor(entry, job, slot);
    ledger_job(engine, entry);
}

char *slots_refusal(struct engine *engine, const struct entry *entry)
{
    const struct record *record = entry_record(entry);

    if (record->paused_at.ms && record->pause_reason)
        return mem_printf("the job was paused: %s", record->pause_reason);
    if (record->paused_at.ms)
        return mem_strdup("the job was paused");
    return engine->host->veto ? mem_strdup(engine->host->veto(engine->context, entry)) : NULL;
}

bool slots_has_run(struct engine *engine, const struct entry *entry, struct wall slot)
{
    /* One that waits may not be stored yet. */
    if (entry->activity) {
        LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
            if (run->row.slot.ms == slot.ms && trigger_is_scheduled(run->row.trigger))
                return true;
        }
    }
    return ledger_was_started(entry, slot) ||
           engine->host->was_started(engine->context, entry, slot);
}

bool slots_was_started(struct engine *engine, const struct entry *entry, struct wall slot)
{
    return slot.ms <= engine->marks.high_water.ms && slots_has_run(engine, entry, slot);
}

static struct wall earliest(struct wall a, struct wall b)
{
    return !a.ms || (b.ms && b.ms < a.ms) ? b : a;
}

/* When the job's slots next need looking at, or 0. */
static struct wall slot_wake(struct engine *engine, const struct entry *entry,
                             const struct view *view)
{
    struct wall slot, wake;

    if (entry->backlog && entry->activity->runs.count > 0) {
        /* The end of the run brings the next one; this only lets old slots expire meanwhile. */
        return slots_next_start(engine, entry, view, &wake)
                   ? wall_latest(wake, wall_add(engine_now(engine), SECOND_MS))
                   : (struct wall){0};
    }
    if (!first_unclaimed(entry, view, &slot, &wake))
        return (struct wall){0};
    if (entry_is_paused(entry))
        return wall_latest(wall_add(slot, view->jitter_ms),
                           wall_add(engine_now(engine), PAUSED_TALLY_MS));
    return wall_latest(wake, (struct wall){1});
}

static struct wall next_wake(struct engine *engine, struct entry *entry, const struct view *view)
{
    struct wall wake = alerts_watch(engine, entry, &view->job);

    wake = earliest(wake, entry_record(entry)->paused_until);
    return earliest(wake, slot_wake(engine, entry, view));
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
            runs_revoke_claims(engine, entry);
            return;
        }
        runs_admit(engine, run);
    }
}

static void end_timed_pause(struct engine *engine, struct entry *entry, const struct view *view,
                            struct wall now)
{
    struct wall until = entry_record(entry)->paused_until;

    if (until.ms && until.ms <= now.ms)
        jobs_end_pause(engine, entry, view, wall_add(until, -1));
}

static void attend(struct engine *engine, struct entry *entry, const struct view *view,
                   struct wall now)
{
    struct wall slot, claim_at;

    end_timed_pause(engine, entry, view, now);
    if (!first_unclaimed(entry, view, &slot, &claim_at))
        return;
    if (slot.ms + view->jitter_ms <= now.ms) {
        settle_claims(engine, entry, view, now);
        late_handle(engine, entry, view, now);
        return;
    }
    entry->backlog = false;
    if (claim_at.ms > now.ms || entry_is_paused(entry))
        return;
    if (!slots_was_started(engine, entry, slot))
        runs_claim(engine, entry, view, slot);
    else if (!last_claim(entry))
        slots_pass(engine, entry, &view->job, slot);
}

/* How long a user's job must wait for its share of the loop. */
static int64_t quota_wait(struct engine *engine, struct entry *entry, struct wall now)
{
    if (entry->owner == OWNER_ADMIN || entry->admitted) {
        entry->admitted = false;
        return 0;
    }
    struct owner_usage *usage = engine_usage(engine, entry->owner);
    int64_t ahead_ms = usage->busy_until.ms - now.ms;
    /* Further ahead than all its jobs could put it: the clock was set back. */
    if (ahead_ms < 0 || ahead_ms > USER_BURST_MS + (usage->jobs + 1) * USER_TURN_MS)
        ahead_ms = 0;
    usage->busy_until = wall_add(now, ahead_ms + USER_TURN_MS);
    entry->admitted = ahead_ms > USER_BURST_MS;
    return entry->admitted ? ahead_ms - USER_BURST_MS : 0;
}

static int64_t on_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct entry *entry = data;
    struct engine *engine = engine_of(entry);
    struct wall now = engine_now(engine), wake = {0};
    int64_t deadline = aeGetTimeEventDeadline(loop, id);
    int64_t wait_ms = quota_wait(engine, entry, now);
    struct view view;

    if (wait_ms > 0)
        return MAX(now.ms + wait_ms - deadline, 0);
    if (engine->phase == ENGINE_ACTIVE) {
        engine_view(engine, entry, &view);
        attend(engine, entry, &view, now);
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

void slots_plan_view(struct engine *engine, struct entry *entry, const struct view *view)
{
    if (engine->phase != ENGINE_ACTIVE || entry->gone)
        return;
    struct wall now = engine_now(engine);
    if (entry->cursor.ms - now.ms > STEP_LIMIT_MS) {
        engine->marks.high_water = wall_latest(engine->marks.high_water, entry->cursor);
        entry->cursor = wall_add(now, -view->jitter_ms);
        ledger_job(engine, entry);
    }
    struct wall wake = next_wake(engine, entry, view);
    entry->admitted = false;
    if (!wake.ms) {
        aeDeleteTimeEvent(engine->loop, entry->timer);
        entry->timer = 0;
    } else if (!entry->timer || aeRearmWallEvent(engine->loop, entry->timer, wake) == AE_ERR) {
        entry->timer = aeCreateWallEvent(engine->loop, wake, on_timer, entry, NULL);
    }
}

void slots_plan(struct engine *engine, struct entry *entry)
{
    struct view view;

    if (engine->phase != ENGINE_ACTIVE || entry->gone)
        return;
    engine_view(engine, entry, &view);
    slots_plan_view(engine, entry, &view);
}

void slots_follow_commits(struct engine *engine)
{
    int64_t needed_ms = LEAD_SYNCS * engine->commit_ms;
    int64_t ample_ms = MIN(needed_ms + needed_ms / 4, LEAD_SLOW_MAX_MS);
    bool grows = needed_ms > MAX(engine->commit_lead_ms, LEAD_MIN_MS);
    struct entry *entry;

    if (grows || ample_ms < engine->commit_lead_ms)
        engine->commit_lead_ms = ample_ms;
    for (uint32_t position = 0; grows && (entry = registry_next(&engine->jobs, &position));)
        slots_plan(engine, entry);
}

void slots_begin(struct engine *engine, struct entry *entry, bool booted)
{
    struct view view;

    engine_view(engine, entry, &view);
    /* A pause may have run out unrecorded, and slots have started since. */
    end_timed_pause(engine, entry, &view, engine->unrecorded_until);
    if (engine->unrecorded_until.ms && !view.job.at && !entry_is_paused(entry))
        late_account(engine, entry, &view, engine->unrecorded_until, RESULT_LOST,
                     "the database could not be written, so it may have run with no record");
    slots_plan_view(engine, entry, &view);
    if (!booted || view.schedule.kind != SCHEDULE_BOOT)
        return;
    struct wall now = engine_now(engine);
    if (slots_applies(&view, now))
        runs_begin(engine, entry, view.def, ledger_new_row(engine, entry, TRIGGER_BOOT, now));
}

void slots_claim_due(struct engine *engine, struct run *run)
{
    struct entry *entry = run->entry;
    struct wall now = engine_now(engine);
    struct view view;

    if (now.ms - run->row.due.ms <= CLAIM_GRACE_MS) {
        runs_admit(engine, run);
        return;
    }
    engine_view(engine, entry, &view);
    settle_claims(engine, entry, &view, now);
    slots_plan_view(engine, entry, &view);
}

/* Is its cursor behind on purpose, for slots that came under the old rules? */
static bool has_slots_in_hand(struct engine *engine, const struct entry *entry, struct wall instant)
{
    const struct run *claim =
        entry->activity ? LIST_FIRST_ITEM(&entry->activity->claims, struct run, job_link) : NULL;

    return entry->backlog || entry->admitted || (claim && claim->row.due.ms <= instant.ms) ||
           (entry->timer && aeGetTimeEventDeadline(engine->loop, entry->timer) <= instant.ms);
}

void slots_rules_changed(struct engine *engine, struct entry *entry, struct wall instant)
{
    struct wall slot;
    struct view view;

    if (has_slots_in_hand(engine, entry, instant))
        return;
    engine_view(engine, entry, &view);
    struct wall bound = wall_add(instant, -view.jitter_ms);
    if (view.job.at || !slots_first_open(entry, &view, &slot) || slot.ms > bound.ms)
        return;
    /* A paused job's slots are counted in arrears, and a backlog is not stored as such. */
    if (entry_is_paused(entry))
        late_handle(engine, entry, &view, instant);
    else if (engine->phase == ENGINE_LOADING && view.job.catchup == CATCHUP_ALL)
        late_account(engine, entry, &view, instant, RESULT_SKIPPED,
                     "the host's zone or the defaults changed before this slot could start");
    else
        slots_pass(engine, entry, &view.job, bound);
}
