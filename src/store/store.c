#include "store/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/schema.h"
#include "sys/file.h"

/* In the header of the file. */
#define WRITE_FORMAT_OFFSET 18
#define WRITE_FORMAT_WAL 2

/* For a reader that is looking at it as the daemon starts. Later on nothing is waited for. */
#define OPEN_PATIENCE_MS 5000

/* auto_vacuum must come before the journal mode. A small journal keeps each checkpoint short, and
 * the kernel caches pages well enough that a large cache would only add to our memory. */
#define PRAGMAS                                                                                    \
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"           \
    "PRAGMA wal_autocheckpoint = 400; PRAGMA journal_size_limit = 2097152;"                        \
    "PRAGMA cache_size = -1000; PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON;"

/* -1 if there is no such file. */
static off_t size_of(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 ? info.st_size : -1;
}

static const char *journal_of(const struct store *store)
{
    return sqlite3_filename_wal(sqlite3_db_filename(store->db, "main"));
}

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
    store->had_journal = size_of(path) > 0 && size_of(journal_of(store)) > 0;
    /* Until it is known to be ours and sound, closing must not write to it. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(store->db, OPEN_PATIENCE_MS);
    if (alone)
        sql_script(store, "PRAGMA locking_mode = EXCLUSIVE");
    return store;
}

static bool has_unknown_format(const struct store *store)
{
    sqlite3_file *file;
    unsigned char format;

    return sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, &file) == SQLITE_OK &&
           file->pMethods->xRead(file, &format, 1, WRITE_FORMAT_OFFSET) == SQLITE_OK &&
           format > WRITE_FORMAT_WAL;
}

/* SQLite falls back to reading if it cannot open the file for writing, or if the header names an
 * unknown format. Either would only show at the first commit, and then never mend. */
static bool check_writable(struct store *store, struct error *err)
{
    if (has_unknown_format(store))
        sql_fail(store, SQLITE_NOTADB);
    sql_script(store, "BEGIN IMMEDIATE; ROLLBACK");
    if (!store->failed && sqlite3_db_readonly(store->db, "main"))
        sql_fail(store, SQLITE_READONLY);
    return store_check(store, err);
}

static bool set_up(struct store *store, enum store_mode mode, struct error *err)
{
    bool current;

    if (!store_check(store, err) || !schema_check(store, mode == STORE_USED, &current, err))
        return false;
    if (mode == STORE_READ_ONLY)
        return current || error_set(err, "%s has to be opened by aecrond first", store->path);
    if (current && !check_writable(store, err))
        return false;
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
    sqlite3_busy_timeout(store->db, 0);
    return true;
}

void store_init(void)
{
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

struct store *store_open(const char *path, enum store_mode mode, bool *damaged, struct error *err)
{
    off_t size = size_of(path);

    /* SQLite would take it for a new one, and delete the journal. */
    if ((*damaged = mode == STORE_USED && size == 0)) {
        error_format(err, 0, "%s has been emptied", path);
        return NULL;
    }
    if (mode == STORE_USED && size < 0)
        mode = STORE_READ_WRITE;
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

static char *aside_name(const char *path, struct wall now, const char *suffix)
{
    return mem_printf("%s.damaged-%" PRId64 "%s", path, now.ms, suffix);
}

char *store_set_aside(const char *path, struct wall now, struct error *err)
{
    /* The database goes last: a new one must never meet the old journal. */
    static const char *const suffixes[] = {"-shm", "-wal", ""};
    char *aside = aside_name(path, now, "");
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

bool store_had_journal(const struct store *store)
{
    return store->had_journal;
}

char *store_keep_journal(struct store *store, struct wall now, struct error *err)
{
    char *aside = aside_name(store->path, now, "-wal");

    /* A link needs no room. Closing takes in the sound frames, and removes the old name. */
    if (link(journal_of(store), aside) == 0) {
        store_disconnect(store);
        return aside;
    }
    error_format(err, errno, "cannot keep the damaged journal as %s", aside);
    store->damaged = true;
    free(aside);
    return NULL;
}

bool store_verify(struct store *store)
{
    bool sound = sql_number(store, "SELECT integrity_check = 'ok' FROM pragma_integrity_check(1)",
                            NO_VALUES);

    store->damaged |= !sound && !store->failed;
    store_release(store);
    return sound;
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

/* SQLite would go on writing to a file that nobody will open again. */
static void check_in_place(struct store *store)
{
    int moved = 0;

    if (store->db && !store->failed)
        sqlite3_file_control(store->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (!moved)
        return;
    store->failed = true;
    error_format(&store->failure, 0,
                 "%s has been moved, replaced or deleted; put it back, or restart aecrond",
                 store->path);
}

bool store_commit(struct store *store, struct error *err)
{
    check_in_place(store);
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

void store_shed_memory(struct store *store)
{
    if (store->db)
        sqlite3_db_release_memory(store->db);
}

int64_t store_changes(struct store *store)
{
    return store->db ? sqlite3_total_changes(store->db) : 0;
}

bool store_is_damaged(const struct store *store)
{
    return store->damaged;
}

int64_t store_used_bytes(struct store *store)
{
    /* Or the status could not be given when it matters most. */
    if (store->damaged)
        return 0;
    return (sql_number(store, "PRAGMA page_count", NO_VALUES) -
            sql_number(store, "PRAGMA freelist_count", NO_VALUES)) *
           SQL_PAGE_BYTES;
}
