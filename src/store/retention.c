#include "store/retention.h"

#include "base/table.h"
#include "store/connection.h"
#include "store/history.h"
#include "store/runs.h"

#define STEP_ROWS 32
#define STEP_PIECES 4
#define STEP_PAGES "32"
#define USER_SHARE_DIVISOR 4
#define KEPT_OUTPUT_DIVISOR 4

/* Free pages that are left for new rows to use. */
#define SPARE_PAGES 64

/* The size to which each job's history is cut down: for all jobs, or for one user's. */
struct retention_level {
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
    struct retention_level all, *users;
    bool swept, shrunk;
};

struct swept_job {
    int64_t id, bytes, def_bytes;
    uint32_t owner;
    struct wall gone_at, last_success;
    int64_t latest_id, last_failure_id;
};

static const struct sql_column swept_job_columns[] = {
    COLUMN("states.job", swept_job, id, 0),
    COLUMN("bytes", swept_job, bytes, 0),
    COLUMN("length(def)", swept_job, def_bytes, 0),
    COLUMN("owner", swept_job, owner, 0),
    COLUMN("gone_at", swept_job, gone_at, 0),
    COLUMN("last_success", swept_job, last_success, 0),
};
static const struct sql_table swept_job_query = {COLUMNS(swept_job_columns)};

struct swept_row {
    struct row row;
    int64_t era; /* -1 if it is not a number */
};

static const struct sql_column swept_row_columns[] = {
    COLUMN("id", swept_row, row.id, 0),
    COLUMN("CASE typeof(era) WHEN 'integer' THEN era ELSE -1 END", swept_row, era, 0),
    COLUMN("last_slot", swept_row, row.last_slot, 0),
    COLUMN("result", swept_row, row.result, 0),
    COLUMN("finished", swept_row, row.finished, 0),
    COLUMN("output_bytes", swept_row, row.output_bytes, 0),
    COLUMN("dropped_bytes", swept_row, row.dropped_bytes, 0),
    COLUMN("reason", swept_row, row.reason, 0),
};
static const struct sql_table swept_row_query = {COLUMNS(swept_row_columns)};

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

static struct retention_level *level_of(struct retention *retention, uint32_t owner)
{
    struct retention_level *level;

    HASH_FIND(hh, retention->users, &owner, sizeof(owner), level);
    if (!level) {
        level = mem_zalloc(sizeof(*level));
        *level = (struct retention_level){.owner = owner, .bytes = INT64_MAX};
        HASH_ADD(hh, retention->users, owner, sizeof(owner), level);
    }
    return level;
}

static bool next_job(struct store *store, int64_t after, struct swept_job *job)
{
    sqlite3_stmt *statement =
        sql_query(store, &swept_job_query,
                  "SELECT {columns} FROM states JOIN jobs ON id = states.job"
                  " LEFT JOIN usage ON usage.job = id WHERE states.job > ? ORDER BY states.job",
                  VALUES(sql_int(after)));

    *job = (struct swept_job){0};
    if (!sql_next(store, statement, &swept_job_query, job))
        return false;
    sql_done(statement);
    if (job->id <= after)
        sql_fail(store, SQLITE_CORRUPT);
    return !store->failed;
}

/* Find the rows that the job keeps whatever their age. */
static void find_kept_rows(struct store *store, struct swept_job *job)
{
    job->latest_id = sql_number(store,
                                "SELECT id FROM runs WHERE job = ? AND NOT is_open"
                                " ORDER BY era DESC, slot DESC, id DESC LIMIT 1",
                                VALUES(sql_int(job->id)));
    job->last_failure_id =
        sql_number(store,
                   "SELECT id FROM runs INDEXED BY troubles_by_job WHERE job = ? AND is_trouble"
                   " AND is_failure(result) ORDER BY era DESC, slot DESC, id DESC LIMIT 1",
                   VALUES(sql_int(job->id)));
}

/* Delete some of a run's output; false if more may be left for the next step. */
static bool delete_output(struct store *store, int64_t id)
{
    return sql_run(store,
                   "DELETE FROM output WHERE id IN"
                   " (SELECT id FROM output WHERE id >= ? AND id < ? LIMIT ?)",
                   VALUES(sql_int(HISTORY_PIECE_ID(id)), sql_int(HISTORY_PIECE_ID(id + 1)),
                          sql_int(STEP_PIECES))) < STEP_PIECES;
}

struct retention_victim {
    int64_t id, bytes;
    bool has_output, keep_row;
};

/* The rows that one step removes. They are chosen first, since a table must not change under a
 * query that is reading it. */
struct retention_victims {
    struct retention_victim rows[STEP_ROWS];
    size_t count;
    int64_t bytes;
};

/* What one job is to lose. */
struct retention_cut {
    struct wall horizon;
    int64_t bytes;
    bool strip;  /* the output of the rows that it keeps */
    bool forget; /* everything */
};

