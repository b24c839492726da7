/* cron_probe.h - look for another cron or anacron on this host. engine/other_cron.h decides what
 * follows from the findings. */
#pragma once

#include "config/settings.h"
#include "daemon/common/sources.h"
#include "daemon/reload/periodic.h"

struct cron_probe;

struct cron_probe *cron_probe_new(struct database *database, const struct settings *settings,
                                  const struct sources *sources, struct file_tasks *file_tasks,
                                  struct events *events);
void cron_probe_free(struct cron_probe *probe);

/* Each of these three gives a sentence that lasts until the next reload pass, or NULL. */

/* Do two daemons read the system's crontabs, or does none although they have jobs? */
const char *cron_probe_cron(struct cron_probe *probe);

/* Is anacron installed, while aecrond reads the anacrontab? */
const char *cron_probe_anacron(struct cron_probe *probe);

/* Why the slots of this job are not aecrond's to run; for the engine's `veto`. */
const char *cron_probe_veto(struct cron_probe *probe, const struct entry *entry);

/* At a boot, before @reboot jobs start: settle which cron runs them, by cron's own stamp file. */
void cron_probe_settle_boot(struct cron_probe *probe);

/* Has this crontab a job that only a cron daemon would run on this host? */
bool cron_probe_needs_cron(const char *crontab);

/* After a reload pass: a place with such crontabs that aecrond has not loaded, or NULL. */
void cron_probe_set_unloaded(struct cron_probe *probe, const char *place);

/* After a reload pass: take over what it has found, and the jobs that anacron has left overdue. */
void cron_probe_set_periodic(struct cron_probe *probe, struct periodic_set *found);
