#include "store/sql.h"

#include "base/hash.h"

/* The linker merges equal texts, so one address may come with several tables. */
struct sql_statement {
    const char *text;
    const struct sql_table *table;
    sqlite3_stmt *prepared;
};

void sql_fail(struct store *store, int code)
{
    int primary = code & 0xff;
    bool from_system = primary == SQLITE_IOERR || primary == SQLITE_CANTOPEN;

    store->lacks_frames |=
        primary == SQLITE_IOERR && sqlite3_extended_errcode(store->db) == SQLITE_IOERR_SHORT_READ;
    store->damaged |= primary == SQLITE_CORRUPT || primary == SQLITE_NOTADB || store->lacks_frames;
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
    if (!store->db)
        sql_fail(store, SQLITE_CORRUPT);
    if (!store->failed)
        succeeded(store, sqlite3_exec(store->db, text, NULL, NULL, NULL));
}

void sql_add_function(struct store *store, const char *name, int count,
                      void (*function)(sqlite3_context *, int, sqlite3_value **))
{
    succeeded(store,
              sqlite3_create_function(store->db, name, count, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                      NULL, function, NULL, NULL));
}

static sqlite3_stmt *prepare(struct store *store, const struct sql_table *table, const char *text)
{
    uint64_t hash = hash_number(0, (uintptr_t)text);
    sqlite3_stmt *prepared;

    for (uint32_t probe = 0, at; index_next(&store->by_text, hash, &probe, &at);) {
        if (store->statements[at].text == text && store->statements[at].table == table)
            return store->statements[at].prepared;
    }
    char *expanded = table ? table_expand(table, text) : NULL;
    int code = sqlite3_prepare_v3(store->db, expanded ? expanded : text, -1,
                                  SQLITE_PREPARE_PERSISTENT, &prepared, NULL);
    free(expanded);
    if (!succeeded(store, code))
        return NULL;
    index_add(&store->by_text, hash, (uint32_t)store->statement_count);
    *ARRAY_PUSH(store->statements, store->statement_count) =
        (struct sql_statement){text, table, prepared};
    return prepared;
}

void sql_control(struct store *store, const char *text, int (*step)(sqlite3_stmt *))
{
    if (!store->db)
        sql_fail(store, SQLITE_CORRUPT);
    sqlite3_stmt *statement = store->failed ? NULL : prepare(store, NULL, text);
    int code = statement ? step(statement) : SQLITE_DONE;

    if (code != SQLITE_DONE)
        sql_fail(store, code);
    sql_done(statement);
}

static int bind(sqlite3_stmt *statement, int place, const struct sql_value *value)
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

sqlite3_stmt *sql_query(struct store *store, const struct sql_table *table, const char *text,
                        const struct sql_value *values, size_t count)
{
    if (!store->db || sqlite3_get_autocommit(store->db))
        sql_control(store, "BEGIN", sqlite3_step);
    sqlite3_stmt *statement = store->failed ? NULL : prepare(store, table, text);
    for (size_t i = 0; statement && i < count; i++) {
        if (!succeeded(store, bind(statement, (int)i + 1, &values[i])))
            return NULL;
    }
    return statement;
}

bool sql_step(struct store *store, sqlite3_stmt *statement)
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

bool sql_next(struct store *store, sqlite3_stmt *statement, const struct sql_table *table,
              void *object)
{
    if (!sql_step(store, statement))
        return false;
    table_read(table, statement, object);
    return true;
}

int sql_finish(struct store *store, sqlite3_stmt *statement)
{
    while (sql_step(store, statement))
        continue;
    return store->failed ? 0 : sqlite3_changes(store->db);
}

int sql_run(struct store *store, const char *text, const struct sql_value *values, size_t count)
{
    return sql_finish(store, sql_query(store, NULL, text, values, count));
}

void sql_put(struct store *store, const struct sql_table *table, const char *text,
             const void *object)
{
    struct sql_value values[TABLE_MAX_COLUMNS];

    table_pack(table, object, values);
    sql_finish(store, sql_query(store, table, text, values, table->count));
}

int64_t sql_number(struct store *store, const char *text, const struct sql_value *values,
                   size_t count)
{
    sqlite3_stmt *statement = sql_query(store, NULL, text, values, count);
    int64_t number = sql_step(store, statement) ? sqlite3_column_int64(statement, 0) : 0;

    sql_done(statement);
    return number;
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
