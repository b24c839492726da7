#include "daemon/persist/housekeeping.h"

#include "base/log.h"
#include "daemon/persist/commit.h"
#include "daemon/server/server.h"
#include "engine/ledger.h"
#include "store/retention.h"

#define NEVER INT64_MAX
#define SWEEP_PAUSE_MS 1
#define SWEEP_YIELD_MS 8

/* A job's rows lie far apart, so each costs the commit a page or two. */
#define SWEEP_MAX_CHANGES 32

/* But to keep up, a slice matches the changes that others have made since the last, up to this. */
#define SWEEP_MAX_OWED 1024
#define SWEEP_STEP_WORTH 4 /* if it only looks */
#define SWEEP_RETRY_MS (10 * SECOND_MS)
#define TRIM_PAUSE_MS (10 * SECOND_MS)

/* A sweep is due when this part of the size limit has been written, or of the age limit has passed.
 */
#define SIZE_DIVISOR 20
#define AGE_DIVISOR 20

/* A clock that has leapt this far may be wrong, and must not take the history with it. It is
 * believed after a day. */
#define SUSPECT_LEAP_MS (30 * DAY_MS)

struct housekeeping {
    aeTimeEventId timer;
    struct retention *sweep; /* under way */
    struct mono yielding_since;
    int64_t changes;     /* the store's, after the last slice */
    struct store *swept; /* whose it is */
    struct mono sweep_due, spared_until;
    struct mono last_growth, last_trim;
    int64_t grown_bytes; /* since the last sweep began */
};

void housekeeping_init(struct daemon *daemon)
{
    daemon->housekeeping = mem_zalloc(sizeof(*daemon->housekeeping));
    daemon->housekeeping->sweep_due.ms = NEVER;
}

void housekeeping_destroy(struct daemon *daemon)
{
    retention_free(daemon->housekeeping->sweep);
    free(daemon->housekeeping);
}

static void sweep_within(struct daemon *daemon, int64_t ms)
{
    struct mono *due = &daemon->housekeeping->sweep_due;
    int64_t now_ms = aeMonoNow(daemon->loop).ms;

    due->ms = MAX(MIN(due->ms, now_ms + ms), daemon->housekeeping->spared_until.ms);
    housekeeping_within(daemon, due->ms - now_ms);
}

static struct wall horizon(struct daemon *daemon)
{
    const struct gap *gap = &daemon->engine.gap;
    struct wall now = aeWallNow(daemon->loop);
    bool suspect = gap->kind != GAP_NONE && gap->until.ms - gap->from.ms > SUSPECT_LEAP_MS &&
                   now.ms - gap->until.ms < DAY_MS;

    return wall_add(suspect ? gap->from : now, -daemon->settings.history.keep_ms);
}

/* The heap would otherwise stay as large as the longest backlog of runs ever made it. */
static void give_memory_back(struct daemon *daemon)
{
    struct mono now = aeMonoNow(daemon->loop);

    if (now.ms - daemon->housekeeping->last_trim.ms < TRIM_PAUSE_MS)
        return;
    daemon->housekeeping->last_trim = now;
    mem_trim();
}

static void end_sweep(struct daemon *daemon, bool complete)
{
    struct housekeeping *housekeeping = daemon->housekeeping;
    int64_t keep_ms = daemon->settings.history.keep_ms;
    int64_t idle_ms = aeMonoNow(daemon->loop).ms - housekeeping->last_growth.ms;

    if (complete)
        retention_finish(housekeeping->sweep, daemon->store);
    retention_free(housekeeping->sweep);
    housekeeping->sweep = NULL;
    give_memory_back(daemon);
    /* A daemon that has gone idle looks once more, when its newest row is old. */
    if (!complete || idle_ms < keep_ms + SECOND_MS)
        sweep_within(daemon, complete ? keep_ms + SECOND_MS - idle_ms : SWEEP_RETRY_MS);
}

