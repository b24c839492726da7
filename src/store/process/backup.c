#include "store/process/backup.h"

#include <stdio.h>
#include <unistd.h>

#include "store/sql.h"

#define STEP_PAGES 128

struct store_backup {
    struct store *source;
    char *partial_path, *path;
    sqlite3 *db;
    sqlite3_backup *copying;
    int code;
};

struct store_backup *store_backup_begin(struct store *store, const char *partial_path,
                                        const char *path, struct error *err)
{
    struct store_backup *backup = mem_zalloc(sizeof(*backup));

    *backup = (struct store_backup){store, mem_strdup(partial_path), .path = mem_strdup(path)};
    store_release(store);
    unlink(partial_path);
    backup->code = sqlite3_open(partial_path, &backup->db);
    /* Whoever takes the copy away syncs it. Here a sync would hold up commits. */
    if (backup->code == SQLITE_OK)
        backup->code = sqlite3_exec(
            backup->db,
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -256", NULL,
            NULL, NULL);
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
    backup->code = sqlite3_backup_step(backup->copying, STEP_PAGES);
    backup->source->damaged |= backup->code == SQLITE_CORRUPT;
    return backup->code == SQLITE_OK;
}

bool store_backup_end(struct store_backup *backup, struct error *err)
{
    sqlite3_backup_finish(backup->copying);
    sqlite3_close(backup->db);
    bool ok = (backup->code == SQLITE_DONE ||
               error_set(err, "cannot copy the database: %s", sqlite3_errstr(backup->code))) &&
              (rename(backup->partial_path, backup->path) == 0 ||
               error_errno(err, "cannot make %s", backup->path));
    if (!ok)
        unlink(backup->partial_path);
    free(backup->partial_path);
    free(backup->path);
    free(backup);
    return ok;
}
