#include "daemon/commands/backup.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "store/copy.h"

/* One name, so that the copies of killed daemons do not pile up. */
#define PARTIAL_FILE "backup.partial"

struct backup {
    const struct client *client;
    struct store_backup *copy;
    char *path;
};

static bool begin(struct daemon *daemon, const struct client *client, struct error *err)
{
    char *path = daemon_path(daemon, PARTIAL_FILE);

    unlink(path);
    struct store_backup *copy = store_backup_begin(daemon->store, path, err);
    if (!copy) {
        unlink(path);
        free(path);
        return false;
    }
    daemon->backup = mem_zalloc(sizeof(*daemon->backup));
    *daemon->backup = (struct backup){client, copy, path};
    return true;
}

/* Gives the path of a complete copy, or NULL. */
static char *end(struct daemon *daemon, struct error *err)
{
    struct backup *backup = daemon->backup;
    char *path = mem_printf("%s/backup-%" PRId64 ".db", daemon->options.state_dir,
                            aeWallNow(daemon->loop).ms);

    if (!store_backup_end(backup->copy, err) ||
        !(rename(backup->path, path) == 0 || error_errno(err, "cannot make %s", path))) {
        unlink(backup->path);
        free(path);
        path = NULL;
    }
    free(backup->path);
    free(backup);
    daemon->backup = NULL;
    return path;
}

enum backup_state backup_work(struct daemon *daemon, const struct client *client, char **path,
                              struct error *err)
{
    if (!daemon->backup && !begin(daemon, client, err))
        return BACKUP_FAILED;
    if (daemon->backup->client != client)
        return BACKUP_GOING;
    while (store_backup_step(daemon->backup->copy)) {
        if (aeSliceIsOver(daemon->loop))
            return BACKUP_GOING;
    }
    return (*path = end(daemon, err)) ? BACKUP_DONE : BACKUP_FAILED;
}

void backup_abandon(struct daemon *daemon, const struct client *client)
{
    struct error ignored;

    if (daemon->backup && (!client || daemon->backup->client == client))
        free(end(daemon, &ignored));
}
