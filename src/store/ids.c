#include "store/ids.h"

#include "config/settings.h"
#include "store/tables.h"

struct stored_id_count {
    const char *kind;
    int64_t count;
    bool intact;
};

static const struct sql_column id_count_columns[] = {
    COLUMN("kind", stored_id_count, kind, 0),
    COLUMN("count", stored_id_count, count, 0),
    CHECKSUM_COLUMN(stored_id_count, intact),
};
static const struct sql_table id_counts_table = {COLUMNS(id_count_columns)};

/* These names are stored. */
static const char *const kind_names[ID_KINDS] = {
    [ID_FIELD] = "field",
    [ID_RESULT] = "result",
    [ID_TRIGGER] = "trigger",
    [ID_FILE_FORMAT] = "file format",
    [ID_NOTIFIER_KIND] = "notifier kind",
};

/* Each finds the rows with a checksum that hold an id of ? or more. */
static const struct {
    enum id_kind kind;
    const struct sql_table *table;
    const char *text;
} searches[] = {
    {ID_FIELD, &jobs_table, "SELECT {columns} FROM jobs WHERE highest_field(def) >= ?"},
    {ID_FIELD, &outbox_table, "SELECT {columns} FROM outbox WHERE highest_field(def) >= ?"},
    {ID_RESULT, &states_table, "SELECT {columns} FROM states WHERE highest_result(recent) >= ?"},
    {ID_FILE_FORMAT, &sources_table, "SELECT {columns} FROM sources WHERE format >= ?"},
};

int64_t ids_count(enum id_kind kind)
{
    int64_t counts[ID_KINDS] = {
        [ID_FIELD] = FIELD_COUNT,
        [ID_RESULT] = RESULT_COUNT,
        [ID_TRIGGER] = TRIGGER_COUNT,
        [ID_NOTIFIER_KIND] = NOTIFIER_KINDS,
    };

    while (file_format_names[counts[ID_FILE_FORMAT]])
        counts[ID_FILE_FORMAT]++;
    return counts[kind];
}

int64_t ids_highest_result(int64_t recent)
{
    const struct record record = {.recent = recent};
    int64_t highest = 0;

    for (int age = 0; age < RECENT_MAX; age++)
        highest = MAX(highest, (int64_t)record_result(&record, age));
    return highest;
}

static void highest_result(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    sqlite3_result_int64(context, ids_highest_result(sqlite3_value_int64(values[0])));
}

/* Unlike DEF_EACH, this is safe on a damaged definition. */
static void highest_field(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct sql_value def = sql_value_of(values[0], false);
    const char *items = def.data;
    int64_t highest = 0;

    (void)count;
    for (size_t at = 0; at < def.size; at += strnlen(items + at, def.size - at) + 1)
        highest = MAX(highest, (int64_t)item_field(items + at));
    sqlite3_result_int64(context, highest);
}

/* 0 if there is none, or its row is damaged. */
static int64_t recorded_count(struct store *store, enum id_kind kind)
{
    sqlite3_stmt *statement =
        sql_query(store, &id_counts_table, "SELECT {columns} FROM id_counts WHERE kind = ?",
                  VALUES(sql_text(kind_names[kind])));
    struct stored_id_count stored;
    bool found = sql_next(store, statement, &id_counts_table, &stored) && stored.intact;

    sql_done(statement);
    return found ? stored.count : 0;
}

static bool has_intact_row(struct store *store, const struct sql_table *table, const char *text,
                           int64_t count)
{
    sqlite3_stmt *statement = sql_query(store, table, text, VALUES(sql_int(count)));
    union {
        struct stored_job job;
        struct stored_notification notification;
        struct stored_source source;
    } row;
    bool intact = false;

    while (!intact && sql_next(store, statement, table, &row))
        intact = table_is_intact(table, &row);
    sql_done(statement);
    return intact;
}

static bool has_newer_id(struct store *store, enum id_kind kind)
{
    bool newer = recorded_count(store, kind) > ids_count(kind);

    for (size_t i = 0; !newer && i < ARRAY_SIZE(searches); i++) {
        newer = searches[i].kind == kind &&
                has_intact_row(store, searches[i].table, searches[i].text, ids_count(kind));
    }
    return newer;
}

bool ids_check(struct store *store, struct error *err)
{
    sql_add_function(store, "highest_field", 1, highest_field);
    sql_add_function(store, "highest_result", 1, highest_result);
    for (enum id_kind kind = 0; kind < ID_KINDS; kind++) {
        if (has_newer_id(store, kind))
            return error_set(err,
                             "%s is from a newer aecron (it uses a %s that this one does not "
                             "know); upgrade aecron, or restore a backup",
                             store->path, kind_names[kind]);
        /* Failing here would keep the daemon from saving the jobs that can still be read. */
        if (store->damaged)
            store->failed = store->damaged = false;
    }
    store_release(store);
    return store_check(store, err);
}

void ids_record(struct store *store)
{
    for (enum id_kind kind = 0; kind < ID_KINDS; kind++) {
        if (recorded_count(store, kind) != ids_count(kind))
            sql_put(store, &id_counts_table, "REPLACE INTO id_counts ({columns}) VALUES ({values})",
                    &(struct stored_id_count){.kind = kind_names[kind], .count = ids_count(kind)});
    }
}
