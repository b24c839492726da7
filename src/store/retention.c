#include "store/retention.h"

#include "base/table.h"
#include "store/history.h"
#include "store/schema.h"

#define STEP_ROWS 32
#define STEP_PAGES "32"
#define USER_SHARE_DIVISOR 4
#define KEPT_OUTPUT_DIVISOR 4

/* Free pages that are left for new rows to use. */
#define SPARE_PAGES 16

/* How far jobs are cut down: all of them, or one user's. */
struct level {
    uint32_t owner;
    int64_t bytes;          /* INT64_MAX until a sweep has found too much */
    bool last_resort;       /* cutting rows was not enough */
    int64_t total, largest; /* of this sweep so far */
    UT_hash_handle hh;
};

struct retention {
    struct wall horizon;
    int64_t max_bytes;
    int64_t after_job;
    struct level all, *users;
    bool swept, shrunk;
};

struct subject {
    int64_t id, bytes, def_bytes;
    uint32_t owner;
    struct wall gone_at, last_success;
    int64_t latest_id, last_failure_id;
};

struct retention *retention_new(struct wall horizon, int64_t max_bytes)
{
    struct retention *retention = mem_zalloc(sizeof(*retention));

    retention->horizon = horizon;
    retention->max_bytes = max_bytes;
    retention->all.bytes = INT64_MAX;
    return retention;
}

void retention_free(struct retention *retention)
{
    if (!retention)
        return;
    HASH_RELEASE_ALL(retention->users, free);
    free(retention);
}

static struct level *level_of(struct retention *retention, uint32_t owner)
{
    struct level *level;

    HASH_FIND(hh, retention->users, &owner, sizeof(owner), level);
    if (!level) {
        level = mem_zalloc(sizeof(*level));
        *level = (struct level){.owner = owner, .bytes = INT64_MAX};
        HASH_ADD(hh, retention->users, owner, sizeof(owner), level);
    }
    return level;
}

static bool next_subject(struct store *store, int64_t after, struct subject *job)
{
    struct columns row = {
        sql_query(store,
                  "SELECT states.job, bytes, length(def), owner, gone_at, last_success FROM states"
                  " JOIN jobs ON id = states.job LEFT JOIN usage ON usage.job = id"
                  " WHERE states.job > ? ORDER BY states.job LIMIT 1",
                  VALUES(sql_int(after))),
        0};

    if (!sql_next(store, row.statement))
        return false;
    *job = (struct subject){.id = columns_int(&row)};
    job->bytes = columns_int(&row);
    job->def_bytes = columns_int(&row) + HISTORY_ROW_BYTES;
    job->owner = (uint32_t)columns_int(&row);
    job->gone_at = columns_wall(&row);
    job->last_success = columns_wall(&row);
    sql_done(row.statement);
    if (job->id <= after)
        sql_fail(store, SQLITE_CORRUPT);
    return !store->failed;
}

/* Find the rows that outlast the others. */
static void find_landmarks(struct store *store, struct subject *job)
{
    job->latest_id = sql_number(store,
                                "SELECT id FROM runs WHERE job = ? AND NOT " SQL_IS_OPEN
                                " ORDER BY era DESC, slot DESC, id DESC LIMIT 1",
                                VALUES(sql_int(job->id)));
    job->last_failure_id = sql_number(
        store,
        "SELECT id FROM runs INDEXED BY troubles_by_job WHERE job = ? AND " SQL_IS_TROUBLE
        " AND result != ? ORDER BY era DESC, slot DESC, id DESC LIMIT 1",
        VALUES(sql_int(job->id), sql_int(RESULT_MISSED)));
}

static void drop_output(struct store *store, int64_t id)
{
    sql_run(store, "DELETE FROM output WHERE id >= ? AND id < ?",
            VALUES(sql_int(HISTORY_PIECE_ID(id)), sql_int(HISTORY_PIECE_ID(id + 1))));
}

