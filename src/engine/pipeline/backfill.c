#include "engine/pipeline/backfill.h"

#include <inttypes.h>

#include "engine/pipeline/rerun.h"
#include "engine/queue/bulk.h"
#include "engine/quota.h"
#include "engine/runs.h"

/* A slice ends when its time is up, or after this many slots. */
#define SLICE_SLOTS 256

/* Slots that start no process make entries faster than a disk takes them. */
#define UNSAVED_ROWS_MAX 1000

enum progress {
    PROGRESS_NONE,  /* an event will wake it */
    PROGRESS_LATER, /* after a catch-up, or its job's return */
    PROGRESS_SOON,  /* after a commit, or a wait for its owner's share */
    PROGRESS_IN_GAP,
    PROGRESS_MADE,
};

/* How often a backfill looks whether it may go on. */
static const int64_t retry_ms[PROGRESS_MADE + 1] = {
    [PROGRESS_LATER] = 5 * SECOND_MS,
    [PROGRESS_SOON] = 100,
    [PROGRESS_IN_GAP] = BULK_POLL_MS,
};

bool backfill_measure(struct engine *engine, struct entry *entry, const char *reference,
                      struct saved_replay *wanted, struct error *err)
{
    struct step *step = graph_take(engine, entry->owner, entry_name(entry));
    const struct step_layout *layout = pairing_layout(engine, step);
    bool is_scheduled = layout->scheduled;
    struct own_view own;

    wanted->until = wall_earliest_set(wanted->until, engine_now(engine));
    wanted->reached = wall_add(wanted->from, -1);
    wanted->total = 0;
    if (is_scheduled && wanted->from.ms <= wanted->until.ms) {
        own_view_init(&own, engine, layout->source->entry);
        wanted->total = schedule_count(&own.view.schedule, wanted->reached, wanted->until);
        own_view_destroy(&own);
    }
    graph_release(engine, step);
    if (!is_scheduled)
        return error_set(err, "%s has no schedule, and so no slots; use: aectl run %s --slot TIME",
                         reference, reference);
    return wanted->total <= BACKFILL_MAX_SLOTS ||
           error_set(err, "the span has %" PRId64 " slots, which exceeds the maximum of %d",
                     wanted->total, BACKFILL_MAX_SLOTS);
}

/* After a change of schedule, the slot that was reached stands in for a new one that is a little
 * later. If it has merely been dropped, the next slot is a whole interval away, and still runs. */
static struct wall covered_until(struct engine *engine, struct step *step,
                                 const struct saved_replay *wanted)
{
    /* A dry run has no id. */
    if (!wanted->id || wanted->reached.ms < wanted->from.ms)
        return wanted->reached;
    struct pairing nearest = pairing_nearest(engine, step, wanted->reached);
    int64_t later_ms = nearest.slot.ms - wanted->reached.ms;
    bool has_moved = later_ms > 0 && nearest.until.ms != INT64_MAX &&
                     later_ms < (nearest.until.ms - nearest.slot.ms) / 2;
    return has_moved ? nearest.slot : wanted->reached;
}

bool backfill_next_slot(struct engine *engine, struct entry *entry, struct saved_replay *wanted,
                        bool *is_wanted)
{
    struct plan_key key = {.step = graph_take(engine, entry->owner, entry_name(entry))};
    struct wall after = covered_until(engine, key.step, wanted);
    bool found =
        pairing_next_slot(engine, key.step, after, &key.slot) && key.slot.ms <= wanted->until.ms;

    if (found) {
        enum result had = wanted->only_failed ? plan_result(engine, key).result : RESULT_NONE;
        *is_wanted = had == RESULT_OK ? rerun_find_stops(engine, key, wanted->id != 0, NULL)
                                      : had != RESULT_WAITING;
        *is_wanted = *is_wanted && pairing_has_slot(engine, key.step, key.slot);
        wanted->reached = key.slot;
    }
    graph_release(engine, key.step);
    return found;
}

int64_t backfill_count(const struct engine *engine, uint32_t owner)
{
    int64_t count = 0;

    BACKFILLS_EACH (replay, engine)
        count += replay->saved.owner == owner && backfill_is_busy(replay);
    return count;
}

