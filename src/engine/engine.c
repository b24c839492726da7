/* A change of the defaults or the zones, or a step back of the clock, concerns every job. With many
 * jobs, visiting them all at once would hold up the loop, so a sweep visits them in slices. Each
 * job is first marked with the instant of the change. Whatever touches a marked job before the
 * sweep gets there calls slots_refresh(), and so no slot is handled under the old rules.
 *
 * If slots have moved, a commit made in mid-sweep holds some cursors of the old rules and some of
 * the new. Its marks say so, and the next daemon skips the slots that it cannot be sure of.
 *
 * A window takes effect at once, since every start asks entry_is_paused(). Its changes need a sweep
 * with no marks: to call off claims as it opens, and to release what it held back as it ends. */
#include "engine/engine.h"

#include "base/hash.h"
#include "engine/ahead.h"
#include "engine/pipeline/backfill.h"
#include "engine/pipeline/ends.h"
#include "engine/pipeline/flow.h"
#include "engine/pipeline/former.h"
#include "engine/presence.h"
#include "engine/quota.h"
#include "engine/runs.h"
#include "engine/slots.h"
#include "engine/unsaved.h"

/* Of max_runs, users' jobs together get all but this part. */
#define ADMIN_RESERVE_DIVISOR 4

/* A slice ends when its time is up, or after this many jobs. */
#define SWEEP_SLICE_JOBS 2048
#define SWEEP_JOBS_PER_LOOK 16

/* The value of `marks.rules` while a sweep moves slots. */
#define RULES_IN_MID_SWEEP INT64_MIN

static aeTimeProc on_dormant_timer;

void engine_init(struct engine *engine, aeEventLoop *loop, struct zones *zones, uint64_t seed,
                 const struct engine_host *host, void *context)
{
    *engine = (struct engine){
        .loop = loop,
        .zones = zones,
        .host = host,
        .context = context,
        .seed = seed,
        .defaults = mem_strdup(""),
        .marks = {.next_row_id = 1, .next_job_id = 1},
        .pipelines = {.edition = 1, .work = flow_work},
        .replays = {.work = backfill_work},
        .dormant = {.work = on_dormant_timer},
        .last_commit_ms = INT64_MAX,
    };
}

static void discard_job(struct engine *engine, struct entry *entry)
{
    aeDeleteTimeEvent(engine->loop, entry->timer);
    if (!entry->activity)
        return;
    LIST_EACH (run, &entry->activity->claims, struct run, job_link)
        run_free(engine, run);
    LIST_EACH (run, &entry->activity->runs, struct run, job_link)
        run_free(engine, run);
    former_drop(engine, entry);
    if (!entry->gone)
        presence_leave(engine, entry);
}

void engine_destroy(struct engine *engine)
{
    struct entry *entry;

    for (uint32_t position = 0; (entry = registry_next_any(&engine->jobs, &position));)
        discard_job(engine, entry);
    replays_destroy(engine);
    while (engine->pipelines.ends.first)
        ends_drop_first(engine);
    aeDeleteTimeEvent(engine->loop, engine->pipelines.timer);
    aeDeleteTimeEvent(engine->loop, engine->dormant.timer);
    aeDeleteTimeEvent(engine->loop, engine->sweep.timer);
    free(engine->sweep.moved_at);
    free(engine->sweep.queued);
    aeDeleteTimeEvent(engine->loop, engine->window_timer);
    windows_destroy(&engine->windows);
    unsaved_destroy(engine);
    gates_destroy(engine);
    registry_destroy(&engine->jobs);
    buf_destroy(&engine->merged);
    free(engine->defaults);
}

static int64_t rules_hash(struct engine *engine)
{
    struct error err;
    uint64_t hash =
        hash_number(engine->seed ^ engine->cluster_seed, def_hash(engine->defaults, FIELD_TIMING));

    return (int64_t)hash_text(hash, zone_name(zones_get(engine->zones, NULL, &err)));
}