/* Add the row to the victims if it has to go. False if the row is within the limits, and so are the
 * later ones of its era. */
static bool judge(struct store *store, struct swept_job *job, const struct retention_cut *cut,
                  const struct row *row, struct retention_victims *victims)
{
    bool expired = wall_latest(row->last_slot, row->finished).ms < cut->horizon.ms;
    bool over = job->bytes - victims->bytes > cut->bytes;
    int64_t output_bytes = row->output_bytes - row->dropped_bytes;

    if (!cut->forget && !expired && !over)
        return false;
    if (!job->latest_id)
        find_kept_rows(store, job);
    bool last_success = row->result == RESULT_OK && row->finished.ms == job->last_success.ms;
    bool keep = !cut->forget &&
                (last_success || row->id == job->latest_id || row->id == job->last_failure_id);
    if (keep && !(cut->strip && output_bytes && over))
        return true;
    int64_t bytes = keep ? output_bytes : history_row_bytes(row);
    victims->bytes += bytes;
    victims->rows[victims->count++] =
        (struct retention_victim){row->id, bytes, output_bytes > 0, keep};
    return true;
}

static sqlite3_stmt *oldest_first(struct store *store, const struct swept_job *job, int64_t era)
{
    return sql_query(store, &swept_row_query,
                     "SELECT {columns} FROM runs INDEXED BY runs_by_job"
                     " WHERE job = ? AND era >= ? AND NOT is_open ORDER BY era, slot, id",
                     VALUES(sql_int(job->id), sql_int(era)));
}

static void choose(struct store *store, struct swept_job *job, const struct retention_cut *cut,
                   struct retention_victims *victims)
{
    int64_t least_era = 0;
    sqlite3_stmt *statement = oldest_first(store, job, least_era);
    struct swept_row next;

    while (victims->count < STEP_ROWS && victims->bytes < HISTORY_PIECE_BYTES * STEP_PIECES &&
           sql_next(store, statement, &swept_row_query, &next)) {
        /* With a damaged index, the search for the next era would never end. */
        if (next.era < least_era || next.era > UINT32_MAX) {
            sql_fail(store, SQLITE_CORRUPT);
            break;
        }
        /* A row that a wrong clock put in the future must not shield those of later eras. */
        if (!judge(store, job, cut, &next.row, victims)) {
            sql_done(statement);
            least_era = next.era + 1;
            statement = oldest_first(store, job, least_era);
        }
    }
    sql_done(statement);
}

/* False if the job has nothing more to lose. A row with a long output is chosen again at each step,
 * until the last of its pieces goes. */
static bool trim(struct store *store, struct swept_job *job, const struct retention_cut *cut)
{
    struct retention_victims victims = {.count = 0};
    int64_t freed = 0;

    choose(store, job, cut, &victims);
    for (size_t i = 0; i < victims.count; i++) {
        const struct retention_victim *victim = &victims.rows[i];
        if (victim->has_output && !delete_output(store, victim->id))
            break;
        sql_run(store,
                victim->keep_row ? "UPDATE runs SET dropped_bytes = output_bytes WHERE id = ?"
                                 : "DELETE FROM runs WHERE id = ?",
                VALUES(sql_int(victim->id)));
        freed += victim->bytes;
    }
    if (freed > 0)
        runs_table_reduce_usage(store, job->id, freed);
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

static void count_in(struct retention_level *level, int64_t bytes)
{
    level->total += bytes;
    level->largest = MAX(level->largest, bytes);
}

static void visit(struct retention *retention, struct store *store, struct swept_job *job)
{
    struct retention_level *user = level_of(retention, job->owner), *all = &retention->all;
    const struct retention_level *level = user->last_resort != all->last_resort
                                              ? (user->last_resort ? user : all)
                                              : (user->bytes < all->bytes ? user : all);
    int64_t bytes = job->bytes + (job->gone_at.ms ? job->def_bytes + HISTORY_ROW_BYTES : 0);
    struct retention_cut cut = {
        .horizon = retention->horizon,
        .bytes = level->bytes,
        .strip = level->last_resort,
        .forget = job->gone_at.ms && (job->gone_at.ms < retention->horizon.ms ||
                                      (level->last_resort && bytes > level->bytes)),
    };

    if (trim(store, job, &cut))
        return;
    /* Kept rows lose huge outputs now, or all other jobs would lose their rows to make room. */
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

/* After a sweep, lower the level if too much is used; true if another sweep is needed. Once cutting
 * has begun, it goes on until the use is a tenth below the limit. */
static bool lower(struct retention_level *level, int64_t used, int64_t limit)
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

    for (struct retention_level *user = retention->users; user; user = user->hh.next) {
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
    struct swept_job job;

    runs_table_settle(store);
    if (store->failed)
        return false;
    if (!retention->swept) {
        if (next_job(store, retention->after_job, &job))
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
    if (retention->shrunk)
        connection_checkpoint(store, true);
}