/* An owner keeps no more backfills that are over than a user may have going. */
static void forget_old_backfills(struct engine *engine, const struct entry *entry)
{
    int64_t excess = 1 - share_rules[SHARE_BACKFILLS].most;

    BACKFILLS_EACH (replay, engine)
        excess += replay->saved.owner == entry->owner && !backfill_is_busy(replay);
    BACKFILLS_EACH (replay, engine) {
        if (replay->saved.owner == entry->owner && !backfill_is_busy(replay) &&
            (excess-- > 0 || replay->saved.job_id == entry->id))
            replays_drop(engine, replay);
    }
}

struct replay *backfill_begin(struct engine *engine, struct entry *entry,
                              const struct saved_replay *wanted)
{
    struct saved_replay saved = *wanted;

    if (entry->owner != OWNER_ADMIN &&
        backfill_count(engine, entry->owner) >= share_rules[SHARE_BACKFILLS].most)
        return NULL;
    forget_old_backfills(engine, entry);
    quota_spend_request(engine, entry->owner);
    saved.id = engine->marks.next_row_id++;
    saved.owner = entry->owner;
    saved.job_id = entry->id;
    saved.name = entry_name(entry);
    saved.env = "";
    saved.state = BACKFILL_GOING;
    saved.overrides_pause = entry_is_paused(entry);
    struct replay *replay = replays_add(engine, &saved);
    replays_wake(engine);
    return replay;
}

int64_t backfill_cancel(struct engine *engine, struct replay *replay, const char *reason)
{
    struct doomed_run {
        struct entry *entry;
        int64_t id;
    } *doomed = NULL;
    size_t count = 0;

    replays_call_off(engine, replay);
    LIST_EACH (run, &replay->runs, struct run, replay_link) {
        if (!run_is_stopping(run))
            *ARRAY_PUSH(doomed, count) = (struct doomed_run){run->entry, run->row.id};
    }
    /* The newest go first, so that none starts in the place of one that has gone. */
    for (size_t i = count; i-- > 0;)
        runs_kill(engine, doomed[i].entry, doomed[i].id, reason);
    free(doomed);
    return (int64_t)count;
}

/* NULL once the job has been removed. */
static struct entry *job_of(const struct engine *engine, const struct replay *replay)
{
    struct entry *entry = registry_find(&engine->jobs, replay->saved.owner, replay->saved.name);

    return entry && !entry->gone && entry->id == replay->saved.job_id ? entry : NULL;
}

static bool is_held_by_pause(const struct replay *replay, const struct entry *entry)
{
    return !replay->saved.overrides_pause && entry_is_paused(entry);
}

/* Half of each share is left for the owner's regular slots. */
static bool is_over_share(struct engine *engine, uint32_t owner)
{
    return owner != OWNER_ADMIN &&
           (quota_debt(engine, owner, SHARE_SLOTS) > share_rules[SHARE_SLOTS].most / 2 ||
            engine_usage(engine, owner)->run_bytes > share_rules[SHARE_RUN_BYTES].most / 2);
}

const char *backfill_obstacle(struct engine *engine, const struct replay *replay)
{
    const struct entry *entry = job_of(engine, replay);

    if (entry && replay->saved.state == BACKFILL_GOING && is_held_by_pause(replay, entry))
        return "the job is paused";
    LIST_EACH (run, &replay->runs, struct run, replay_link) {
        if (run->stage == STAGE_PAUSED)
            return "one of its steps is paused";
    }
    return NULL;
}

/* A job catches up only while it has no run, so a backfill has to make room for that. */
static bool meets_catch_up(const struct plan *plan)
{
    PLAN_EACH (node, plan) {
        const struct entry *entry = node->key.step->entry;
        if (entry->backlog && !entry_is_paused(entry))
            return true;
    }
    return false;
}

static bool begin_slot(struct engine *engine, struct replay *replay, struct entry *entry,
                       struct wall slot, int lane)
{
    struct plan_request request = {.trigger = TRIGGER_BACKFILL,
                                   .caller = replay->saved.caller,
                                   .replay = replay->saved.id,
                                   .lane = lane};
    struct plan plan;

    plan_init(&plan, engine, entry);
    plan.is_backfill = true;
    struct plan_key key = {plan.named, slot};
    if (replay->saved.only_failed && plan_result(engine, key).result == RESULT_OK)
        rerun_find_stops(engine, key, false, &plan);
    else
        plan_add(&plan, key);
    plan_add_descendants(&plan);
    plan_add_needs(&plan, &request);
    bool may_begin = !meets_catch_up(&plan);
    if (may_begin) {
        replay->saved.busy_lanes |= INT64_C(1) << lane;
        plan_start(&plan, &request);
    }
    plan_destroy(&plan);
    return may_begin;
}

