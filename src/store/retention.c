#include "store/retention.h"

#include "base/table.h"
#include "engine/quota.h"
#include "store/connection.h"
#include "store/history.h"
#include "store/runs.h"

#define STEP_ROWS 32
#define STEP_PASSED_ROWS 1000
#define STEP_PIECES 4
#define STEP_PAGES "32"

/* Rows take up no more than this many times what they count for. */
#define OVERHEAD_FACTOR 2

/* Output goes before entries until it is down to this part of the limit. */
#define OUTPUT_SHARE_DIVISOR 4

/* Free pages that are left for new rows to use. */
#define SPARE_PAGES 64

enum history_part {
    PART_OUTPUT,
    PART_ENTRIES,
    PART_GONE_JOBS, /* their definitions */
    PART_COUNT,
};

struct part_usage {
    int64_t level;          /* to which each job's part is cut; INT64_MAX before the first cut */
    int64_t total, largest; /* of this sweep so far */
};

/* One owner's history, against its limit on size. */
struct retention_quota {
    uint32_t owner;
    struct part_usage parts[PART_COUNT];
    bool exceeded;             /* in any sweep so far */
    enum history_part cutting; /* in this sweep */
    int64_t excess;            /* what this sweep has yet to free */
    UT_hash_handle hh;
};

/* Where the search of one job's entries goes on. */
struct entry_place {
    int64_t era, slot_ms;
};

struct retention {
    struct wall horizon;
    int64_t max_bytes;
    int64_t after_job;
    struct entry_place place; /* in the job after that */
    struct retention_quota *owners;
    int64_t user_job_bytes; /* of users' present jobs, in this sweep so far */
    bool swept, shrunk;
};

struct swept_job {
    int64_t id, bytes, output_bytes, def_bytes;
    uint32_t owner;
    struct wall gone_at, last_success;
    int64_t latest_id, last_failure_id;
};

static const struct sql_column swept_job_columns[] = {
    COLUMN("states.job", swept_job, id, 0),
    COLUMN("bytes", swept_job, bytes, 0),
    COLUMN("usage.output", swept_job, output_bytes, 0),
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
    COLUMN("slot", swept_row, row.slot, 0),
    COLUMN("CASE WHEN asked THEN due END", swept_row, row.due, 0),
    COLUMN("last_slot", swept_row, row.last_slot, 0),
    COLUMN("result", swept_row, row.result, 0),
    COLUMN("finished", swept_row, row.finished, 0),
    COLUMN("output_bytes", swept_row, row.output_bytes, 0),
    COLUMN("dropped_bytes", swept_row, row.dropped_bytes, 0),
    COLUMN("variables_bytes", swept_row, row.variables_bytes, 0),
    COLUMN("reason", swept_row, row.reason, 0),
};
static const struct sql_table swept_row_query = {COLUMNS(swept_row_columns)};

static struct retention_quota new_quota(uint32_t owner)
{
    struct retention_quota quota = {.owner = owner};

    for (int part = 0; part < PART_COUNT; part++)
        quota.parts[part].level = INT64_MAX;
    return quota;
}

struct retention *retention_new(struct wall horizon, int64_t max_bytes)
{
    struct retention *retention = mem_zalloc(sizeof(*retention));

    retention->horizon = horizon;
    retention->max_bytes = max_bytes;
    return retention;
}

void retention_free(struct retention *retention)
{
    if (!retention)
        return;
    HASH_RELEASE_ALL(retention->owners, free);
    free(retention);
}

static struct retention_quota *owner_quota(struct retention *retention, uint32_t owner)
{
    struct retention_quota *quota;

    HASH_FIND(hh, retention->owners, &owner, sizeof(owner), quota);
    if (!quota) {
        quota = mem_zalloc(sizeof(*quota));
        *quota = new_quota(owner);
        HASH_ADD(hh, retention->owners, owner, sizeof(owner), quota);
    }
    return quota;
}

