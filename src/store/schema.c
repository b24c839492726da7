#include "store/schema.h"

#include <assert.h>
#include <inttypes.h>

#include "job/result.h"

#define APPLICATION_ID 0x61656372 /* "aecr" */

static_assert(RESULT_CLAIMED == 1 && RESULT_RUNNING == 3 && RESULT_MISSED == 7 &&
                  TRIGGER_CATCHUP == 1,
              "the conditions in schema.h");

/* Step N leads to version N + 1. A released step never changes.
 * Instants are milliseconds since the Unix epoch, 0 if absent. Owner 0 is the admin. */
static const char *const migrations[] = {
    "CREATE TABLE migrations (version INTEGER PRIMARY KEY, applied TEXT, by_release TEXT);"

    "CREATE TABLE daemon (id INTEGER PRIMARY KEY CHECK (id = 1), next_row_id INTEGER,"
    " next_job_id INTEGER, era INTEGER, high_water INTEGER, alive_at INTEGER, rules INTEGER,"
    " boot_id TEXT, stopped INTEGER, marker INTEGER, seed INTEGER, last_at_number INTEGER,"
    " commits INTEGER, seal INTEGER);"

    "CREATE TABLE settings (id INTEGER PRIMARY KEY CHECK (id = 1), path TEXT, content BLOB);"

    "CREATE TABLE owners (uid INTEGER PRIMARY KEY, name TEXT);"

    /* A file's last good content is the rows of `jobs` that name it as their source. */
    "CREATE TABLE sources (id INTEGER PRIMARY KEY, path TEXT, format INTEGER, owner INTEGER,"
    " hash INTEGER, errors TEXT, seal INTEGER);"

    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, owner INTEGER, name TEXT, source INTEGER,"
    " line INTEGER, inherits INTEGER, cursor INTEGER, def BLOB, seal INTEGER);"
    "CREATE UNIQUE INDEX jobs_by_name ON jobs (owner, name);"

    /* Apart from `jobs` so that a run does not rewrite a definition. Its cursor prevails. */
    "CREATE TABLE states (job INTEGER PRIMARY KEY, cursor INTEGER, done INTEGER, gone_at INTEGER,"
    " last_run INTEGER, last_success INTEGER, watched_since INTEGER, recent INTEGER,"
    " last_duration INTEGER, failures INTEGER, alerted INTEGER, succeeded_tick INTEGER,"
    " triggered_tick INTEGER, paused_at INTEGER, paused_until INTEGER, pause_reason TEXT,"
    " seal INTEGER);"

    "CREATE TABLE runs (id INTEGER PRIMARY KEY, job INTEGER, owner INTEGER, era INTEGER,"
    " slot INTEGER, last_slot INTEGER, count INTEGER, trigger INTEGER, attempt INTEGER,"
    " result INTEGER, retry_id INTEGER, due INTEGER, started INTEGER, finished INTEGER,"
    " exit_code INTEGER, signal INTEGER, duration INTEGER, cpu INTEGER, max_rss INTEGER,"
    " output_bytes INTEGER, dropped_bytes INTEGER, reason TEXT, fence INTEGER);"
    "CREATE INDEX runs_by_job ON runs (job, era, slot);"
    "CREATE INDEX runs_by_slot ON runs (era, slot);"
    "CREATE INDEX runs_by_user ON runs (owner, era, slot) WHERE owner != 0;"
    "CREATE INDEX troubles_by_job ON runs (job, era, slot) WHERE " SQL_IS_TROUBLE ";"
    "CREATE INDEX troubles_by_slot ON runs (era, slot) WHERE " SQL_IS_TROUBLE ";"
    "CREATE INDEX tallies ON runs (era, slot) WHERE count > 1;"
    "CREATE INDEX open_runs ON runs (id) WHERE " SQL_IS_OPEN ";"

    /* The id is the run's, times 4096, plus the number of the piece. */
    "CREATE TABLE output (id INTEGER PRIMARY KEY, position INTEGER, data BLOB);"

    /* Roughly what each job's history takes up. */
    "CREATE TABLE usage (job INTEGER PRIMARY KEY, bytes INTEGER);"

    "CREATE TABLE events (id INTEGER PRIMARY KEY, time INTEGER, kind TEXT, text TEXT);"

    "CREATE TABLE outbox (id INTEGER PRIMARY KEY, owner INTEGER, job TEXT, label TEXT,"
    " channel INTEGER, created INTEGER, def BLOB, input BLOB, seal INTEGER);",
};

#define LATEST_VERSION ((int64_t)ARRAY_SIZE(migrations))

/* Is each table and index as the first `version` steps make it? Others may have been added. */
static bool is_intact(struct store *store, int64_t version)
{
    struct store model = {.path = store->path};
    bool intact = true;

    if (sqlite3_open(":memory:", &model.db) != SQLITE_OK)
        abort();
    for (int64_t step = 0; step < version; step++)
        sql_script(&model, migrations[step]);
    struct columns row = {sql_query(&model, "SELECT sql FROM sqlite_master", NO_VALUES), 0};
    for (; sql_next(&model, row.statement); row.next = 0) {
        const char *text = columns_text(&row);
        intact &= sql_number(store, "SELECT 1 FROM sqlite_master WHERE sql IS ?",
                             VALUES(sql_text(text))) == 1;
    }
    store_disconnect(&model);
    return intact;
}

bool schema_check(struct store *store, bool used, bool *current, struct error *err)
{
    int64_t id = sql_number(store, "PRAGMA application_id", NO_VALUES);
    int64_t version = sql_number(store, "PRAGMA user_version", NO_VALUES);
    int64_t objects = sql_number(store, "SELECT count(*) FROM sqlite_master", NO_VALUES);
    bool blank = objects == 0 && id == 0 && version == 0;
    bool newer = id == APPLICATION_ID && version > LATEST_VERSION;
    bool foreign =
        id != APPLICATION_ID && objects > 0 &&
        !sql_number(store, "SELECT 1 FROM sqlite_master WHERE name = 'open_runs'", NO_VALUES);

    if (used && !newer && !foreign &&
        !(id == APPLICATION_ID && version > 0 && is_intact(store, version)) && !store->failed)
        sql_fail(store, SQLITE_CORRUPT);
    /* These statements are right for any database of ours. */
    store->damaged |= used && store->failed && store->code == SQLITE_ERROR;
    if (!store_check(store, err))
        return false;
    store_release(store);
    if (id != APPLICATION_ID && !blank)
        return error_set(err,
                         "%s is not a database of aecron's; move it away, or give another "
                         "--state-dir",
                         store->path);
    if (version < 0 || version > LATEST_VERSION)
        return error_set(err,
                         "%s is from a newer aecron (schema version %" PRId64 ", and this one "
                         "knows %" PRId64 "); upgrade aecron, or restore a backup",
                         store->path, version, LATEST_VERSION);
    *current = version == LATEST_VERSION;
    return true;
}

void schema_migrate(struct store *store)
{
    int64_t version = sql_number(store, "PRAGMA user_version", NO_VALUES);

    while (version < LATEST_VERSION) {
        sql_script(store, migrations[version++]);
        sql_run(store, "INSERT INTO migrations VALUES (?, datetime('now'), ?)",
                VALUES(sql_int(version), sql_text(PACKAGE_VERSION)));
    }
    char *stamp = mem_printf("PRAGMA application_id = %d; PRAGMA user_version = %" PRId64,
                             APPLICATION_ID, version);
    sql_script(store, stamp);
    free(stamp);
}
