/* The daemon's way into the database: checks, migration, and setting damaged files aside. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/units.h"
#include "store/connection.h"
#include "store/ids.h"
#include "store/schema.h"
#include "sys/file.h"

/* In the header of the file. */
#define WRITE_FORMAT_OFFSET 18
#define WRITE_FORMAT_WAL 2

#define TEXT_OF(number) #number
#define SET_PAGE_SIZE(bytes) "PRAGMA page_size = " TEXT_OF(bytes) ";"

/* Both take effect only in a new database or at a VACUUM, and not once the journal mode is WAL. */
#define SET_FILE_LAYOUT SET_PAGE_SIZE(SQL_PAGE_BYTES) "PRAGMA auto_vacuum = INCREMENTAL;"

static bool has_unknown_format(const struct store *store)
{
    sqlite3_file *file;
    unsigned char format;

    return sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, &file) == SQLITE_OK &&
           file->pMethods->xRead(file, &format, 1, WRITE_FORMAT_OFFSET) == SQLITE_OK &&
           format > WRITE_FORMAT_WAL;
}

/* SQLite also falls back to reading if the header names an unknown format. */
static bool check_writable(struct store *store, struct error *err)
{
    if (has_unknown_format(store))
        sql_fail(store, SQLITE_NOTADB);
    connection_require_writable(store);
    return store_check(store, err);
}

/* VACUUM needs a temporary copy, and a rollback journal of the same size. */
static bool has_room_to_rewrite(const struct store *store)
{
    struct statvfs info;

    return statvfs(store->path, &info) == 0 && (int64_t)(info.f_bavail * info.f_frsize) >
                                                   connection_file_size(store->path) * 5 / 2 + MIB;
}

/* Rewrite a database that has pages of another size, as one from schema 1 or from a dump has. The
 * rollback journal makes that atomic. Larger pages only cost more writing, so if there is no room
 * or another process has the database open, the next start tries again. */
static void change_page_size(struct store *store)
{
    bool fits = sql_number(store, "PRAGMA page_size", NO_VALUES) == SQL_PAGE_BYTES;

    store_release(store);
    if (fits || store->failed || !has_room_to_rewrite(store))
        return;
    /* The system's temporary directory may be small, read-only or in memory. */
    char *directory = sqlite3_temp_directory = file_parent(store->path);
    sqlite3_busy_timeout(store->db, 0);
    sqlite3_exec(store->db,
                 "PRAGMA journal_mode = DELETE; PRAGMA temp_store = FILE;" SET_FILE_LAYOUT "VACUUM",
                 NULL, NULL, NULL);
    sqlite3_temp_directory = NULL;
    free(directory);
    connection_tune(store);
}

static bool check_journal_mode(struct store *store, struct error *err)
{
    /* A misspelt or refused pragma is silently ignored. */
    bool durable = sql_number(store,
                              "SELECT journal_mode = 'wal' AND synchronous = 2"
                              " FROM pragma_journal_mode, pragma_synchronous",
                              NO_VALUES) == 1;

    store_release(store);
    return store_check(store, err) &&
           (durable ||
            error_set(err, "%s: this file system cannot hold a write-ahead log", store->path));
}

static bool check_inspectable(const struct store *store, int64_t version, struct error *err)
{
    if (version == 0)
        return error_set(err, "%s is empty: no aecrond has used it yet", store->path);
    return version == SCHEMA_VERSION ||
           error_set(err,
                     "%s is from an older aecron (schema version %" PRId64 "); start aecrond once "
                     "without --inspect to upgrade it, or inspect it with the older aecrond",
                     store->path, version);
}

static bool bring_up_to_date(struct store *store, int64_t version, struct error *err)
{
    schema_migrate(store, version);
    ids_record(store);
    if (store_commit(store, err))
        return true;
    if (version > 0 && version < SCHEMA_VERSION)
        error_format(err, 0, "cannot upgrade the database, which is unchanged: %s", err->text);
    return false;
}

static bool set_up(struct store *store, enum store_mode mode, struct error *err)
{
    int64_t version;

    if (!store_check(store, err) || !schema_check(store, mode == STORE_USED, &version, err) ||
        (version == SCHEMA_VERSION && !ids_check(store, err)))
        return false;
    if (mode == STORE_READ_ONLY)
        return check_inspectable(store, version, err);
    if (version > 0 && !check_writable(store, err))
        return false;
    if (version == 0)
        sql_script(store, SET_FILE_LAYOUT);
    connection_tune(store);
    if (!check_journal_mode(store, err) || !bring_up_to_date(store, version, err))
        return false;
    change_page_size(store);
    if (!check_journal_mode(store, err))
        return false;
    connection_ready(store);
    return true;
}

struct store *store_open(const char *path, enum store_mode mode, bool *damaged, struct error *err)
{
    int flags =
        mode == STORE_READ_ONLY ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    off_t size = connection_file_size(path);

    *damaged = false;
    if (mode == STORE_USED && !connection_check_not_emptied(path, damaged, err))
        return NULL;
    if (mode == STORE_USED && size < 0)
        mode = STORE_READ_WRITE;
    /* On a full disk the -shm file cannot be made. An exclusive connection does without it. */
    for (int exclusive = 0; exclusive <= 1; exclusive++) {
        struct store *store = connection_new(path, flags, exclusive);
        store->had_journal =
            !store->failed && size > 0 && connection_file_size(connection_journal_path(store)) > 0;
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

static char *aside_name(const char *path, struct wall now, const char *suffix)
{
    return mem_printf("%s.damaged-%" PRId64 "%s", path, now.ms, suffix);
}

char *store_set_aside(const char *path, struct wall now, struct error *err)
{
    /* The database goes last: a new one must never meet the old journal. */
    static const char *const suffixes[] = {"-shm", "-wal", "-journal", ""};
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

    /* A link needs no room. Closing copies the sound frames into the database, and removes the
     * journal's old name. */
    if (link(connection_journal_path(store), aside) == 0) {
        store_disconnect(store);
        return aside;
    }
    error_format(err, errno, "cannot keep the damaged journal as %s", aside);
    store->damaged = true;
    free(aside);
    return NULL;
}