/* False when the sweep is complete. */
static bool take_steps(struct daemon *daemon)
{
    struct housekeeping *housekeeping = daemon->housekeeping;
    int64_t before = store_changes(daemon->store);
    int64_t owed = MIN(before - housekeeping->changes, SWEEP_MAX_OWED);

    for (int64_t steps = 1; retention_step(housekeeping->sweep, daemon->store); steps++) {
        housekeeping->changes = store_changes(daemon->store);
        int64_t made = housekeeping->changes - before;
        bool has_kept_up = made >= owed || steps * SWEEP_STEP_WORTH >= owed;

        if (has_kept_up && (made >= SWEEP_MAX_CHANGES || aeSliceIsOver(daemon->loop)))
            return true;
    }
    return false;
}

static void sweep_slice(struct daemon *daemon)
{
    struct housekeeping *housekeeping = daemon->housekeeping;
    struct error err;

    if (commit_should_yield(daemon, 0, &housekeeping->yielding_since, SWEEP_YIELD_MS))
        return;
    /* What is in the store must be the whole truth about the jobs that it forgets. */
    commit_flush(daemon);
    if (housekeeping->swept != daemon->store || !ledger_is_empty(&daemon->engine)) {
        if (commit_failure(daemon) || housekeeping->swept != daemon->store)
            end_sweep(daemon, false);
        return;
    }
    bool more = take_steps(daemon);
    if (!store_commit(daemon->store, &err)) {
        log_warning("cannot prune the history: %s", err.text);
        end_sweep(daemon, false);
    } else if (!more) {
        end_sweep(daemon, true);
    }
}

static int64_t on_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct daemon *daemon = data;
    struct housekeeping *housekeeping = daemon->housekeeping;
    int64_t wait_ms = server_close_idle(daemon);

    (void)id;
    housekeeping->timer = 0;
    if (!housekeeping->sweep && housekeeping->sweep_due.ms <= aeMonoNow(loop).ms) {
        housekeeping->sweep = retention_new(horizon(daemon), daemon->settings.history.max_size);
        housekeeping->swept = daemon->store;
        housekeeping->sweep_due.ms = NEVER;
        housekeeping->grown_bytes = 0;
        housekeeping->changes = store_changes(daemon->store);
    }
    if (housekeeping->sweep)
        sweep_slice(daemon);
    if (housekeeping->sweep)
        wait_ms = SWEEP_PAUSE_MS;
    else if (housekeeping->sweep_due.ms != NEVER)
        wait_ms = MIN(wait_ms, housekeeping->sweep_due.ms - aeMonoNow(loop).ms);
    if (wait_ms != NEVER)
        housekeeping_within(daemon, wait_ms);
    return AE_NOMORE;
}

void housekeeping_within(struct daemon *daemon, int64_t ms)
{
    struct housekeeping *housekeeping = daemon->housekeeping;
    aeEventLoop *loop = daemon->loop;

    if (daemon->options.inspect)
        return;
    if (!housekeeping->timer)
        housekeeping->timer = aeCreateTimeEvent(loop, MAX(ms, 0), on_timer, daemon, NULL);
    else if (aeGetTimeEventDeadline(loop, housekeeping->timer) > aeMonoNow(loop).ms + ms + 1)
        aeRearmTimeEvent(loop, housekeeping->timer, MAX(ms, 0));
}

void housekeeping_history_grew(struct daemon *daemon, int64_t bytes)
{
    struct housekeeping *housekeeping = daemon->housekeeping;
    const struct settings *settings = &daemon->settings;

    if (bytes == 0)
        return;
    housekeeping->last_growth = aeMonoNow(daemon->loop);
    housekeeping->grown_bytes += bytes;
    sweep_within(daemon, housekeeping->grown_bytes > settings->history.max_size / SIZE_DIVISOR
                             ? 0
                             : MAX(settings->history.keep_ms / AGE_DIVISOR, SECOND_MS));
}

void housekeeping_settings_changed(struct daemon *daemon)
{
    struct housekeeping *housekeeping = daemon->housekeeping;

    /* A sweep that is under way may have limits that were just found to be a mistake. */
    retention_free(housekeeping->sweep);
    housekeeping->sweep = NULL;
    housekeeping->last_growth = aeMonoNow(daemon->loop);
    housekeeping->spared_until.ms = 0;
    sweep_within(daemon, 0);
}

void housekeeping_spare_history(struct daemon *daemon)
{
    daemon->housekeeping->spared_until.ms = aeMonoNow(daemon->loop).ms + HOUR_MS;
    sweep_within(daemon, HOUR_MS);
}