/* New defaults may have taken a job out of a window that holds one of its runs. */
static bool meets_any_window(const struct engine *engine, const struct entry *entry)
{
    bool has_runs = entry->activity && entry->activity->runs.count;

    WINDOWS_EACH (window, &engine->windows) {
        if ((has_runs && window_has_labels(window)) || entry_is_in_window(entry, window))
            return true;
    }
    return false;
}

/* The jobs of a queue must reach their lock in the order of the queue, which is not that of their
 * positions. They are therefore put aside until the sweep has seen them all. */
static void follow_pause_in_order(struct engine *engine, struct entry *entry)
{
    struct sweep *sweep = &engine->sweep;
    const char *def = engine_def(engine, entry), *priority = def_get(def, FIELD_PRIORITY);

    if (!def_get(def, FIELD_QUEUE) || !def_get(def, FIELD_LOCK)) {
        slots_follow_pause(engine, entry);
        return;
    }
    *ARRAY_PUSH(sweep->queued, sweep->queued_count) = (struct queued_job){
        sweep->position, entry->id,
        priority && *priority ? (int)field_number(FIELD_PRIORITY, priority) : 0};
}

/* The job that goes first comes last. */
static int compare_queued(const void *left, const void *right)
{
    const struct queued_job *a = left, *b = right;

    return a->priority != b->priority ? a->priority - b->priority
                                      : (a->id < b->id) - (a->id > b->id);
}

static void sweep_one_queued(struct engine *engine)
{
    const struct queued_job *job = &engine->sweep.queued[--engine->sweep.queued_count];
    struct entry *entry = registry_at(&engine->jobs, job->position);

    if (entry && entry->id == job->id)
        slots_follow_pause(engine, entry);
}

static void sweep_one(struct engine *engine)
{
    struct sweep *sweep = &engine->sweep;
    struct entry *entry = registry_at(&engine->jobs, sweep->position);

    if (entry && !entry->gone && !slots_refresh(engine, entry))
        slots_review(engine, entry);
    if (entry && sweep->follows_windows && meets_any_window(engine, entry))
        follow_pause_in_order(engine, entry);
    sweep->position = sweep->position + 1 < sweep->end ? sweep->position + 1 : 0;
    if (--sweep->left == 0 && sweep->queued_count > 1)
        qsort(sweep->queued, sweep->queued_count, sizeof(*sweep->queued), compare_queued);
}

static int64_t on_sweep(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct engine *engine = data;
    struct sweep *sweep = &engine->sweep;

    (void)id;
    for (int jobs = 1; sweep->left + sweep->queued_count > 0 && jobs <= SWEEP_SLICE_JOBS; jobs++) {
        if (sweep->left > 0)
            sweep_one(engine);
        else
            sweep_one_queued(engine);
        if (jobs % SWEEP_JOBS_PER_LOOK == 0 && aeSliceIsOver(loop))
            break;
    }
    runs_settle(engine);
    if (sweep->left + sweep->queued_count > 0)
        return 0;
    if (engine->phase == ENGINE_ACTIVE)
        windows_drop_ended(&engine->windows);
    free(sweep->moved_at);
    free(sweep->queued);
    *sweep = (struct sweep){0};
    if (engine->marks.rules == RULES_IN_MID_SWEEP)
        engine->marks.rules = rules_hash(engine);
    return AE_NOMORE;
}

/* A sweep that is under way goes on from where it is, for a whole round more. */
static void sweep_begin(struct engine *engine)
{
    struct sweep *sweep = &engine->sweep;

    sweep->left = sweep->end = engine->jobs.end;
    if (!sweep->timer)
        sweep->timer = aeCreateTimeEvent(engine->loop, 0, on_sweep, engine, NULL);
}

/* Have every job planned again. A job that is still marked from an earlier change keeps that
 * instant, as if it had gone straight to the newest rules then. */
