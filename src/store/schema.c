#include "store/schema.h"

#include <assert.h>
#include <inttypes.h>

#include "job/def.h"
#include "store/at_jobs.h"

#define APPLICATION_ID 0x61656372 /* "aecr" */

/* For step 2: `recent` with its ten results widened from 4 bits to 6. */
#define WIDE_RECENT                                                                                \
    "(recent & 0xf) | ((recent & 0xf0) << 2) | ((recent & 0xf00) << 4) | ((recent & 0xf000) << 6)" \
    " | ((recent & 0xf0000) << 8) | ((recent & 0xf00000) << 10) | ((recent & 0xf000000) << 12)"    \
    " | ((recent & 0xf0000000) << 14) | ((recent & 0xf00000000) << 16)"                            \
    " | ((recent & 0xf000000000) << 18)"
#define STATE_CHECKSUM(recent)                                                                     \
    "checksum(job, cursor, done, gone_at, last_run, last_success, watched_since, " recent ","      \
    " last_duration, failures, alerted, succeeded_tick, triggered_tick, paused_at, paused_until,"  \
    " pause_reason)"
#define NEW_CHECKSUM                                                                               \
    "CASE seal WHEN " STATE_CHECKSUM("recent") " THEN " STATE_CHECKSUM(WIDE_RECENT) " ELSE seal "  \
                                                                                    "END"

#define JOB_CHECKSUM(def) "checksum(id, owner, name, source, line, inherits, cursor, " def ")"
#define PACKED_AT_JOB "pack_at_job(def, (SELECT gone_at FROM states WHERE job = id))"
#define PACKED_AT_JOB_CHECKSUM JOB_CHECKSUM(PACKED_AT_JOB)
#define IS_INTACT_JOB "seal = " JOB_CHECKSUM("def")

