/* spool.h - the system's crontabs, and who may have one. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

#define SYSTEM_CRONTAB "/etc/crontab"
#define SYSTEM_CRONTAB_DIRECTORY "/etc/cron.d"
#define SYSTEM_ANACRONTAB "/etc/anacrontab"
#define SPOOL_DEBIAN "/var/spool/cron/crontabs"
#define SPOOL_RED_HAT "/var/spool/cron"

/* It must fit in one request. */
#define SPOOL_MAX_BYTES (1000 * 1024)

/* After a failure errno is ENOENT if the user has no crontab. */
bool spool_read(const char *user, struct buf *content, struct error *err);

/* Install a crontab, durably, where and how cron expects it. The one that it replaces is kept in
 * `backups`, and so is a removed one. */
bool spool_install(const char *user, uid_t uid, const char *content, size_t size,
                   const char *backups, struct error *err);

/* After a failure errno is ENOENT if the user has no crontab. */
bool spool_remove(const char *user, const char *backups, struct error *err);

/* Apply DIRECTORY/cron.allow and cron.deny, or with `kind` "at" the other pair. The caller lets
 * root through. */
bool spool_user_allowed(const char *directory, const char *kind, const char *user,
                        struct error *err);
