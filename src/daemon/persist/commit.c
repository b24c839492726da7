#include "daemon/persist/commit.h"

#include <inttypes.h>

#include "base/log.h"
#include "daemon/commands/changes.h"
#include "daemon/common/events.h"
#include "daemon/exec/launcher.h"
#include "daemon/exec/runner.h"
#include "daemon/notify/delivery.h"
#include "daemon/observe/textfile.h"
#include "daemon/persist/housekeeping.h"
#include "daemon/persist/restore.h"
#include "daemon/persist/stamp.h"
#include "daemon/server/server.h"
#include "store/history.h"
#include "sys/clock.h"

#define GATHER_MS 20
#define GATHER_MAX_CHANGES 500

/* A commit with its checkpoint takes a few milliseconds. Claims are made at least 100 ms ahead, and
 * have to be durable by then; behind a burst of slots it takes this many changes to force one. */
#define YIELD_AHEAD_MS 4
#define YIELD_MAX_MS 20
#define YIELD_MAX_CHANGES 4000
#define RETRY_MS SECOND_MS
#define RETRY_MAX_MS (10 * SECOND_MS)

/* A failing commit may take this part of the loop's time. */
#define RETRY_SHARE 100

struct commit {
    aeTimeEventId timer;
    bool due;      /* something waits for it */
    bool gathered; /* nothing does, but it is time */
    struct mono yielding_since;
    bool failing;
    struct error failure;
    struct mono next_try;
};

void commit_init(struct daemon *daemon)
{
    daemon->commit = mem_zalloc(sizeof(*daemon->commit));
}

void commit_destroy(struct daemon *daemon)
{
    free(daemon->commit);
}

const char *commit_failure(const struct daemon *daemon)
{
    return daemon->commit->failing ? daemon->commit->failure.text : NULL;
}

void commit_hurry(struct daemon *daemon)
{
    daemon->commit->due = true;
}

static bool has_work(const struct daemon *daemon)
{
    return !ledger_is_empty(&daemon->engine) || store_deferred_bytes(daemon->store) > 0 ||
           daemon->commit->failing;
}

static bool write_all(struct daemon *daemon, struct error *err)
{
    struct engine *engine = &daemon->engine;
    struct daemon_state state = daemon->state;
    int64_t bytes = 0;

    /* After a failed read, a job may have been taken for new that is not. */
    if (!store_check(daemon->store, err))
        return false;
    for (size_t i = 0; i < engine->unsaved_job_count; i++)
        state_save_job(daemon->store, engine->unsaved_jobs[i]);
    LIST_EACH (change, &engine->unsaved_rows, struct change, link) {
        history_apply(daemon->store, change);
        bytes += result_is_open(change->row.result) ? 0 : history_row_bytes(&change->row);
    }
    engine->marks.alive_at = engine_now(engine);
    state.marks = engine->marks;
    state.commits++;
    if (launcher_jobs_in_memory(daemon) == 0)
        state.marker = marker_note(daemon)->unrecorded;
    state_save(daemon->store, &state);
    if (!store_commit(daemon->store, err))
        return false;
    daemon->state = state;
    housekeeping_history_grew(daemon, bytes);
    return true;
}

/* Damage that this very commit comes across is dealt with at once. */
static bool save(struct daemon *daemon, struct error *err)
{
    if (!store_is_damaged(daemon->store) && write_all(daemon, err))
        return true;
    return store_is_damaged(daemon->store) && restore_replace_store(daemon, err) &&
           write_all(daemon, err);
}

static void succeed(struct daemon *daemon)
{
    struct engine *engine = &daemon->engine;
    struct commit *commit = daemon->commit;

    marker_committed(daemon);
    ledger_saved(engine);
    runner_saved(daemon);
    changes_saved(daemon);
    if (commit->failing) {
        commit->failing = false;
        feed_daemon(daemon, "store",
                    "the database can be written again, after \"%s\"; %" PRId64
                    " rows could not be held meanwhile",
                    commit->failure.text, engine->dropped_rows);
        engine->dropped_rows = 0;
    }
}

/* Recurring jobs go on, since one of them may free the disk. */
static void carry_on(struct daemon *daemon)
{
    changes_undo(daemon);
    server_commit_ended(daemon, daemon->commit->failure.text);
    ledger_not_saved(&daemon->engine,
                     ledger_wants_mark(&daemon->engine) && marker_cover_now(daemon));
}

void commit_force(struct daemon *daemon)
{
    struct commit *commit = daemon->commit;
    struct mono began = clock_mono();
    struct error err;

    if (daemon->options.inspect)
        return;
    commit->due = commit->gathered = false;
    commit->yielding_since.ms = 0;
    aeDeleteTimeEvent(daemon->loop, commit->timer);
    commit->timer = 0;
    if (save(daemon, &err)) {
        server_commit_ended(daemon, NULL);
        succeed(daemon);
    } else {
        if (!commit->failing)
            log_error("cannot write the database: %s", err.text);
        struct mono now = clock_mono();
        commit->failing = true;
        commit->failure = err;
        commit->next_try.ms =
            now.ms + MIN(MAX((now.ms - began.ms) * RETRY_SHARE, RETRY_MS), RETRY_MAX_MS);
        carry_on(daemon);
    }
    delivery_commit_ended(daemon);
    textfile_outdated(daemon);
}

static int64_t until_next_try(const struct daemon *daemon)
{
    return daemon->commit->failing ? daemon->commit->next_try.ms - aeMonoNow(daemon->loop).ms : 0;
}

void commit_flush(struct daemon *daemon)
{
    if (has_work(daemon) && until_next_try(daemon) <= 0)
        commit_force(daemon);
}

static int64_t on_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct commit *commit = data;

    (void)loop, (void)id;
    commit->timer = 0;
    commit->gathered = true;
    return AE_NOMORE;
}

bool commit_should_yield(struct daemon *daemon, int64_t work_ms, struct mono *since,
                         int64_t patience_ms)
{
    struct mono now = aeMonoNow(daemon->loop);

    if (!since->ms)
        *since = now;
    if (now.ms - since->ms < patience_ms &&
        aeWallEventIsNear(daemon->loop, work_ms + YIELD_AHEAD_MS))
        return true;
    since->ms = 0;
    return false;
}

static size_t count_changes(const struct engine *engine)
{
    return engine->unsaved_rows.count + engine->unsaved_job_count;
}

bool commit_is_backed_up(const struct daemon *daemon)
{
    return !daemon->commit->failing && count_changes(&daemon->engine) >= GATHER_MAX_CHANGES;
}

static bool is_time(struct daemon *daemon)
{
    struct commit *commit = daemon->commit;
    const struct engine *engine = &daemon->engine;
    size_t changes = count_changes(engine);

    if (commit->due || ledger_is_urgent(engine) || store_is_damaged(daemon->store) ||
        changes >= YIELD_MAX_CHANGES)
        return true;
    return (commit->gathered || changes >= GATHER_MAX_CHANGES) &&
           !commit_should_yield(daemon, 0, &commit->yielding_since, YIELD_MAX_MS);
}

void commit_work(struct daemon *daemon)
{
    struct commit *commit = daemon->commit;
    int64_t wait_ms = until_next_try(daemon);

    if (wait_ms > 0) {
        carry_on(daemon);
        delivery_commit_ended(daemon);
    } else if (is_time(daemon)) {
        commit_force(daemon);
    }
    if (!commit->timer && (has_work(daemon) || commit->due))
        commit->timer = aeCreateTimeEvent(daemon->loop, MAX(until_next_try(daemon), GATHER_MS),
                                          on_timer, commit, NULL);
    store_release(daemon->store);
}