/* Step N leads to version N + 1. A released step never changes, and any number of a result in it is
 * that of its own release. Instants are milliseconds since the Unix epoch, or 0 if absent. Owner 0
 * is the admin. The column `seal` is a checksum. */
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

    /* Apart from `jobs`, so that a run does not rewrite a definition. The cursor here prevails. */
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
    "CREATE INDEX troubles_by_job ON runs (job, era, slot) WHERE result >= 7;"
    "CREATE INDEX troubles_by_slot ON runs (era, slot) WHERE result >= 7;"
    "CREATE INDEX tallies ON runs (era, slot) WHERE count > 1;"
    "CREATE INDEX open_runs ON runs (id) WHERE result <= 3;"

    /* The id is the run's, times 4096, plus the number of the piece. */
    "CREATE TABLE output (id INTEGER PRIMARY KEY, position INTEGER, data BLOB);"

    /* Roughly what each job's history takes up. */
    "CREATE TABLE usage (job INTEGER PRIMARY KEY, bytes INTEGER);"

    "CREATE TABLE events (id INTEGER PRIMARY KEY, time INTEGER, kind TEXT, text TEXT);"

    "CREATE TABLE outbox (id INTEGER PRIMARY KEY, owner INTEGER, job TEXT, label TEXT,"
    " channel INTEGER, created INTEGER, def BLOB, input BLOB, seal INTEGER);",

    "ALTER TABLE daemon ADD COLUMN last_event INTEGER DEFAULT 0;"

    "ALTER TABLE states ADD COLUMN longest_success INTEGER DEFAULT 0;"

    /* A row that was damaged keeps its old checksum, so that the damage is still found. */
    "UPDATE states SET recent = " WIDE_RECENT ", seal = " NEW_CHECKSUM " WHERE recent;"

    /* The indexes go by traits of the result, so that a new result needs no new index. */
    "ALTER TABLE runs ADD COLUMN is_open INTEGER DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN is_trouble INTEGER DEFAULT 0;"
    "UPDATE runs SET is_open = 1 WHERE result <= 3;"
    "UPDATE runs SET is_trouble = 1 WHERE result >= 7;"
    "DROP INDEX troubles_by_job; DROP INDEX troubles_by_slot; DROP INDEX open_runs;"
    "CREATE INDEX troubles_by_job ON runs (job, era, slot) WHERE is_trouble;"
    "CREATE INDEX troubles_by_slot ON runs (era, slot) WHERE is_trouble;"
    "CREATE INDEX open_runs ON runs (id) WHERE is_open;"

    /* See history.c. */
    "DROP INDEX tallies;"
    "CREATE INDEX long_runs ON runs (era, length(max(finished, last_slot) - slot), slot)"
    " WHERE max(finished, last_slot) - slot >= 10000;"

    /* For retention.c. `output` is the part of `bytes` that is output. */
    "CREATE INDEX outputs_by_job ON runs (job, era, slot) WHERE output_bytes > dropped_bytes;"
    "ALTER TABLE usage ADD COLUMN output INTEGER DEFAULT 0;"
    "UPDATE usage SET output = (SELECT ifnull(sum(output_bytes - dropped_bytes), 0) FROM runs"
    " WHERE job = usage.job AND output_bytes > dropped_bytes);"

    "ALTER TABLE states ADD COLUMN paused_by_admin INTEGER DEFAULT 0;"
    "ALTER TABLE states ADD COLUMN paused_by INTEGER DEFAULT 0;"
    "ALTER TABLE states ADD COLUMN resumed_tick INTEGER DEFAULT 0;"
    "ALTER TABLE states ADD COLUMN boot_from INTEGER DEFAULT 0;"
    "ALTER TABLE states ADD COLUMN repeat_from INTEGER DEFAULT 0;"
    "ALTER TABLE states ADD COLUMN variables_id INTEGER DEFAULT 0;"
    "ALTER TABLE states ADD COLUMN has_had_variables INTEGER DEFAULT 0;"
    "ALTER TABLE states ADD COLUMN former_parents TEXT;"
    "CREATE TABLE windows (id INTEGER PRIMARY KEY, owner INTEGER, pattern TEXT, begins INTEGER,"
    " ends INTEGER, reason TEXT, set_by INTEGER, state INTEGER, opened_tick INTEGER,"
    " tag TEXT, lock TEXT, seal INTEGER);"

    "CREATE TABLE locks (id INTEGER PRIMARY KEY, owner INTEGER, name TEXT, capacity INTEGER,"
    " seal INTEGER);"

    /* See job/variables.h. */
    "ALTER TABLE runs ADD COLUMN variables_bytes INTEGER DEFAULT 0;"
    "CREATE TABLE variables (id INTEGER PRIMARY KEY, text TEXT, seal INTEGER);"
    "CREATE TRIGGER drop_variables AFTER DELETE ON runs WHEN old.variables_bytes"
    " BEGIN DELETE FROM variables WHERE id = old.id; END;"

    /* See engine/pipeline/ends.h. */
    "CREATE TABLE slot_ends (id INTEGER PRIMARY KEY, owner INTEGER, name TEXT, slot INTEGER,"
    " last_slot INTEGER, count INTEGER, result INTEGER, reason TEXT, tick INTEGER, asked INTEGER,"
    " in_order INTEGER, in_doubt INTEGER, seal INTEGER);"

    /* See engine/pipeline/replays.h. */
    "CREATE TABLE replays (id INTEGER PRIMARY KEY, owner INTEGER, job INTEGER, caller INTEGER,"
    " name TEXT, env BLOB, state INTEGER, begins INTEGER, ends INTEGER, reached INTEGER,"
    " only_failed INTEGER, overrides_pause INTEGER, parallel INTEGER, total INTEGER,"
    " succeeded INTEGER, failed INTEGER, passed_over INTEGER, busy_lanes INTEGER,"
    " failing_lanes INTEGER, seal INTEGER);"
    "ALTER TABLE runs ADD COLUMN earlier_attempts INTEGER DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN asked INTEGER DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN caller INTEGER DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN replay INTEGER DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN lane INTEGER DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN is_claimed INTEGER DEFAULT 0;"

    /* For cut.c: runs that wait, that follow a parent, or that are part of a plan. */
    "CREATE INDEX open_steps ON runs (owner, slot)"
    " WHERE is_open AND (result = 2 OR trigger = 3 OR asked >= 3);"

    /* See runs.h. */
    "CREATE TABLE latest_runs (id INTEGER PRIMARY KEY, job INTEGER, owner INTEGER, era INTEGER,"
    " slot INTEGER, last_slot INTEGER, count INTEGER, trigger INTEGER, attempt INTEGER,"
    " result INTEGER, retry_id INTEGER, due INTEGER, started INTEGER, finished INTEGER,"
    " exit_code INTEGER, signal INTEGER, duration INTEGER, cpu INTEGER, max_rss INTEGER,"
    " output_bytes INTEGER, dropped_bytes INTEGER, reason TEXT, fence INTEGER,"
    " earlier_attempts INTEGER, asked INTEGER, caller INTEGER, replay INTEGER, lane INTEGER,"
    " is_claimed INTEGER, is_open INTEGER, is_trouble INTEGER, variables_bytes INTEGER,"
    " output BLOB);"

    /* See at_jobs.h. */
    "PRAGMA secure_delete = ON;"
    "UPDATE jobs SET def = " PACKED_AT_JOB ", seal = " PACKED_AT_JOB_CHECKSUM
    " WHERE pack_at_job(def, 1) NOT NULL AND " IS_INTACT_JOB ";"
    "PRAGMA secure_delete = FAST;"

    /* See daemon/common/owners.h. A name from schema 1 was only the last one seen. */
    "ALTER TABLE owners ADD COLUMN is_bound INTEGER DEFAULT 0;"

    /* See events.c. */
    "ALTER TABLE events ADD COLUMN actor INTEGER DEFAULT -1;"
    "ALTER TABLE events ADD COLUMN number INTEGER;"
    "UPDATE events SET number = id;"
    "CREATE INDEX events_by_actor ON events (actor, number);"

    /* See ids.h. */
    "CREATE TABLE id_counts (kind TEXT PRIMARY KEY, count INTEGER, seal INTEGER) WITHOUT ROWID;",
};

