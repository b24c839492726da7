#include "store/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "store/schema.h"
#include "sys/file.h"

#define BACKUP_STEP_PAGES 64

/* auto_vacuum must come before the journal mode. A small journal keeps each checkpoint short, and
 * the kernel caches pages well enough that a large cache would only add to our memory. */
#define PRAGMAS                                                                                    \
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"           \
    "PRAGMA wal_autocheckpoint = 400; PRAGMA journal_size_limit = 2097152;"                        \
    "PRAGMA cache_size = -1000; PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON;"

struct store_backup {
    sqlite3 *db;
    sqlite3_backup *copying;
    int code;
};

static struct store *connect_to(const char *path, enum store_mode mode, bool alone)
{
    struct store *store = mem_zalloc(sizeof(*store));
    int flags =
        mode == STORE_READ_ONLY ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    int code = sqlite3_open_v2(path, &store->db, flags | SQLITE_OPEN_NOMUTEX, NULL);

    store->path = mem_strdup(path);
    if (code != SQLITE_OK) {
        sql_fail(store, code);
        return store;
    }
    /* Until it is known to be ours and sound, closing must not write to it. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (alone)
        sql_script(store, "PRAGMA locking_mode = EXCLUSIVE");
    return store;
}

static bool set_up(struct store *store, enum store_mode mode, struct error *err)
{
    bool current;

    if (!store_check(store, err) || !schema_check(store, &current, err))
        return false;
    if (mode == STORE_READ_ONLY)
        return current || error_set(err, "%s has to be opened by aecrond first", store->path);
    if (!current)
        sql_script(store, "PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL");
    sql_script(store, PRAGMAS);
    if (!current)
        schema_migrate(store);
    /* A misspelt or refused pragma is silently ignored. */
    if (sql_number(store,
                   "SELECT journal_mode = 'wal' AND synchronous = 2"
                   " FROM pragma_journal_mode, pragma_synchronous",
                   NO_VALUES) != 1 &&
        !store->failed)
        return error_set(err, "%s: this file system cannot hold a write-ahead log", store->path);
    if (!store_commit(store, err))
        return false;
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return true;
}

struct store *store_open(const char *path, enum store_mode mode, bool *damaged, struct error *err)
{
    /* On a full disk the file that shares the journal's index with other readers cannot be made. */
    for (int alone = 0; alone <= 1; alone++) {
        struct store *store = connect_to(path, mode, alone);
        if (set_up(store, mode, err))
            return store;
        bool no_room = store->code == SQLITE_FULL || store->code == SQLITE_IOERR;
        *damaged = store->damaged;
        store_close(store);
        if (!no_room)
            break;
    }
    return NULL;
}

void store_disconnect(struct store *store)
{
    sql_forget_statements(store);
    if (store->db && store->damaged)
        sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close_v2(store->db);
    store->db = NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    store_disconnect(store);
    sql_drop_deferred(store);
    free(store->path);
    free(store);
}

void store_succeed(struct store *store, struct store *old)
{
    if (!old)
        return;
    store->deferred = old->deferred;
    store->deferred_bytes = old->deferred_bytes;
    old->deferred = (struct list){0};
    store_close(old);
}

char *store_set_aside(const char *path, struct wall now, struct error *err)
{
    /* The database goes last: a new one must never meet the old journal. */
    static const char *const suffixes[] = {"-shm", "-wal", ""};
    char *aside = mem_printf("%s.damaged-%" PRId64, path, now.ms);
    bool ok = access(aside, F_OK) < 0 || error_set(err, "%s is in the way", aside);

    for (size_t i = 0; ok && i < ARRAY_SIZE(suffixes); i++) {
        char *from = mem_printf("%s%s", path, suffixes[i]);
        char *to = mem_printf("%s%s", aside, suffixes[i]);
        if (rename(from, to) < 0 && errno != ENOENT)
            ok = error_errno(err, "cannot rename %s", from);
        free(from);
        free(to);
    }
    if (ok && file_sync_parent(path, err))
        return aside;
    free(aside);
    return NULL;
}

size_t store_deferred_bytes(const struct store *store)
{
    return store->deferred_bytes;
}

bool store_check(struct store *store, struct error *err)
{
    if (!store->failed)
        return true;
    *err = store->failure;
    store->failed = false;
    store_release(store);
    return false;
}

bool store_commit(struct store *store, struct error *err)
{
    sql_run_deferred(store);
    if (!store->db)
        sql_fail(store, SQLITE_CORRUPT);
    else if (!sqlite3_get_autocommit(store->db))
        sql_script(store, "COMMIT");
    if (!store_check(store, err))
        return false;
    sql_drop_deferred(store);
    return true;
}

void store_release(struct store *store)
{
    if (store->db && !sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
}

bool store_is_damaged(const struct store *store)
{
    return store->damaged;
}

int64_t store_used_bytes(struct store *store)
{
    return (sql_number(store, "PRAGMA page_count", NO_VALUES) -
            sql_number(store, "PRAGMA freelist_count", NO_VALUES)) *
           SQL_PAGE_BYTES;
}

struct store_backup *store_backup_begin(struct store *store, const char *path, struct error *err)
{
    struct store_backup *backup = mem_zalloc(sizeof(*backup));

    store_release(store);
    backup->code = sqlite3_open(path, &backup->db);
    /* Whoever takes the copy away syncs it; here that would hold up the loop. */
    if (backup->code == SQLITE_OK)
        backup->code = sqlite3_exec(
            backup->db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL, NULL);
    if (backup->code == SQLITE_OK &&
        !(backup->copying = sqlite3_backup_init(backup->db, "main", store->db, "main")))
        backup->code = sqlite3_errcode(backup->db);
    if (backup->code == SQLITE_OK)
        return backup;
    store_backup_end(backup, err);
    return NULL;
}

bool store_backup_step(struct store_backup *backup)
{
    backup->code = sqlite3_backup_step(backup->copying, BACKUP_STEP_PAGES);
    return backup->code == SQLITE_OK;
}

bool store_backup_end(struct store_backup *backup, struct error *err)
{
    int code = backup->code;

    sqlite3_backup_finish(backup->copying);
    sqlite3_close(backup->db);
    free(backup);
    return code == SQLITE_DONE ||
           error_set(err, "cannot copy the database: %s", sqlite3_errstr(code));
}
