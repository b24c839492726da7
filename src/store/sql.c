#include "store/sql.h"

#include <string.h>

#include "base/hash.h"

struct statement {
    const char *text;
    sqlite3_stmt *prepared;
};

struct deferred {
    struct link link;
    const char *text;
    size_t size, count;
    struct value values[]; /* then their data */
};

struct value sql_text(const char *text)
{
    if (!text)
        return (struct value){.type = SQLITE_NULL};
    return (struct value){.type = SQLITE_TEXT, .data = text, .size = strlen(text)};
}

static uint64_t mix(uint64_t seal, struct value value)
{
    return value.size ? hash_bytes(seal, value.data, value.size)
                      : hash_number(seal, (uint64_t)value.number);
}

struct value sql_seal(const struct value *values, size_t count)
{
    uint64_t seal = 0;

    for (size_t i = 0; i < count; i++)
        seal = mix(seal, values[i]);
    return sql_int((int64_t)seal);
}

bool sql_seal_holds(sqlite3_stmt *statement, int first, int seal)
{
    uint64_t found = 0;

    if (sqlite3_column_type(statement, seal) == SQLITE_NULL)
        return true;
    for (struct columns row = {statement, first}; row.next < seal;) {
        struct value value = {0};
        if (sqlite3_column_type(statement, row.next) == SQLITE_INTEGER)
            value.number = columns_int(&row);
        else
            value.data = columns_blob(&row, &value.size);
        found = mix(found, value);
    }
    return (int64_t)found == sqlite3_column_int64(statement, seal);
}

void sql_fail(struct store *store, int code)
{
    int primary = code & 0xff;
    bool from_system = primary == SQLITE_IOERR || primary == SQLITE_CANTOPEN;

    store->damaged |= primary == SQLITE_CORRUPT || primary == SQLITE_NOTADB;
    if (store->failed)
        return;
    store->failed = true;
    store->code = primary;
    error_format(
        &store->failure, from_system ? sqlite3_system_errno(store->db) : 0, "%s: %s", store->path,
        sqlite3_errcode(store->db) == primary ? sqlite3_errmsg(store->db) : sqlite3_errstr(code));
}

static bool succeeded(struct store *store, int code)
{
    if (code != SQLITE_OK)
        sql_fail(store, code);
    return code == SQLITE_OK;
}

void sql_script(struct store *store, const char *text)
{
    if (!store->failed)
        succeeded(store, sqlite3_exec(store->db, text, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct store *store, const char *text)
{
    uint64_t hash = hash_number(0, (uintptr_t)text);
    sqlite3_stmt *prepared;

    for (uint32_t probe = 0, at; index_next(&store->by_text, hash, &probe, &at);) {
        if (store->statements[at].text == text)
            return store->statements[at].prepared;
    }
    if (!succeeded(store, sqlite3_prepare_v3(store->db, text, -1, SQLITE_PREPARE_PERSISTENT,
                                             &prepared, NULL)))
        return NULL;
    index_add(&store->by_text, hash, (uint32_t)store->statement_count);
    *ARRAY_PUSH(store->statements, store->statement_count) = (struct statement){text, prepared};
    return prepared;
}

static int bind(sqlite3_stmt *statement, int place, const struct value *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, place, value->number);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, place, value->data, (int)value->size, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob(statement, place, value->data, (int)value->size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, place);
    }
}

sqlite3_stmt *sql_query(struct store *store, const char *text, const struct value *values,
                        size_t count)
{
    if (!store->db)
        sql_fail(store, SQLITE_CORRUPT);
    else if (sqlite3_get_autocommit(store->db))
        sql_script(store, "BEGIN");
    sqlite3_stmt *statement = store->failed ? NULL : prepare(store, text);
    for (size_t i = 0; statement && i < count; i++) {
        if (!succeeded(store, bind(statement, (int)i + 1, &values[i])))
            return NULL;
    }
    return statement;
}

bool sql_next(struct store *store, sqlite3_stmt *statement)
{
    int code = !statement || store->failed ? SQLITE_DONE : sqlite3_step(statement);

    if (code == SQLITE_ROW)
        return true;
    if (code != SQLITE_DONE)
        sql_fail(store, code);
    sql_done(statement);
    return false;
}

void sql_done(sqlite3_stmt *statement)
{
    sqlite3_reset(statement);
}

void sql_run(struct store *store, const char *text, const struct value *values, size_t count)
{
    sqlite3_stmt *statement = sql_query(store, text, values, count);

    while (sql_next(store, statement))
        continue;
}

int64_t sql_number(struct store *store, const char *text, const struct value *values, size_t count)
{
    sqlite3_stmt *statement = sql_query(store, text, values, count);
    int64_t number = sql_next(store, statement) ? sqlite3_column_int64(statement, 0) : 0;

    sql_done(statement);
    return number;
}

void sql_defer(struct store *store, const char *text, const struct value *values, size_t count)
{
    size_t size = sizeof(struct deferred) + count * sizeof(*values);

    for (size_t i = 0; i < count; i++)
        size += values[i].size;
    struct deferred *deferred = mem_resize(NULL, size, 1);
    *deferred = (struct deferred){.text = text, .size = size, .count = count};
    char *data = (char *)&deferred->values[count];
    for (size_t i = 0; i < count; i++) {
        deferred->values[i] = values[i];
        deferred->values[i].data = data;
        if (values[i].size > 0)
            data = mempcpy(data, values[i].data, values[i].size);
    }
    list_append(&store->deferred, &deferred->link);
    store->deferred_bytes += size;
}

bool sql_undefer(struct store *store, const char *text, int64_t id)
{
    size_t before = store->deferred.count;

    LIST_EACH (deferred, &store->deferred, struct deferred, link) {
        if (deferred->text == text && deferred->values[0].number == id) {
            list_remove(&store->deferred, &deferred->link);
            store->deferred_bytes -= deferred->size;
            free(deferred);
        }
    }
    return store->deferred.count < before;
}

void sql_run_deferred(struct store *store)
{
    LIST_EACH (deferred, &store->deferred, struct deferred, link)
        sql_run(store, deferred->text, deferred->values, deferred->count);
}

void sql_drop_deferred(struct store *store)
{
    LIST_EACH (deferred, &store->deferred, struct deferred, link)
        free(deferred);
    store->deferred = (struct list){0};
    store->deferred_bytes = 0;
}

void sql_forget_statements(struct store *store)
{
    for (size_t i = 0; i < store->statement_count; i++)
        sqlite3_finalize(store->statements[i].prepared);
    free(store->statements);
    store->statements = NULL;
    store->statement_count = 0;
    index_destroy(&store->by_text);
}

int64_t columns_int(struct columns *columns)
{
    return sqlite3_column_int64(columns->statement, columns->next++);
}

struct wall columns_wall(struct columns *columns)
{
    return (struct wall){columns_int(columns)};
}

const char *columns_text(struct columns *columns)
{
    return (const char *)sqlite3_column_text(columns->statement, columns->next++);
}

const char *columns_blob(struct columns *columns, size_t *size)
{
    const char *data = sqlite3_column_blob(columns->statement, columns->next);

    *size = (size_t)sqlite3_column_bytes(columns->statement, columns->next++);
    return data ? data : "";
}
