#include "store/retention.h"

#include "base/table.h"
#include "engine/quota.h"
#include "store/connection.h"
#include "store/cut.h"
#include "store/history.h"
#include "store/runs.h"

#define STEP_PAGES "32"

/* Rows take up no more than this many times what they count for. */
#define OVERHEAD_FACTOR 2

/* Output goes before entries until it is down to this part of the limit. */
#define OUTPUT_SHARE_DIVISOR 4

/* Free pages that are left for new rows to use. */
#define SPARE_PAGES 64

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

struct retention {
    struct wall horizon;
    int64_t max_bytes;
    int64_t after_job;
    struct entry_place place; /* in the job after that */
    struct retention_quota *owners;
    int64_t user_job_bytes; /* of users' present jobs, in this sweep so far */
    bool swept, shrunk;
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
    int64_t freed;

    if (cut_step(store, job, &cut, &retention->place, &freed)) {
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
