/* atd.h - take over the pending jobs of atd. */
#pragma once

#include "ctl/common/ctl.h"

#define ATD_SPOOL "/var/spool/cron/atjobs"

/* Read the name of a job's file: its queue, five hex digits of its number, and eight of the minutes
 * since the epoch. */
bool atd_parse_name(const char *name, char *queue, struct wall *at);

/* Add each job to the daemon, and rename its file so that atd ignores it. */
bool atd_import(struct ctl *ctl, const char *spool);
