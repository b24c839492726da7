#include "daemon/persist/backup.h"

#include <inttypes.h>

struct backups {
    struct store_process *process;
    const struct database *database;
    struct backup *copying; /* or NULL */
};

static void end_copy(struct backups *backups)
{
    backups->copying = NULL;
    events_raise_bare(backups->database->events, EVENT_PROGRESS);
}

static void on_answer(void *context, const char *failure)
{
    struct backups *backups = context;
    struct backup *backup = backups->copying;

    backup->state = failure ? BACKUP_FAILED : BACKUP_DONE;
    error_format(&backup->failure, 0, "%s", failure ? failure : "");
    end_copy(backups);
}

struct backups *backups_new(struct store_process *process, const struct database *database)
{
    struct backups *backups = mem_zalloc(sizeof(*backups));

    *backups = (struct backups){process, database, NULL};
    process->listeners[STORE_ANSWER_BACKUP] = (struct store_listener){on_answer, backups};
    return backups;
}

void backups_free(struct backups *backups)
{
    free(backups);
}

struct backup *backup_begin(struct backups *backups)
{
    if (backups->copying)
        return NULL;
    struct backup *backup = backups->copying = mem_zalloc(sizeof(*backup));
    backup->backups = backups;
    backup->path = mem_printf("%s/backup-%" PRId64 ".db", backups->database->state_dir,
                              engine_now(backups->database->engine).ms);
    writer_backup(backups->process->writer, backup->path);
    return backup;
}

void backup_free(struct backup *backup)
{
    if (backup->state == BACKUP_COPYING) {
        writer_stop_backup(backup->backups->process->writer);
        end_copy(backup->backups);
    }
    free(backup->path);
    free(backup);
}
