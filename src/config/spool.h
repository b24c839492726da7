/* spool.h - the crontabs in cron's spool, and who may have one. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

#define SYSTEM_CRONTAB "/etc/crontab"
#define SYSTEM_CRONTAB_DIRECTORY "/etc/cron.d"
#define SYSTEM_ANACRONTAB "/etc/anacrontab"
#define SPOOL_DEBIAN "/var/spool/cron/crontabs"
#define SPOOL_RED_HAT "/var/spool/cron"

/* A crontab must fit in one request to the daemon. */
#define SPOOL_MAX_BYTES (1000 * 1024)

/* After a failure errno is ENOENT if the user has no crontab. */
bool spool_read(const char *user, struct buf *content, struct error *err);

/* Install a crontab durably, with the path, owner and mode that cron expects. A crontab that is
 * replaced or removed is first copied to the directory `backups`. */
bool spool_install(const char *user, uid_t uid, const char *content, size_t size,
                   const char *backups, struct error *err);

/* After a failure errno is ENOENT if the user has no crontab. */
bool spool_remove(const char *user, const char *backups, struct error *err);

/* Check a user against cron.allow and cron.deny in `directory`, or against at.allow and at.deny
 * if `kind` is "at" and either of those exists. The caller must exempt root. */
bool spool_user_allowed(const char *directory, const char *kind, const char *user,
                        struct error *err);
