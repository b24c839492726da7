/* sql.h - statements, for the files of the store. Values are always bound, never spelt in SQL. */
#pragma once

#include <sqlite3.h>

#include "base/index.h"
#include "base/list.h"
#include "store/store.h"

#define SQL_PAGE_BYTES 4096

struct store {
    sqlite3 *db;
    char *path;
    struct statement *statements;
    size_t statement_count;
    struct index by_text;
    struct list deferred;
    size_t deferred_bytes;
    bool failed, damaged, had_journal;
    int code; /* of the failure */
    struct error failure;
};

struct value {
    int type; /* SQLITE_INTEGER and so on */
    int64_t number;
    const void *data;
    size_t size;
};

static inline struct value sql_int(int64_t number)
{
    return (struct value){.type = SQLITE_INTEGER, .number = number};
}

static inline struct value sql_blob(const void *data, size_t size)
{
    return (struct value){.type = SQLITE_BLOB, .data = size ? data : "", .size = size};
}

/* NULL gives NULL. */
struct value sql_text(const char *text);

/* The values of a statement: VALUES(sql_int(1), sql_text("a")). */
#define VALUES(...)                                                                                \
    (const struct value[]){__VA_ARGS__}, ARRAY_SIZE(((const struct value[]){__VA_ARGS__}))
#define NO_VALUES NULL, 0

/* SQLite has no checksums, so a damaged value reads like any other. Rows that decide what runs,
 * when and as whom therefore end in a seal: VALUES(SEALED(sql_int(1), sql_text("a"))). */
#define SEALED(...) __VA_ARGS__, sql_seal(VALUES(__VA_ARGS__))
struct value sql_seal(const struct value *values, size_t count);

/* Is column `seal` that of the columns from `first` up to it? NULL, for edits by hand, fits any. */
bool sql_seal_holds(sqlite3_stmt *statement, int first, int seal);

/* `text` must be a constant: statements are kept by its address. The values must last until the
 * statement is done with. NULL after a failure, which sql_next() and sql_done() accept. */
sqlite3_stmt *sql_query(struct store *store, const char *text, const struct value *values,
                        size_t count);

/* Is there another row? If not, the statement is done with. */
bool sql_next(struct store *store, sqlite3_stmt *statement);
void sql_done(sqlite3_stmt *statement);

/* Run it to its end. */
void sql_run(struct store *store, const char *text, const struct value *values, size_t count);

/* The first column of its first row, or 0. */
int64_t sql_number(struct store *store, const char *text, const struct value *values, size_t count);

/* Copy the values, and run it in the next commit. */
void sql_defer(struct store *store, const char *text, const struct value *values, size_t count);

/* Take back the deferred runs of `text` whose first value is `id`; false if there are none. */
bool sql_undefer(struct store *store, const char *text, int64_t id);

void sql_run_deferred(struct store *store);
void sql_drop_deferred(struct store *store);

/* Several statements with no values, outside the turn's transaction. */
void sql_script(struct store *store, const char *text);

void sql_fail(struct store *store, int code);
void sql_forget_statements(struct store *store);

/* Read a row's columns from left to right. */
struct columns {
    sqlite3_stmt *statement;
    int next;
};

int64_t columns_int(struct columns *columns);
struct wall columns_wall(struct columns *columns);

/* NULL for NULL. */
const char *columns_text(struct columns *columns);

/* Never NULL. */
const char *columns_blob(struct columns *columns, size_t *size);