static void sweep_all(struct engine *engine, bool slots_moved)
{
    struct sweep *sweep = &engine->sweep;
    int64_t mark = slots_moved ? engine_now(engine).ms : SWEEP_UNMOVED;

    sweep->moved_at = mem_resize(sweep->moved_at, engine->jobs.end, sizeof(*sweep->moved_at));
    for (uint32_t i = 0; i < engine->jobs.end; i++) {
        bool marked = i < sweep->count && sweep->moved_at[i].ms;
        sweep->moved_at[i].ms = marked ? MIN(sweep->moved_at[i].ms, mark) : mark;
    }
    sweep->count = engine->jobs.end;
    WINDOWS_EACH (window, &engine->windows)
        sweep->follows_windows |= window_has_labels(window);
    if (slots_moved)
        engine->marks.rules = RULES_IN_MID_SWEEP;
    sweep_begin(engine);
}

void engine_lead_grew(struct engine *engine)
{
    if (engine->phase == ENGINE_ACTIVE)
        sweep_begin(engine);
}

/* The jobs that stay dormant set this timer again as the sweep passes them. */
static int64_t on_dormant_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct engine *engine = data;

    (void)loop, (void)id;
    engine->dormant.timer = 0;
    sweep_begin(engine);
    return AE_NOMORE;
}

static void set_window_state(struct engine *engine, struct window *window, enum window_state state)
{
    if (state == WINDOW_OPEN)
        window->opened_tick = engine->marks.next_row_id++;
    window->state = state;
    engine->windows.unsaved = true;
    if (engine->host->window_changed)
        engine->host->window_changed(engine->context, window);
}

static int64_t on_window_timer(aeEventLoop *loop, aeTimeEventId id, void *data);

/* Bring the windows' states up to date, and have a sweep tell their jobs. */
static void follow_windows(struct engine *engine)
{
    if (engine->phase != ENGINE_ACTIVE || engine->windows.count == 0)
        return;
    WINDOWS_EACH (window, &engine->windows) {
        enum window_state state = window_state_at(window, engine_now(engine));
        if (state != window->state)
            set_window_state(engine, window, state);
    }
    struct wall edge = windows_next_edge(&engine->windows);
    aeDeleteTimeEvent(engine->loop, engine->window_timer);
    engine->window_timer =
        edge.ms ? aeCreateWallEvent(engine->loop, edge, on_window_timer, engine, NULL) : 0;
    engine->sweep.follows_windows = true;
    sweep_begin(engine);
}

static int64_t on_window_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct engine *engine = data;

    (void)loop, (void)id;
    engine->window_timer = 0;
    follow_windows(engine);
    return AE_NOMORE;
}

/* Would `added` only repeat a window that there is, as when a script runs twice? */
static bool repeats_window(const struct window *added, const struct window *window)
{
    return window->state == added->state && window->pause.set_by == added->pause.set_by &&
           window_has_selector(window, &added->selector) &&
           window->pause.until.ms == added->pause.until.ms &&
           (window->state == WINDOW_OPEN || window->pause.from.ms == added->pause.from.ms);
}

bool engine_add_window(struct engine *engine, const struct window *window)
{
    struct window added = *window;
    int64_t count = 0;

    added.state = window_state_at(window, engine_now(engine));
    WINDOWS_EACH (other, &engine->windows) {
        count += other->pause.set_by == added.pause.set_by;
        if (repeats_window(&added, other)) {
            /* With a new tick, the window again covers the jobs that were resumed out of it. */
            set_window_state(engine, other, other->state);
            follow_windows(engine);
            return true;
        }
    }
    if (count >= share_rules[SHARE_WINDOWS].most)
        return false;
    set_window_state(engine, &added, added.state);
    windows_insert(&engine->windows, &added);
    follow_windows(engine);
    return true;
}

bool engine_set_capacity(struct engine *engine, const struct capacity *capacity)
{
    if (!capacities_set(&engine->capacities, capacity))
        return false;
    gates_resize(engine);
    runs_settle(engine);
    return true;
}

void engine_end_window(struct engine *engine, struct window *window)
{
    window->pause.until = engine_now(engine);
    set_window_state(engine, window, WINDOW_ENDED);
    follow_windows(engine);
}

