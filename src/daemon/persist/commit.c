#include "daemon/persist/commit.h"

#include <inttypes.h>

#include "base/log.h"
#include "engine/pipeline/ends.h"
#include "store/history.h"

/* With this many changes a commit does not wait for more, and with this many it is full. */
#define ENOUGH_CHANGES 500
#define FULL_CHANGES 2000

/* A commit that is made in this process is applied in parts of this size. */
#define DIRECT_PART_BYTES (64 * KIB)

/* A failing commit is tried again after a second, or longer the more it holds, since each try takes
 * some of the loop's time. */
#define RETRY_MIN_MS SECOND_MS
#define RETRY_MAX_MS (10 * SECOND_MS)
#define RETRY_BYTES_PER_MS (2 * KIB)

#define STALLED_MS (15 * SECOND_MS)

/* How long a change may wait for company. */
static const int64_t gather_ms[] = {
    [LEDGER_EVENTUALLY] = 5 * SECOND_MS,
    [LEDGER_SOON] = 20,
    [LEDGER_NOW] = 0,
};

/* The commit in flight. */
struct flight {
    int64_t number; /* 0 if there is none */
    struct daemon_state state;
    struct batch deferred; /* kept, in case they have to go again */
};

struct commit {
    struct commit_parts parts;
    struct engine *engine;
    int64_t next, over;    /* the numbers of the next commit, and of the last that has ended */
    enum ledger_need need; /* the most that has been asked of the next */
    struct mono deadline;  /* for it to begin; 0 while nothing waits */
    bool has_yielded;      /* see yield_to_timers() */
    struct flight flight;
    int64_t last_bytes; /* the size of the latest commit to begin */
    struct history_pending pending;
    struct alarm wake, stall;

    struct error failure; /* of the last commit; empty if that succeeded */
    struct mono next_try;
};

static struct mono now_of(const struct commit *commit)
{
    return aeMonoNow(commit->engine->loop);
}

const char *commit_failure(const struct commit *commit)
{
    return commit->failure.text[0] ? commit->failure.text : NULL;
}

int64_t commit_need(struct commit *commit, enum ledger_need need)
{
    commit->need = MAX(commit->need, need);
    return commit->next;
}

bool commit_is_over(const struct commit *commit, int64_t number)
{
    return number <= commit->over;
}

static size_t count_changes(const struct engine *engine)
{
    return engine->unsaved_rows.count + engine->unsaved_job_count;
}

bool commit_is_backed_up(const struct commit *commit)
{
    return commit->flight.number && count_changes(commit->engine) >= FULL_CHANGES;
}

static int64_t take_number(struct commit *commit)
{
    commit->need = LEDGER_NOTHING;
    commit->deadline.ms = 0;
    commit->has_yielded = false;
    return commit->next++;
}

static void tell_waiters(struct commit *commit, int64_t number, int64_t bytes)
{
    commit->over = MAX(commit->over, number);
    events_raise(commit->parts.database->events, &(struct event){.kind = EVENT_COMMIT,
                                                                 .number = number,
                                                                 .bytes = bytes,
                                                                 .text = commit_failure(commit)});
    /* The waiters may have work for the parts that have had their turn before this sleep. */
    aeSkipNextWait(commit->engine->loop);
}

/* The changes since the failed commit began were made on top of it, so their number fails too. */
static void fail(struct commit *commit, const char *failure)
{
    int64_t retry_ms = MAX(commit->last_bytes / RETRY_BYTES_PER_MS, RETRY_MIN_MS);

    if (!commit_failure(commit)) {
        log_error("cannot write the database: %s", failure);
        events_raise_bare(commit->parts.database->events, EVENT_STATUS);
    }
    error_format(&commit->failure, 0, "%s", failure);
    commit->next_try.ms = now_of(commit).ms + MIN(retry_ms, RETRY_MAX_MS);
    tell_waiters(commit, take_number(commit), 0);
}

/* Hand the ledger and the deferred writes to `batch`. With a `store`, apply them on the way. */
static void take_off(struct commit *commit, struct batch *batch, struct store *store)
{
    struct database *database = commit->parts.database;
    struct engine *engine = commit->engine;
    struct flight *flight = &commit->flight;

    engine->marks.alive_at = engine_now(engine);
    *flight = (struct flight){take_number(commit), database->state, database->deferred};
    database->deferred = (struct batch){0};
    flight->state.marks = engine->marks;
    flight->state.commits++;
    if (cover_may_be_cancelled(commit->parts.cover))
        flight->state.marker = database->stamp.unrecorded;
    for (size_t i = 0; i < engine->unsaved_job_count; i++) {
        state_save_job(batch, engine->unsaved_jobs[i]);
        if (store && batch_size(batch) >= DIRECT_PART_BYTES) {
            store_apply(store, batch);
            batch_clear(batch);
        }
    }
    LIST_EACH (change, &engine->unsaved_rows, struct change, link)
        history_apply(batch, change);
    if (ends_are_unsaved(engine))
        state_save_ends(batch, engine);
    state_save_replays(batch, engine);
    if (engine->windows.unsaved)
        state_save_windows(batch, &engine->windows);
    if (engine->capacities.unsaved)
        state_save_capacities(batch, &engine->capacities);
    batch_append(batch, &flight->deferred);
    state_save(batch, &flight->state);
    commit->last_bytes = (int64_t)batch_size(batch);
    commit->pending.saving_commit = flight->state.commits;
}