static int64_t part_bytes(const struct swept_job *job, enum history_part part)
{
    if (part == PART_GONE_JOBS)
        return job->gone_at.ms ? job->def_bytes + HISTORY_ROW_BYTES : 0;
    return part == PART_OUTPUT ? job->output_bytes : MAX(job->bytes - job->output_bytes, 0);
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
    int64_t id, entry_bytes, output_bytes; /* `entry_bytes` is 0 if the row itself stays */
};

/* The rows that one step removes or strips of their output. They are chosen first, since a table
 * must not change under a query that is reading it. */
struct retention_victims {
    struct retention_victim rows[STEP_ROWS];
    size_t count, passed; /* see judge() */
    int64_t entry_bytes, output_bytes;
};

/* What one job is to lose. */
struct retention_cut {
    struct wall horizon;
    int64_t bytes[PART_COUNT]; /* at least this much of each part */
    int64_t largest_output;    /* that may stay */
    bool forget;               /* everything */
};

static bool is_kept(struct store *store, struct swept_job *job, const struct row *row)
{
    if (!job->latest_id)
        find_kept_rows(store, job);
    return row->id == job->latest_id || row->id == job->last_failure_id ||
           (row->result == RESULT_OK && row->finished.ms == job->last_success.ms);
}

#define OPEN_STEPS                                                                                 \
    "SELECT 1 FROM runs INDEXED BY open_steps"                                                     \
    " WHERE is_open AND (result = 2 OR trigger = 3 OR asked >= 3) AND owner = ?1"

/* The store knows nothing of pipelines. But whichever entry of a parent an unfinished step needs,
 * the parent has no other slot between that entry's and the step's. */
static bool may_be_needed(struct store *store, const struct swept_job *job, const struct row *row,
                          int64_t era)
{
    return sql_number(store, OPEN_STEPS, VALUES(sql_int(job->owner))) &&
           sql_number(store,
                      OPEN_STEPS " AND slot > ifnull((SELECT max(slot) FROM runs"
                                 "  WHERE job = ?2 AND era = ?3 AND slot < ?4), 0)"
                                 " AND slot < ifnull((SELECT min(slot) FROM runs"
                                 "  WHERE job = ?2 AND era = ?3 AND slot > ?4), ?5)",
                      VALUES(sql_int(job->owner), sql_int(job->id), sql_int(era),
                             sql_int(row->slot.ms), sql_int(INT64_MAX)));
}

static bool has_room(const struct retention_victims *victims)
{
    return victims->count < STEP_ROWS && victims->output_bytes < HISTORY_PIECE_BYTES * STEP_PIECES;
}

static void add_victim(struct retention_victims *victims, const struct row *row, bool whole)
{
    int64_t output_bytes = row->output_bytes - row->dropped_bytes;
    int64_t entry_bytes = whole ? history_row_bytes(row) - output_bytes : 0;

    victims->rows[victims->count++] = (struct retention_victim){row->id, entry_bytes, output_bytes};
    victims->entry_bytes += entry_bytes;
    victims->output_bytes += output_bytes;
}

/* Add the row to the victims if it has to go. False if the row is within the limits, and so are the
 * later ones of its era. */
static bool judge(struct store *store, struct swept_job *job, const struct retention_cut *cut,
                  const struct row *row, int64_t era, struct retention_victims *victims)
{
    bool expired =
        wall_latest(wall_latest(row->last_slot, row->due), row->finished).ms < cut->horizon.ms;

    if (!cut->forget && !expired && victims->entry_bytes >= cut->bytes[PART_ENTRIES]) {
        /* A recent run for an old slot says nothing about the age of later slots' entries. */
        bool is_replay = row->due.ms && row->slot.ms < cut->horizon.ms;
        victims->passed += is_replay;
        return is_replay;
    }
    if (cut->forget || !(is_kept(store, job, row) || may_be_needed(store, job, row, era)))
        add_victim(victims, row, true);
    return true;
}

