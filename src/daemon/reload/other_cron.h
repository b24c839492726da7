/* other_cron.h - the system's tables are not ours to run while cron or anacron has them. */
#pragma once

#include "daemon/common/sources.h"

/* Each gives a sentence, valid until the next call, or NULL. */

/* Is another cron daemon running, while we read the system's crontabs? */
const char *other_cron_cron(struct daemon *daemon);

/* Is anacron installed, while we read the anacrontab? */
const char *other_cron_anacron(struct daemon *daemon);

/* At a boot, before @reboot jobs start: settle with cron, by its own marker, which of us runs them.
 */
void other_cron_settle_boot(struct daemon *daemon);

/* Why this job's slots are somebody else's. */
const char *other_cron_veto(struct daemon *daemon, const struct entry *entry);

/* Bits for those of cron.daily and its like that this job of a system table runs. */
unsigned other_cron_directories_run_by(const struct source *source, const char *def);
