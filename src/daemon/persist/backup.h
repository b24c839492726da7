/* backup.h - have the store process copy the database, for one client at a time. */
#pragma once

#include "daemon/persist/database.h"
#include "daemon/persist/store_process.h"

struct backup {
    struct backups *backups;
    enum {
        BACKUP_COPYING,
        BACKUP_DONE,
        BACKUP_FAILED,
    } state;
    char *path;
    struct error failure;
};

struct backups;

struct backups *backups_new(struct store_process *process, const struct database *database);
void backups_free(struct backups *backups);

/* NULL while another is being made. The end of either raises EVENT_PROGRESS. */
struct backup *backup_begin(struct backups *backups);

/* A copy that is not complete is dropped. */
void backup_free(struct backup *backup);