static sqlite3_stmt *oldest_first(struct store *store, const struct swept_job *job,
                                  struct entry_place from)
{
    return sql_query(store, &swept_row_query,
                     "SELECT {columns} FROM runs INDEXED BY runs_by_job"
                     " WHERE job = ? AND (era, slot) >= (?, ?) AND NOT is_open"
                     " ORDER BY era, slot, id",
                     VALUES(sql_int(job->id), sql_int(from.era), sql_int(from.slot_ms)));
}

/* False if it has stopped at `*place` with no victim, and the next step is to go on from there. */
static bool choose_entries(struct store *store, struct swept_job *job, struct entry_place *place,
                           const struct retention_cut *cut, struct retention_victims *victims)
{
    int64_t least_era = place->era;
    sqlite3_stmt *statement = oldest_first(store, job, *place);
    struct swept_row next;

    while (has_room(victims) && sql_next(store, statement, &swept_row_query, &next)) {
        /* With a damaged index, the search for the next era would never end. */
        if (next.era < least_era || next.era > UINT32_MAX) {
            sql_fail(store, SQLITE_CORRUPT);
            break;
        }
        /* A row that a wrong clock put in the future must not shield those of later eras. */
        if (!judge(store, job, cut, &next.row, next.era, victims)) {
            sql_done(statement);
            least_era = next.era + 1;
            statement = oldest_first(store, job, (struct entry_place){least_era, 0});
        } else if (victims->passed >= STEP_PASSED_ROWS && victims->count > 0) {
            break;
        } else if (victims->passed >= STEP_PASSED_ROWS) {
            *place = (struct entry_place){next.era, next.row.slot.ms + 1};
            sql_done(statement);
            return false;
        }
    }
    sql_done(statement);
    return true;
}

#define SELECT_OUTPUTS(order)                                                                      \
    "SELECT {columns} FROM runs INDEXED BY outputs_by_job"                                         \
    " WHERE job = ? AND output_bytes > dropped_bytes AND NOT is_open ORDER BY " order

static void choose_old_outputs(struct store *store, struct swept_job *job, int64_t bytes,
                               bool spare_kept, struct retention_victims *victims)
{
    sqlite3_stmt *statement = sql_query(store, &swept_row_query, SELECT_OUTPUTS("era, slot, id"),
                                        VALUES(sql_int(job->id)));
    struct swept_row next;

    while (has_room(victims) && victims->output_bytes < bytes &&
           sql_next(store, statement, &swept_row_query, &next)) {
        if (!spare_kept || !is_kept(store, job, &next.row))
            add_victim(victims, &next.row, false);
    }
    sql_done(statement);
}

/* The oldest go first, and those of the kept rows last. But if the newest output is too large to
 * stay in any case, it must not take all the others with it. */
static void choose_outputs(struct store *store, struct swept_job *job,
                           const struct retention_cut *cut, struct retention_victims *victims)
{
    sqlite3_stmt *statement =
        sql_query(store, &swept_row_query, SELECT_OUTPUTS("era DESC, slot DESC, id DESC"),
                  VALUES(sql_int(job->id)));
    struct swept_row newest;

    if (!sql_next(store, statement, &swept_row_query, &newest))
        return;
    if (newest.row.output_bytes - newest.row.dropped_bytes > cut->largest_output)
        add_victim(victims, &newest.row, false);
    sql_done(statement);
    if (victims->count == 0)
        choose_old_outputs(store, job, cut->bytes[PART_OUTPUT], true, victims);
    if (victims->count == 0)
        choose_old_outputs(store, job, cut->bytes[PART_OUTPUT], false, victims);
}

/* Gives the bytes freed. A row with a long output is chosen again at each step, until the last of
 * its pieces goes. */