/* The commit stamp as it will be once the commit in flight has succeeded. */
static struct stamp stamp_after(const struct commit *commit)
{
    const struct daemon_state *state = &commit->flight.state;
    struct stamp stamp = {.unrecorded = commit->parts.database->stamp.unrecorded,
                          .commits = state->commits,
                          .next_row_id = state->marks.next_row_id};

    memcpy(stamp.boot_id, state->boot_id, sizeof(stamp.boot_id));
    return stamp;
}

static struct flight land(struct commit *commit)
{
    struct flight flight = commit->flight;

    commit->flight = (struct flight){0};
    alarm_cancel(&commit->stall);
    notices_set(commit->parts.database->notices, NOTICE_DISK_STALLED, NULL);
    /* A read that began before the commit would not see it. */
    store_release(commit->parts.database->store);
    return flight;
}

static void succeed(struct commit *commit)
{
    struct database *database = commit->parts.database;
    struct error past_failure = commit->failure;

    database->stamp = stamp_after(commit);
    struct flight flight = land(commit);
    database->state.commits = flight.state.commits;
    database->state.marker = flight.state.marker;
    batch_destroy(&flight.deferred);
    commit->failure.text[0] = '\0';
    ledger_commit_succeeded(commit->engine);
    tell_waiters(commit, flight.number, commit->last_bytes);
    if (!past_failure.text[0])
        return;
    events_announce(database->events, "store",
                    "the database can be written again, after \"%s\"; %" PRId64
                    " history entries could not be held meanwhile",
                    past_failure.text, commit->engine->dropped_rows);
    commit->engine->dropped_rows = 0;
}

/* What the commit in flight held is to go with the next. */
static void put_back(struct commit *commit)
{
    struct database *database = commit->parts.database;
    struct flight flight = land(commit);

    batch_append(&flight.deferred, &database->deferred);
    batch_destroy(&database->deferred);
    database->deferred = flight.deferred;
    ledger_commit_failed(commit->engine);
}

static bool meets_damage(const struct commit *commit)
{
    return commit->parts.process->met_damage || store_is_damaged(commit->parts.database->store);
}

static bool try_directly(struct commit *commit, struct error *err)
{
    struct database *database = commit->parts.database;
    struct batch batch = {0};
    struct error ignored;

    /* After a failed read, a job may have been taken for new that is not. */
    if (!store_check(database->store, err))
        return false;
    take_off(commit, &batch, database->store);
    store_apply(database->store, &batch);
    batch_destroy(&batch);
    ledger_commit_begun(commit->engine);
    if (!store_commit(database->store, err)) {
        put_back(commit);
        return false;
    }
    database->is_ours = true;
    history_set_pending(database->store, &commit->pending);
    succeed(commit);
    /* The stamp may lag behind the database, so it needs no sync, and a failure does no harm. */
    database_write_stamp(database, false, &ignored);
    return true;
}

static bool replace_database(struct commit *commit, struct error *err)
{
    if (!database_replace(commit->parts.database, err))
        return false;
    commit->parts.process->met_damage = false;
    return true;
}

void commit_at_once(struct commit *commit)
{
    struct error err;

    writer_finish(commit->parts.process->writer);
    if (!state_lock_holds(commit->parts.lock)) {
        fail(commit, "the state directory is not this daemon's any more");
        return;
    }
    database_find_overwrite(commit->parts.database, false);
    /* Damage that this very commit comes across is dealt with too. */
    bool ok = !meets_damage(commit) && try_directly(commit, &err);
    if (!ok && meets_damage(commit))
        ok = replace_database(commit, &err) && try_directly(commit, &err);
    if (ok)
        return;
    history_set_pending(commit->parts.database->store, &commit->pending);
    fail(commit, err.text);
}

/* The store process may have died between the commit and its answer. */
static bool stands_all_the_same(const struct commit *commit)
{
    struct store *store = commit->parts.database->store;
    struct error ignored;

    store_release(store);
    bool stands = store_commits(store) == commit->flight.state.commits;
    return store_check(store, &ignored) && stands;
}