/* What one step removes. It is chosen first, since a table must not change under its query. */
struct victims {
    struct {
        int64_t id;
        bool has_output, keep_row;
    } rows[STEP_ROWS];
    size_t count;
    int64_t bytes;
};

/* What one job is to lose. */
struct cut {
    struct wall horizon;
    int64_t bytes;
    bool strip;  /* the output of the rows that it keeps */
    bool forget; /* everything */
};

/* False if the row is within the limits, and so are the later ones of its era. */
static bool judge(struct store *store, struct subject *job, const struct cut *cut,
                  struct columns *from, struct victims *victims)
{
    struct row row = {.id = columns_int(from)};
    bool expired = columns_wall(from).ms < cut->horizon.ms;
    bool over = job->bytes - victims->bytes > cut->bytes;

    if (!cut->forget && !expired && !over)
        return false;
    if (!job->latest_id)
        find_landmarks(store, job);
    bool ok = columns_int(from) == RESULT_OK;
    bool last_success = columns_wall(from).ms == job->last_success.ms && ok;
    row.output_bytes = columns_int(from);
    row.reason = columns_text(from);
    bool keep = !cut->forget &&
                (last_success || row.id == job->latest_id || row.id == job->last_failure_id);
    if (keep && !(cut->strip && row.output_bytes && over))
        return true;
    victims->bytes += keep ? row.output_bytes : history_row_bytes(&row);
    victims->rows[victims->count].id = row.id;
    victims->rows[victims->count].has_output = row.output_bytes > 0;
    victims->rows[victims->count++].keep_row = keep;
    return true;
}

static sqlite3_stmt *oldest_first(struct store *store, const struct subject *job, int64_t era)
{
    return sql_query(store,
                     "SELECT era, id, max(last_slot, finished), result, finished,"
                     " output_bytes - dropped_bytes, reason FROM runs INDEXED BY runs_by_job"
                     " WHERE job = ? AND era >= ? AND NOT " SQL_IS_OPEN " ORDER BY era, slot, id",
                     VALUES(sql_int(job->id), sql_int(era)));
}

static void choose(struct store *store, struct subject *job, const struct cut *cut,
                   struct victims *victims)
{
    int64_t least_era = 0;
    sqlite3_stmt *statement = oldest_first(store, job, least_era);

    while (victims->count < STEP_ROWS && victims->bytes < HISTORY_PIECE_BYTES * 4 &&
           sql_next(store, statement)) {
        struct columns from = {statement, 0};
        int64_t era = columns_int(&from);
        /* A damaged index would lead round in a circle. */
        if (era < least_era || era > UINT32_MAX) {
            sql_fail(store, SQLITE_CORRUPT);
            break;
        }
        /* A row that a wrong clock put in the future must not shield those of later eras. */
        if (!judge(store, job, cut, &from, victims)) {
            sql_done(statement);
            least_era = era + 1;
            statement = oldest_first(store, job, least_era);
        }
    }
    sql_done(statement);
}

/* False if the job has nothing more to lose. */
static bool trim(struct store *store, struct subject *job, const struct cut *cut)
{
    struct victims victims = {.count = 0};

    choose(store, job, cut, &victims);
    for (size_t i = 0; i < victims.count; i++) {
        if (victims.rows[i].has_output)
            drop_output(store, victims.rows[i].id);
        sql_run(store,
                victims.rows[i].keep_row
                    ? "UPDATE runs SET dropped_bytes = output_bytes WHERE id = ?"
                    : "DELETE FROM runs WHERE id = ?",
                VALUES(sql_int(victims.rows[i].id)));
    }
    if (victims.count > 0)
        sql_run(store, "UPDATE usage SET bytes = max(bytes - ?, 0) WHERE job = ?",
                VALUES(sql_int(victims.bytes), sql_int(job->id)));
    return victims.count > 0;
}