static int64_t remove_victims(struct store *store, int64_t job_id,
                              const struct retention_victims *victims)
{
    int64_t bytes = 0, output_bytes = 0;

    for (size_t i = 0; i < victims->count; i++) {
        const struct retention_victim *victim = &victims->rows[i];
        if (victim->output_bytes > 0 && !delete_output(store, victim->id))
            break;
        /* A damaged index could offer the same row for ever. */
        if (!sql_run(store,
                     victim->entry_bytes ? "DELETE FROM runs WHERE id = ?"
                                         : "UPDATE runs SET dropped_bytes = output_bytes WHERE id "
                                           "= ? AND output_bytes > dropped_bytes",
                     VALUES(sql_int(victim->id))))
            sql_fail(store, SQLITE_CORRUPT);
        bytes += victim->entry_bytes + victim->output_bytes;
        output_bytes += victim->output_bytes;
    }
    if (bytes > 0)
        runs_table_reduce_usage(store, job_id, bytes, output_bytes);
    return bytes;
}

static void forget_job(struct store *store, int64_t id)
{
    if (sql_number(store, "SELECT 1 FROM runs WHERE job = ?", VALUES(sql_int(id))))
        return;
    sql_run(store, "DELETE FROM jobs WHERE id = ?", VALUES(sql_int(id)));
    sql_run(store, "DELETE FROM states WHERE job = ?", VALUES(sql_int(id)));
    sql_run(store, "DELETE FROM usage WHERE job = ?", VALUES(sql_int(id)));
}

static void count_in(struct retention_quota *quota, const struct swept_job *job)
{
    for (int part = 0; part < PART_COUNT; part++) {
        int64_t bytes = part_bytes(job, (enum history_part)part);
        quota->parts[part].total += bytes;
        quota->parts[part].largest = MAX(quota->parts[part].largest, bytes);
    }
}

static struct retention_cut plan_cut(const struct retention *retention,
                                     const struct retention_quota *quota,
                                     const struct swept_job *job)
{
    struct retention_cut cut = {.horizon = retention->horizon,
                                .largest_output = quota->parts[PART_OUTPUT].level};
    int64_t over = part_bytes(job, quota->cutting) - quota->parts[quota->cutting].level;

    cut.bytes[quota->cutting] = MIN(over, quota->excess);
    cut.forget = cut.bytes[PART_GONE_JOBS] > 0 ||
                 (job->gone_at.ms && job->gone_at.ms < retention->horizon.ms);
    return cut;
}

static void visit(struct retention *retention, struct store *store, struct swept_job *job)
{
    struct retention_quota *quota = owner_quota(retention, job->owner);
    struct retention_cut cut = plan_cut(retention, quota, job);
    struct retention_victims victims = {.count = 0};

    if (!choose_entries(store, job, &retention->place, &cut, &victims))
        return;
    if (victims.count == 0 && cut.bytes[PART_OUTPUT] > 0)
        choose_outputs(store, job, &cut, &victims);
    if (victims.count > 0) {
        int64_t freed = remove_victims(store, job->id, &victims);
        /* A job that is being forgotten must not be spared halfway. */
        quota->excess -= cut.forget ? 0 : freed;
        return;
    }
    if (cut.forget) {
        forget_job(store, job->id);
        quota->excess -= part_bytes(job, PART_GONE_JOBS) + HISTORY_ROW_BYTES;
    } else {
        count_in(quota, job);
        if (job->owner != OWNER_ADMIN && !job->gone_at.ms)
            retention->user_job_bytes += job->def_bytes + HISTORY_ROW_BYTES;
    }
    retention->after_job = job->id;
    retention->place = (struct entry_place){0};
}

static int64_t total_bytes(const struct retention_quota *quota)
{
    int64_t total = 0;

    for (int part = 0; part < PART_COUNT; part++)
        total += quota->parts[part].total;
    return total;
}

/* How much of the part further sweeps could still cut. */
static int64_t cuttable_bytes(const struct retention_quota *quota, enum history_part part)
{
    return quota->parts[part].level > 0 ? quota->parts[part].total : 0;
}