void engine_configure(struct engine *engine, const char *defaults, struct engine_limits limits)
{
    uint64_t cluster_seed = limits.cluster ? hash_text(0, limits.cluster) : 0;
    bool differ = !def_equal(defaults, engine->defaults) || cluster_seed != engine->cluster_seed;
    bool moves_slots = cluster_seed != engine->cluster_seed ||
                       def_hash(defaults, FIELD_TIMING) != def_hash(engine->defaults, FIELD_TIMING);

    free(engine->defaults);
    engine->defaults = mem_copy(defaults, def_size(defaults));
    engine->cluster_seed = cluster_seed;
    engine->limits = limits;
    engine->all_runs.capacity = limits.max_runs;
    engine->user_runs.capacity =
        MAX(limits.max_runs - MAX(limits.max_runs / ADMIN_RESERVE_DIVISOR, 1), 1);
    gates_resize(engine);
    engine->edition += differ;
    if (differ)
        graph_changed(engine);
    if (differ && engine->phase == ENGINE_ACTIVE)
        sweep_all(engine, moves_slots);
    runs_settle(engine);
}

static void note_set_back(struct engine *engine, struct wall from)
{
    engine->marks.high_water = wall_latest(engine->marks.high_water, from);
    engine->marks.era++;
}

void engine_start(struct engine *engine, bool booted)
{
    struct wall now = engine_now(engine);
    struct entry *entry;

    if (engine->marks.alive_at.ms - now.ms > STEP_LIMIT_MS)
        note_set_back(engine, engine->marks.alive_at);
    if (engine->marks.alive_at.ms && engine->marks.rules != rules_hash(engine)) {
        for (uint32_t position = 0; (entry = registry_next(&engine->jobs, &position));)
            slots_rules_changed(engine, entry, engine->marks.alive_at,
                                engine->marks.rules == RULES_IN_MID_SWEEP);
    }
    engine->marks.rules = rules_hash(engine);
    engine->phase = ENGINE_ACTIVE;
    if (booted)
        engine->booted_at = aeMonoNow(engine->loop);
    follow_windows(engine);
    for (uint32_t position = 0; (entry = registry_next(&engine->jobs, &position));)
        slots_begin(engine, entry, booted);
    if (engine->pipelines.steps)
        graph_wake(engine);
    replays_wake(engine);
    gates_rank_ready(engine);
    runs_settle(engine);
}

void engine_stop(struct engine *engine)
{
    struct entry *entry;

    engine->phase = ENGINE_STOPPING;
    for (uint32_t position = 0; (entry = registry_next(&engine->jobs, &position));) {
        if (!entry->activity)
            continue;
        ahead_revoke(engine, entry);
        if (entry->activity->claims.count == 0)
            continue;
        slots_refresh(engine, entry);
        slots_revoke_claims(engine, entry);
    }
}

void engine_clock_jumped(struct engine *engine, aeClockJump jump)
{
    struct wall now = engine_now(engine);
    int64_t forward_ms = jump.stepMs + jump.suspendMs;

    if (forward_ms > 0) {
        /* A small step often follows a resume, and must not replace the suspend as the gap. */
        if (engine->gap.until.ms < now.ms - forward_ms - SECOND_MS || forward_ms > LATE_LIMIT_MS)
            engine->gap = (struct gap){jump.suspendMs > 0 ? GAP_SUSPENDED : GAP_STEPPED,
                                       wall_add(now, -forward_ms), now};
        engine->gap.until = now;
        engine->sweep.set_back_to.ms = 0;
        return;
    }
    engine->gap.kind = GAP_NONE;
    if (-forward_ms > STEP_LIMIT_MS)
        note_set_back(engine, wall_add(now, -forward_ms));
    /* Timers are absolute, so after a small step they are right as they stand. */
    if (-forward_ms > LATE_LIMIT_MS && engine->phase == ENGINE_ACTIVE) {
        engine->sweep.set_back_to = now;
        sweep_all(engine, false);
    }
}

void engine_zones_changed(struct engine *engine)
{
    graph_changed(engine);
    /* In any other phase, the next engine_start() notices a new zone. */
    if (engine->phase == ENGINE_ACTIVE)
        sweep_all(engine, true);
}