static void on_answer(void *context, const char *failure)
{
    struct commit *commit = context;

    if (!failure || (!meets_damage(commit) && stands_all_the_same(commit))) {
        succeed(commit);
        return;
    }
    put_back(commit);
    database_find_overwrite(commit->parts.database, false);
    /* With damage the waiters go on waiting, for the commit to the database that replaces it. */
    if (!meets_damage(commit))
        fail(commit, failure);
}

static void on_stall(void *context)
{
    struct commit *commit = context;
    struct error text;

    error_format(&text, 0,
                 "the disk has not finished a write to the database in %s, so jobs and changes "
                 "wait; check the disk under %s",
                 duration_text(STALLED_MS).text, commit->parts.database->state_dir);
    log_error("%s", text.text);
    notices_set(commit->parts.database->notices, NOTICE_DISK_STALLED, text.text);
}

/* A commit that failed may be whole in the journal, and it stands if another program rebuilds the
 * index before the next is written over it. That next one repeats its changes. */
static void count_revived_commit(struct database *database)
{
    struct error ignored;

    if (store_commits(database->store) == database->state.commits + 1)
        database->state.commits++;
    store_check(database->store, &ignored);
}

static void begin(struct commit *commit)
{
    struct store *store = commit->parts.database->store;
    struct batch batch = {0};
    struct error err;

    if (!commit->parts.database->is_ours || meets_damage(commit)) {
        commit_at_once(commit);
    } else if (!store_check(store, &err) || !store_share(store, &err)) {
        fail(commit, err.text);
    } else {
        if (commit_failure(commit))
            count_revived_commit(commit->parts.database);
        take_off(commit, &batch, NULL);
        struct stamp stamp = stamp_after(commit);
        writer_commit(commit->parts.process->writer, &batch, &stamp);
        batch_destroy(&batch);
        ledger_commit_begun(commit->engine);
        alarm_within(&commit->stall, STALLED_MS);
    }
}

/* How soon what has changed has to be committed, whoever may wait for it. */
static enum ledger_need need_of_changes(const struct commit *commit)
{
    enum ledger_need need = ledger_need(commit->engine);

    if (count_changes(commit->engine) >= ENOUGH_CHANGES || meets_damage(commit))
        return LEDGER_NOW;
    return batch_size(&commit->parts.database->deferred) > 0 ? MAX(need, LEDGER_SOON) : need;
}

/* While commits fail: recurring jobs go on, since one of them may free the disk. */
static void carry_on(struct commit *commit)
{
    if (ledger_wants_stamp(commit->engine))
        cover_request(commit->parts.cover);
    if (commit->need != LEDGER_NOTHING)
        tell_waiters(commit, take_number(commit), 0);
    commit->deadline = commit->next_try;
}

static void set_deadline(struct commit *commit)
{
    enum ledger_need changes = need_of_changes(commit), need = MAX(changes, commit->need);

    if (need == LEDGER_NOTHING)
        return;
    /* The waiters' changes were all in earlier commits. */
    if (changes == LEDGER_NOTHING && !commit->flight.number) {
        tell_waiters(commit, take_number(commit), 0);
        return;
    }
    int64_t latest_ms = now_of(commit).ms + gather_ms[need];
    commit->deadline.ms = commit->deadline.ms ? MIN(commit->deadline.ms, latest_ms) : latest_ms;
}

/* A job that was just added may be due already. If the commit waits for one more turn of the loop,
 * then the job's run shares it, and does not need another. */
static bool yield_to_timers(struct commit *commit)
{
    if (commit->has_yielded || !aeWallEventIsNear(commit->engine->loop, 0))
        return false;
    commit->has_yielded = true;
    aeSkipNextWait(commit->engine->loop);
    return true;
}

void commit_work(struct commit *commit)
{
    if (commit_failure(commit))
        carry_on(commit);
    else
        set_deadline(commit);
    if (commit->deadline.ms && !commit->flight.number) {
        int64_t wait_ms = commit->deadline.ms - now_of(commit).ms;
        if (wait_ms > 0) {
            alarm_within(&commit->wake, wait_ms);
        } else if (!yield_to_timers(commit) && state_lock_holds(commit->parts.lock)) {
            alarm_cancel(&commit->wake);
            begin(commit);
        }
    }
    store_release(commit->parts.database->store);
}

struct commit *commit_new(const struct commit_parts *parts)
{
    struct commit *commit = mem_zalloc(sizeof(*commit));
    struct engine *engine = parts->database->engine;

    *commit = (struct commit){
        .parts = *parts,
        .engine = engine,
        .next = 1,
        .pending = {.saving = &engine->saving_rows, .unsaved = &engine->unsaved_rows},
        .wake = {.loop = engine->loop},
        .stall = {.loop = engine->loop, .ring = on_stall, .context = commit},
    };
    parts->process->listeners[STORE_ANSWER_COMMIT] = (struct store_listener){on_answer, commit};
    return commit;
}

void commit_free(struct commit *commit)
{
    batch_destroy(&commit->flight.deferred);
    free(commit);
}
