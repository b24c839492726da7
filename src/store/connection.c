/* A connection from its opening to its end, and its transactions. open.c prepares the database. */
#include "store/connection.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/units.h"
#include "store/overlay.h"
#include "store/vfs/vfs.h"
#include "sys/file.h"

/* How long to wait for another process's lock: as the daemon starts, and in aecron-store. */
#define OPEN_PATIENCE_MS 5000
#define PROCESS_PATIENCE_MS 100

/* A small journal keeps each checkpoint short. */
#define CHECKPOINT_BYTES (1600 * KIB)

/* The kernel may ignore what one hint asks for beyond this. */
#define PREFETCH_BYTES (128 * KIB)

/* The kernel caches pages well enough that a large cache would only add to our memory. */
#define PRAGMAS                                                                                    \
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"           \
    "PRAGMA journal_size_limit = 2097152; PRAGMA cache_size = -1000; PRAGMA temp_store = MEMORY;"  \
    "PRAGMA cell_size_check = ON;"

void store_init(void)
{
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

off_t connection_file_size(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 ? info.st_size : -1;
}

/* SQLite would take an empty file for a new database, and delete the journal. */
bool connection_check_not_emptied(const char *path, bool *damaged, struct error *err)
{
    *damaged = connection_file_size(path) == 0;
    return !*damaged || error_set(err, "%s has been emptied", path);
}

const char *connection_journal_path(const struct store *store)
{
    return sqlite3_filename_wal(sqlite3_db_filename(store->db, "main"));
}

static void is_scheduled(sqlite3_context *context, int count, sqlite3_value **values)
{
    uint64_t trigger = (uint64_t)sqlite3_value_int64(values[0]);

    (void)count;
    sqlite3_result_int(context,
                       trigger < TRIGGER_COUNT && trigger_is_scheduled((enum trigger)trigger));
}

static void is_failure(sqlite3_context *context, int count, sqlite3_value **values)
{
    uint64_t result = (uint64_t)sqlite3_value_int64(values[0]);

    (void)count;
    sqlite3_result_int(context, result < RESULT_COUNT && result_is_failure((enum result)result));
}

static void connect_to(struct store *store, int flags, bool exclusive)
{
    int code = sqlite3_open_v2(store->path, &store->db, flags | SQLITE_OPEN_NOMUTEX, vfs_name());

    store->exclusive = exclusive;
    if (code != SQLITE_OK) {
        sql_fail(store, code);
        return;
    }
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(store->db, OPEN_PATIENCE_MS);
    sql_add_function(store, "is_scheduled", 1, is_scheduled);
    sql_add_function(store, "is_failure", 1, is_failure);
    if (exclusive)
        sql_script(store, "PRAGMA locking_mode = EXCLUSIVE");
}

struct store *connection_new(const char *path, int flags, bool exclusive)
{
    struct store *store = mem_zalloc(sizeof(*store));

    store->path = mem_strdup(path);
    connect_to(store, flags, exclusive);
    return store;
}

void connection_tune(struct store *store)
{
    sql_script(store, PRAGMAS);
}

void connection_require_writable(struct store *store)
{
    sql_script(store, "BEGIN IMMEDIATE; ROLLBACK");
    if (!store->failed && sqlite3_db_readonly(store->db, "main"))
        sql_fail(store, SQLITE_READONLY);
}

/* 0 if there is no such file. */
static ino_t inode_beside(const struct store *store, const char *suffix)
{
    const char *database = sqlite3_db_filename(store->db, "main");
    char *path = mem_printf("%s%s", database ? database : store->path, suffix);
    struct stat info;
    ino_t inode = stat(path, &info) == 0 ? info.st_ino : 0;

    free(path);
    return inode;
}

static void note_files(struct store *store)
{
    store->journal_inode = inode_beside(store, "-wal");
    store->shm_inode = store->exclusive ? 0 : inode_beside(store, "-shm");
}

void connection_ready(struct store *store)
{
    note_files(store);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    sqlite3_busy_timeout(store->db, 0);
}

static int note_journal_frames(void *context, sqlite3 *db, const char *name, int frames)
{
    struct store *store = context;

    (void)db, (void)name;
    store->journal_frames = frames;
    return SQLITE_OK;
}

struct store *connection_join(const char *path, bool *damaged, struct error *err)
{
    if (!connection_check_not_emptied(path, damaged, err))
        return NULL;
    struct store *store = connection_new(path, SQLITE_OPEN_READWRITE, false);
    store->role = STORE_ROLE_PROCESS;
    if (!store->failed)
        sqlite3_busy_timeout(store->db, PROCESS_PATIENCE_MS);
    /* Whatever is at the path now, it is not written unless it has the daemon's table. */
    sql_commits(store);
    store->page_bytes = sql_number(store, "PRAGMA page_size", NO_VALUES);
    store_release(store);
    connection_require_writable(store);
    connection_tune(store);
    *damaged = store->damaged;
    if (!store_check(store, err)) {
        store_close(store);
        return NULL;
    }
    note_files(store);
    sqlite3_wal_hook(store->db, note_journal_frames, store);
    return store;
}

bool connection_wants_checkpoint(struct store *store)
{
    return !store->damaged && store->journal_frames * store->page_bytes >= CHECKPOINT_BYTES;
}

/* On a quiet host the journal may have left the cache. Plain reads would bring it back in large
 * pages, each of which counts as written when a commit changes one block. The journal has no locks
 * that closing this descriptor could drop. */
static void prefetch_journal(const struct store *store)
{
    int fd = open(connection_journal_path(store), O_RDONLY | O_CLOEXEC | O_NOFOLLOW);

    for (off_t at = 0; fd >= 0 && at < CHECKPOINT_BYTES + PREFETCH_BYTES; at += PREFETCH_BYTES)
        posix_fadvise(fd, at, PREFETCH_BYTES, POSIX_FADV_WILLNEED);
    file_close(&fd);
}

void connection_checkpoint(struct store *store, bool shrink)
{
    prefetch_journal(store);
    sqlite3_busy_timeout(store->db, 0);
    sqlite3_wal_checkpoint_v2(store->db, NULL,
                              shrink ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_PASSIVE, NULL,
                              NULL);
    sqlite3_busy_timeout(store->db, PROCESS_PATIENCE_MS);
    store->journal_frames = 0;
}

void connection_wipe_journal(struct store *store)
{
    if (!store->owes_wipe || store->damaged)
        return;
    sqlite3_busy_timeout(store->db, 0);
    store->owes_wipe = sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
                                                 NULL) != SQLITE_OK;
    if (store->role == STORE_ROLE_PROCESS)
        sqlite3_busy_timeout(store->db, PROCESS_PATIENCE_MS);
}

