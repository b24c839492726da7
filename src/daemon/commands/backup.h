/* backup.h - copy the live database for a client, a slice at a time. */
#pragma once

#include "daemon/server/client.h"

enum backup_state {
    BACKUP_GOING,
    BACKUP_DONE,
    BACKUP_FAILED,
};

/* Start or go on with the client's copy; one for another client makes it wait. With BACKUP_DONE the
 * caller frees `*path`. */
enum backup_state backup_work(struct daemon *daemon, const struct client *client, char **path,
                              struct error *err);

/* Drop the copy if it is this client's, or with NULL anybody's. */
void backup_abandon(struct daemon *daemon, const struct client *client);
