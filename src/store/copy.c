#include "store/copy.h"

#include "store/sql.h"

#define BACKUP_STEP_PAGES 64

struct store_backup {
    sqlite3 *db;
    sqlite3_backup *copying;
    int code;
};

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
