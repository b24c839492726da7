/* crontab_owner.h - whose crontab a file is, so that reading it as root gives its jobs no rights.
 */
#pragma once

#include "base/error.h"

bool crontab_is_in_spool(const char *path);

/* A crontab is a user's if it is in cron's spool, or if it is named after the user who owns the
 * file, as a copy of one is. `*owner` then points to the name within `path`. It is NULL for any
 * other crontab, for root's and for the caller's. Fails for a file in the spool that belongs to a
 * user other than the one that it is named after. */
bool crontab_find_owner(const char *path, const char **owner, struct error *err);