void store_disconnect(struct store *store)
{
    overlay_forget(store);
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
    free(store->path);
    free(store);
}

static bool file_has_moved(struct store *store)
{
    int moved = 0;

    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}

/* SQLite would go on writing to files that nobody will open again. */
bool connection_check_in_place(struct store *store)
{
    const char *suffix = NULL;

    if (!store->db || store->failed)
        return true;
    if (file_has_moved(store))
        suffix = "";
    else if (store->journal_inode && store->journal_inode != inode_beside(store, "-wal"))
        suffix = "-wal";
    else if (store->shm_inode && store->shm_inode != inode_beside(store, "-shm"))
        suffix = "-shm";
    else
        return true;
    store->failed = true;
    error_format(&store->failure, 0,
                 "%s%s has been moved, replaced or deleted; put it back, or restart aecrond",
                 store->path, suffix);
    return false;
}

static void reconnect(struct store *store, bool exclusive)
{
    /* A checkpoint would hold up the event loop. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    store_disconnect(store);
    connect_to(store, SQLITE_OPEN_READWRITE, exclusive);
    if (!store->failed)
        sqlite3_busy_timeout(store->db, 0);
    connection_tune(store);
    if (!store->failed)
        connection_ready(store);
}

/* A connection that began as exclusive keeps the journal's index in its own memory, and can only
 * share it by starting again. If there is still no room for that, it goes back to being exclusive
 * so that reads keep working. */
static bool end_exclusive_mode(struct store *store, struct error *err)
{
    struct error ignored;

    reconnect(store, false);
    if (store_check(store, err))
        return true;
    reconnect(store, true);
    store_check(store, &ignored);
    return false;
}

bool store_share(struct store *store, struct error *err)
{
    store_release(store);
    connection_check_in_place(store);
    if (!store_check(store, err) ||
        (store->db && store->exclusive && !end_exclusive_mode(store, err)))
        return false;
    if (store->role != STORE_ROLE_READER || !store->db)
        sql_script(store, "PRAGMA query_only = ON");
    if (!store_check(store, err))
        return false;
    store->role = STORE_ROLE_READER;
    return true;
}

void connection_begin_writing(struct store *store)
{
    overlay_forget(store);
    if (store->role == STORE_ROLE_READER && !store->failed) {
        /* A transaction that began before aecron-store's last commit could not write. */
        store_release(store);
        sql_script(store, "PRAGMA query_only = OFF");
        store->role = STORE_ROLE_OWNER;
    }
    if (!store->db || sqlite3_get_autocommit(store->db))
        sql_control(store, "BEGIN IMMEDIATE", sqlite3_step);
}

void connection_set_syncing(struct store *store, bool syncs)
{
    sql_script(store, syncs ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
    store->skips_syncs = !syncs || store->failed;
}

bool store_commit(struct store *store, struct error *err)
{
    /* The daemon's own commits may include a checkpoint, whose syncs are not a commit's. */
    bool gathers = store->role == STORE_ROLE_PROCESS && !store->skips_syncs;

    connection_check_in_place(store);
    if (!store->db || !sqlite3_get_autocommit(store->db))
        sql_control(store, "COMMIT", gathers ? vfs_commit : sqlite3_step);
    store_release(store);
    /* aecron-store answers first, and wipes the journal later. */
    if (store->role != STORE_ROLE_PROCESS && !store->failed)
        connection_wipe_journal(store);
    return store_check(store, err);
}

void store_release(struct store *store)
{
    overlay_forget(store);
    store->staged_rows = 0;
    store->settled = false;
    if (store->db && !sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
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

int64_t store_commits(struct store *store)
{
    if (store->role == STORE_ROLE_READER)
        store_release(store);
    return sql_commits(store);
}

/* An immutable connection takes no locks and ignores the journal. SQLite keeps its descriptor open
 * while another connection has locks on the file, so closing it gives up none of those. */
static struct store *connect_to_file_alone(const char *path)
{
    struct buf uri = {0};

    buf_printf(&uri, "file:");
    for (const char *at = path; *at; at++)
        buf_printf(&uri, "%%%02x", (unsigned char)*at);
    buf_printf(&uri, "?immutable=1");
    struct store *store = connection_new(uri.data, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, false);
    buf_destroy(&uri);
    /* After part of a checkpoint the header may count pages that the file does not have yet. */
    sql_script(store, "PRAGMA writable_schema = ON");
    return store;
}

static int64_t read_commits_afresh(struct store *store)
{
    struct error ignored;

    store_release(store);
    store_shed_memory(store);
    int64_t commits = sql_commits(store);
    if (!store_check(store, &ignored))
        return store->damaged || store->code == SQLITE_ERROR ? 0 : -1;
    store_release(store);
    return commits;
}

int64_t store_commits_on_disk(struct store *store, bool file_alone)
{
    struct error ignored;

    /* An earlier failure is left for the caller that it belongs to. */
    if (!store->db || store->failed)
        return -1;
    if (!file_alone) {
        connection_check_in_place(store);
        return store_check(store, &ignored) ? read_commits_afresh(store) : -1;
    }
    /* The journal may be gone: SQLite deletes it on finding the file empty, as cp(1) makes it. */
    if (file_has_moved(store))
        return -1;
    struct store *file = connect_to_file_alone(store->path);
    int64_t commits = read_commits_afresh(file);
    store_close(file);
    return commits;
}

bool store_verify(struct store *store)
{
    sqlite3_stmt *statement = sql_query(store, NULL, "PRAGMA integrity_check(1)", NO_VALUES);
    const char *verdict =
        sql_step(store, statement) ? (const char *)sqlite3_column_text(statement, 0) : NULL;
    bool sound = verdict && strcmp(verdict, "ok") == 0;

    sql_done(statement);
    store->damaged |= !sound && !store->failed;
    store_release(store);
    return sound;
}

void store_shed_memory(struct store *store)
{
    if (store->db)
        sqlite3_db_release_memory(store->db);
}

bool store_is_damaged(const struct store *store)
{
    return store->damaged;
}

bool store_journal_was_shortened(const struct store *store)
{
    return store->lacks_frames;
}

void store_mark_damaged(struct store *store)
{
    store->damaged = true;
}

int64_t store_used_bytes(struct store *store)
{
    /* A failure here would keep the daemon from reporting its status, and so the damage. */
    if (store->damaged)
        return 0;
    return (sql_number(store, "PRAGMA page_count", NO_VALUES) -
            sql_number(store, "PRAGMA freelist_count", NO_VALUES)) *
           sql_number(store, "PRAGMA page_size", NO_VALUES);
}

int64_t store_journal_bytes(const struct store *store)
{
    off_t size = store->db ? connection_file_size(connection_journal_path(store)) : 0;

    return MAX(size, 0);
}

int64_t store_total_bytes(struct store *store)
{
    int64_t journal = store_journal_bytes(store);

    return store_used_bytes(store) + (journal > STORE_JOURNAL_MAX_BYTES ? journal : 0);
}