/* Count the slots that have got through, and give a free lane, or -1. */
static int clear_lanes(struct engine *engine, struct replay *replay)
{
    struct saved_replay *saved = &replay->saved;
    int free_lane = -1;

    for (int lane = saved->parallel; lane-- > 0;) {
        int64_t bit = INT64_C(1) << lane;
        if (replay->lane_runs[lane] > 0)
            continue;
        free_lane = lane;
        if (!(saved->busy_lanes & bit))
            continue;
        ++*(saved->failing_lanes & bit ? &saved->failed : &saved->succeeded);
        saved->busy_lanes &= ~bit;
        saved->failing_lanes &= ~bit;
        replays_changed(engine, replay);
    }
    return free_lane;
}

static enum progress take_next_slot(struct engine *engine, struct replay *replay,
                                    struct entry *entry, int lane)
{
    struct saved_replay *saved = &replay->saved, ahead = *saved;
    bool is_wanted = false;

    if (!backfill_next_slot(engine, entry, &ahead, &is_wanted)) {
        if (saved->busy_lanes)
            return PROGRESS_NONE;
        saved->state = BACKFILL_DONE;
        saved->total = saved->succeeded + saved->failed + saved->passed_over;
    } else if (is_held_by_pause(replay, entry)) {
        return PROGRESS_NONE;
    } else if (!is_wanted) {
        saved->passed_over++;
    } else if (bulk_must_wait(engine->loop, plan_size(engine, entry), &replay->awaits_gap)) {
        return PROGRESS_IN_GAP;
    } else if (!begin_slot(engine, replay, entry, ahead.reached, lane)) {
        return PROGRESS_LATER;
    }
    /* Its runs count only as they go on, by when every lane would have been filled. */
    quota_spend_slot(engine, entry);
    saved->reached = ahead.reached;
    replays_changed(engine, replay);
    return PROGRESS_MADE;
}

/* A job's file may be absent for a moment, as during a deployment. */
static enum progress await_job(struct engine *engine, struct replay *replay)
{
    struct mono now = aeMonoNow(engine->loop);

    if (!replay->awaits_job.ms)
        replay->awaits_job = now;
    if (now.ms - replay->awaits_job.ms < LATE_LIMIT_MS)
        return PROGRESS_LATER;
    if (replay->runs.count == 0)
        replays_drop(engine, replay);
    return PROGRESS_NONE;
}

static enum progress advance(struct engine *engine, struct replay *replay)
{
    struct entry *entry = job_of(engine, replay);
    int lane = clear_lanes(engine, replay);

    if (!entry)
        return await_job(engine, replay);
    replay->awaits_job.ms = 0;
    if (replay->saved.state != BACKFILL_GOING)
        return PROGRESS_NONE;
    if (replay->saved.overrides_pause && !entry_is_paused(entry)) {
        replay->saved.overrides_pause = false;
        replays_changed(engine, replay);
    }
    if (lane < 0)
        return PROGRESS_NONE;
    if (engine->unsaved_rows.count > UNSAVED_ROWS_MAX || is_over_share(engine, entry->owner))
        return PROGRESS_SOON;
    return take_next_slot(engine, replay, entry, lane);
}

/* The backfill that ends a slice goes to the back, so that all get their turn. */
int64_t backfill_work(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct engine *engine = data;
    struct list *backfills = &engine->replays.backfills;
    enum progress most = PROGRESS_MADE;

    (void)id;
    engine->replays.timer = 0;
    for (int slots = 0; most == PROGRESS_MADE && engine->phase == ENGINE_ACTIVE;) {
        most = PROGRESS_NONE;
        BACKFILLS_EACH (replay, engine) {
            enum progress progress = advance(engine, replay);
            most = MAX(most, progress);
            if (progress == PROGRESS_MADE && (++slots == SLICE_SLOTS || aeSliceIsOver(loop))) {
                list_remove(backfills, &replay->link);
                list_append(backfills, &replay->link);
                replays_wake(engine);
                return AE_NOMORE;
            }
        }
    }
    if (most != PROGRESS_NONE && !engine->replays.timer)
        engine->replays.timer =
            aeCreateTimeEvent(loop, retry_ms[most], backfill_work, engine, NULL);
    return AE_NOMORE;
}