static enum history_part next_part(const struct retention_quota *quota, int64_t limit)
{
    int64_t entries = cuttable_bytes(quota, PART_ENTRIES);
    int64_t gone_jobs = cuttable_bytes(quota, PART_GONE_JOBS);

    if (cuttable_bytes(quota, PART_OUTPUT) > limit / OUTPUT_SHARE_DIVISOR ||
        !(entries || gone_jobs))
        return PART_OUTPUT;
    return entries >= gone_jobs ? PART_ENTRIES : PART_GONE_JOBS;
}

static void reset_sweep(struct retention_quota *quota)
{
    quota->excess = 0;
    for (int part = 0; part < PART_COUNT; part++)
        quota->parts[part].total = quota->parts[part].largest = 0;
}

/* After a sweep, lower a level if too much is used; true if another sweep is needed. Once cutting
 * has begun, it goes on until the use is a tenth below the limit. */
static bool lower(struct retention_quota *quota, int64_t used, int64_t limit)
{
    int64_t target = limit - limit / 10;
    enum history_part part = next_part(quota, limit);
    bool again = used > (quota->exceeded ? target : limit) && cuttable_bytes(quota, part) > 0;
    int64_t level = MIN(quota->parts[part].level, quota->parts[part].largest) / 8 * 7;

    reset_sweep(quota);
    if (again) {
        quota->exceeded = true;
        quota->cutting = part;
        quota->excess = used - target;
        quota->parts[part].level = level < HISTORY_ROW_BYTES ? 0 : level;
    }
    return again;
}

/* What the users' histories come to, if each is cut to `limit`. */
static int64_t users_bytes(const struct retention *retention, int64_t limit)
{
    int64_t sum = 0;

    for (const struct retention_quota *quota = retention->owners; quota; quota = quota->hh.next)
        sum += quota->owner == OWNER_ADMIN ? 0 : MIN(total_bytes(quota), limit);
    return sum;
}

/* How much of the file `counted` bytes of history take up, where the rest of it is `others` at
 * most. Definitions and empty tables are not history, and no cut can make them smaller. */
static int64_t bytes_in_file(struct store *store, int64_t counted, int64_t others)
{
    return MIN(MAX(store_used_bytes(store) - others, counted), counted * OVERHEAD_FACTOR);
}

/* The limit for each user: a share, or less if the users do not fit into what the admin leaves. */
static int64_t user_limit(const struct retention *retention, struct store *store,
                          int64_t admin_used)
{
    int64_t share =
        quota_of(&(struct engine_limits){.history_bytes = retention->max_bytes}, SHARE_HISTORY);
    int64_t counted = users_bytes(retention, INT64_MAX), limit = share;
    double density = (double)counted / (double)MAX(bytes_in_file(store, counted, admin_used), 1);
    int64_t room = MAX((int64_t)((double)(retention->max_bytes - admin_used) * density), share);

    while (users_bytes(retention, limit) > room)
        limit = limit / 8 * 7;
    return limit;
}

static bool plan_next_sweep(struct retention *retention, struct store *store)
{
    int64_t users_most =
        (users_bytes(retention, INT64_MAX) + retention->user_job_bytes) * OVERHEAD_FACTOR;
    int64_t admin_used =
        bytes_in_file(store, total_bytes(owner_quota(retention, OWNER_ADMIN)), users_most);
    int64_t limit = user_limit(retention, store, admin_used);
    bool again = false;

    for (struct retention_quota *quota = retention->owners; quota; quota = quota->hh.next) {
        again |= quota->owner == OWNER_ADMIN ? lower(quota, admin_used, retention->max_bytes)
                                             : lower(quota, total_bytes(quota), limit);
    }
    retention->after_job = retention->user_job_bytes = 0;
    return again;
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
    if (retention->shrunk || store_journal_bytes(store) > STORE_JOURNAL_MAX_BYTES)
        connection_checkpoint(store, true);
}
