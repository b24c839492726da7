/* sql.h - the connection and its statements, for the files of the store.
 *
 * Values are always bound, never spelt in SQL. */
#pragma once

#include <sys/types.h>

#include "base/index.h"
#include "store/store.h"
#include "store/table.h"

/* A commit writes each page that it changes in full, so small pages mean small commits. */
#define SQL_PAGE_BYTES 1024

enum store_role {
    STORE_ROLE_OWNER,   /* the daemon's connection, while it may write */
    STORE_ROLE_READER,  /* the same after store_share() */
    STORE_ROLE_PROCESS, /* that of aecron-store */
};

struct store {
    sqlite3 *db;
    char *path;
    enum store_role role;
    bool exclusive; /* no other process can open the database */
    bool had_journal, skips_syncs;
    bool owes_wipe;                     /* the journal may hold secrets that have been deleted */
    ino_t journal_inode, shm_inode;     /* 0 for a file that is not there */
    int64_t page_bytes, journal_frames; /* for aecron-store: what a checkpoint would copy */

    struct sql_statement *statements;
    size_t statement_count;
    struct index by_text;

    bool failed, damaged;
    bool lacks_frames; /* the damage is a journal that ends before its index says */
    int code;          /* of the failure */
    struct error failure;

    const struct history_pending *pending;

    /* These last until the end of the transaction. */
    struct overlay *overlay;
    int staged_rows; /* see runs.h */
    bool settled;
};

/* Begin or end a transaction, by giving a statement to `step`. `text` must be a constant. */
void sql_control(struct store *store, const char *text, int (*step)(sqlite3_stmt *));

/* Begin a statement, and a transaction if none is open. `text` must be a constant, since prepared
 * statements are kept by its address. Its placeholders are filled in from `table`, which may be
 * NULL; see table_expand(). The values must last until sql_done().
 *
 * Gives NULL after a failure, which sql_step() and sql_done() accept. */
sqlite3_stmt *sql_query(struct store *store, const struct sql_table *table, const char *text,
                        const struct sql_value *values, size_t count);

/* Is there another row? If not, sql_done() has been called. */
bool sql_step(struct store *store, sqlite3_stmt *statement);
void sql_done(sqlite3_stmt *statement);

/* sql_step(), and then read the row into the structure that `table` describes. The structure's
 * pointers hold until the next step. */
bool sql_next(struct store *store, sqlite3_stmt *statement, const struct sql_table *table,
              void *object);

/* Run a statement to its end. Each gives the number of rows inserted, updated or deleted. */
int sql_finish(struct store *store, sqlite3_stmt *statement);
int sql_run(struct store *store, const char *text, const struct sql_value *values, size_t count);

/* Run a statement whose {values} are the members of `object`. */
void sql_put(struct store *store, const struct sql_table *table, const char *text,
             const void *object);

/* The answer to a query for one number, or 0 if it has no rows. */
int64_t sql_number(struct store *store, const char *text, const struct sql_value *values,
                   size_t count);

/* Run several statements that have no values. This begins no transaction. */
void sql_script(struct store *store, const char *text);

/* Define a function for queries; a `count` of -1 allows any number of arguments. No table or index
 * may use one, since sqlite3(1) does not have it. */
void sql_add_function(struct store *store, const char *name, int count,
                      void (*function)(sqlite3_context *, int, sqlite3_value **));

/* Note a failure, unless there has been one since the last store_check(). */
void sql_fail(struct store *store, int code);
void sql_forget_statements(struct store *store);

/* As store_commits(), but as the open transaction sees it. */
static inline int64_t sql_commits(struct store *store)
{
    return sql_number(store, "SELECT commits FROM daemon", NO_VALUES);
}