static void forget_job(struct store *store, int64_t id)
{
    if (sql_number(store, "SELECT 1 FROM runs WHERE job = ?", VALUES(sql_int(id))))
        return;
    sql_run(store, "DELETE FROM jobs WHERE id = ?", VALUES(sql_int(id)));
    sql_run(store, "DELETE FROM states WHERE job = ?", VALUES(sql_int(id)));
    sql_run(store, "DELETE FROM usage WHERE job = ?", VALUES(sql_int(id)));
}

static void count_in(struct level *level, int64_t bytes)
{
    level->total += bytes;
    level->largest = MAX(level->largest, bytes);
}

static void visit(struct retention *retention, struct store *store, struct subject *job)
{
    struct level *user = level_of(retention, job->owner), *all = &retention->all;
    const struct level *level = user->last_resort != all->last_resort
                                    ? (user->last_resort ? user : all)
                                    : (user->bytes < all->bytes ? user : all);
    int64_t bytes = job->bytes + (job->gone_at.ms ? job->def_bytes : 0);
    struct cut cut = {
        .horizon = retention->horizon,
        .bytes = level->bytes,
        .strip = level->last_resort,
        .forget = job->gone_at.ms && (job->gone_at.ms < retention->horizon.ms ||
                                      (level->last_resort && bytes > level->bytes)),
    };

    if (trim(store, job, &cut))
        return;
    /* Otherwise every other job would be cut to the bone for the sake of a few huge outputs. */
    cut.strip = true;
    cut.bytes = MAX(cut.bytes, retention->max_bytes / KEPT_OUTPUT_DIVISOR);
    if (job->bytes > cut.bytes && trim(store, job, &cut))
        return;
    if (cut.forget) {
        forget_job(store, job->id);
    } else {
        count_in(user, bytes);
        count_in(all, bytes);
    }
    retention->after_job = job->id;
}

/* After a sweep; true if another is needed. Once cutting, it goes a tenth below the limit. */
static bool lower(struct level *level, int64_t used, int64_t limit)
{
    int64_t largest = level->largest;
    bool over = used > (level->bytes == INT64_MAX ? limit : limit - limit / 10);

    level->total = level->largest = 0;
    if (!over || (level->bytes == 0 && level->last_resort))
        return false;
    if (level->bytes == 0) {
        level->last_resort = true;
        level->bytes = largest;
    }
    level->bytes = MIN(level->bytes, largest) / 8 * 7;
    level->bytes = level->bytes < HISTORY_ROW_BYTES ? 0 : level->bytes;
    return true;
}

static bool plan_next_sweep(struct retention *retention, struct store *store)
{
    bool again = false;

    for (struct level *user = retention->users; user; user = user->hh.next) {
        if (user->owner != OWNER_ADMIN)
            again |= lower(user, user->total, retention->max_bytes / USER_SHARE_DIVISOR);
    }
    retention->after_job = 0;
    /* Users give up their excess before anybody else loses a row. */
    if (again) {
        retention->all.total = retention->all.largest = 0;
        return true;
    }
    /* Definitions and empty tables are not history, and cutting history cannot make them smaller.
     */
    int64_t used = MIN(store_used_bytes(store), retention->all.total * 2);
    return lower(&retention->all, used, retention->max_bytes);
}

bool retention_step(struct retention *retention, struct store *store)
{
    struct subject job;

    if (store->failed)
        return false;
    if (!retention->swept) {
        if (next_subject(store, retention->after_job, &job))
            visit(retention, store, &job);
        else
            retention->swept = !plan_next_sweep(retention, store);
        return true;
    }
    int64_t free_pages = sql_number(store, "PRAGMA freelist_count", NO_VALUES);
    if (free_pages <= SPARE_PAGES)
        return false;
    sql_run(store, "PRAGMA incremental_vacuum(" STEP_PAGES ")", NO_VALUES);
    retention->shrunk = true;
    return sql_number(store, "PRAGMA freelist_count", NO_VALUES) < free_pages;
}

void retention_finish(const struct retention *retention, struct store *store)
{
    /* An outside reader may prevent it; a later checkpoint then does the same. */
    if (retention->shrunk)
        sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
}