static_assert(ARRAY_SIZE(migrations) == SCHEMA_VERSION, "one step for each version");

struct schema_object {
    const char *sql;
};

static const struct sql_column schema_object_columns[] = {COLUMN("sql", schema_object, sql, 0)};
static const struct sql_table schema_objects = {COLUMNS(schema_object_columns)};

static void checksum(sqlite3_context *context, int count, sqlite3_value **values)
{
    uint64_t sum = 0;

    for (int i = 0; i < count; i++) {
        struct sql_value value = sql_value_of(values[i], false);
        sum = table_checksum_add(sum, &value);
    }
    sqlite3_result_int64(context, (int64_t)sum);
}

/* The arguments are a definition, and whether its job is gone. NULL unless it is an at job's. */
static void pack_at_job(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct sql_value def = sql_value_of(values[0], false);
    struct buf packed = {0};

    (void)count;
    if (def_is_sound(def.data, def.size) &&
        at_jobs_pack(&packed, def.data, sqlite3_value_int64(values[1]) != 0))
        sqlite3_result_blob64(context, packed.data, packed.len, free);
}

static void add_functions(struct store *store)
{
    sql_add_function(store, "checksum", -1, checksum);
    sql_add_function(store, "pack_at_job", 2, pack_at_job);
}

/* Is each table and index as the first `version` steps make it? Others may have been added. */
static bool is_intact(struct store *store, int64_t version)
{
    struct store model = {.path = store->path};
    struct schema_object object;
    bool intact = true;

    if (sqlite3_open(":memory:", &model.db) != SQLITE_OK)
        abort();
    add_functions(&model);
    for (int64_t step = 0; step < version; step++)
        sql_script(&model, migrations[step]);
    sqlite3_stmt *statement =
        sql_query(&model, &schema_objects, "SELECT {columns} FROM sqlite_master", NO_VALUES);
    while (sql_next(&model, statement, &schema_objects, &object))
        intact &= sql_number(store, "SELECT 1 FROM sqlite_master WHERE sql IS ?",
                             VALUES(sql_text(object.sql))) == 1;
    store_disconnect(&model);
    return intact;
}

static bool has_object(struct store *store, const char *name)
{
    return sql_number(store, "SELECT 1 FROM sqlite_master WHERE name = ?", VALUES(sql_text(name)));
}

/* A dump does not keep user_version. The recipe for salvage in aecrond(8) sets it to 1 whatever the
 * schema was, and the table `migrations` tells the rest. */
static int64_t read_version(struct store *store)
{
    int64_t version = sql_number(store, "PRAGMA user_version", NO_VALUES);

    while (version > 0 && version < SCHEMA_VERSION && has_object(store, "migrations") &&
           sql_number(store, "SELECT 1 FROM migrations WHERE version = ?",
                      VALUES(sql_int(version + 1))))
        version++;
    return version;
}

bool schema_check(struct store *store, bool used, int64_t *version, struct error *err)
{
    bool ours = sql_number(store, "PRAGMA application_id", NO_VALUES) == APPLICATION_ID;
    bool empty = sql_number(store, "SELECT count(*) FROM sqlite_master", NO_VALUES) == 0;
    bool blank = empty && !sql_number(store, "PRAGMA application_id", NO_VALUES) &&
                 !sql_number(store, "PRAGMA user_version", NO_VALUES);
    bool foreign = !ours && !empty && !has_object(store, "open_runs");

    *version = ours ? read_version(store) : 0;
    if (used && !foreign && *version <= SCHEMA_VERSION &&
        !(*version > 0 && is_intact(store, *version)) && !store->failed)
        sql_fail(store, SQLITE_CORRUPT);
    /* The statements above are valid in any database of ours, so an error in one means damage. */
    store->damaged |= used && store->failed && store->code == SQLITE_ERROR;
    if (!store_check(store, err))
        return false;
    store_release(store);
    if (!ours && !blank)
        return error_set(err,
                         "%s is not a database of aecron's; move it away, or give another "
                         "--state-dir",
                         store->path);
    if (*version < 0 || *version > SCHEMA_VERSION)
        return error_set(err,
                         "%s is from a newer aecron (schema version %" PRId64 ", and this one "
                         "knows %d); upgrade aecron, or restore a backup",
                         store->path, *version, SCHEMA_VERSION);
    return true;
}

void schema_migrate(struct store *store, int64_t version)
{
    if (sql_number(store, "PRAGMA user_version", NO_VALUES) == SCHEMA_VERSION)
        return;
    add_functions(store);
    store->owes_wipe = version > 0;
    while (version < SCHEMA_VERSION) {
        sql_script(store, migrations[version++]);
        sql_run(store,
                "INSERT INTO migrations (version, applied, by_release)"
                " VALUES (?, datetime('now'), ?)",
                VALUES(sql_int(version), sql_text(PACKAGE_VERSION)));
    }
    char *header = mem_printf("PRAGMA application_id = %d; PRAGMA user_version = %d",
                              APPLICATION_ID, SCHEMA_VERSION);
    sql_script(store, header);
    free(header);
}
