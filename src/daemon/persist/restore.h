/* restore.h - open the state, and take over what the previous daemon left in it. */
#pragma once

#include "daemon/daemon.h"

/* Open the store and read the daemon's own row. `*booted` says whether this is a new boot. */
bool restore_open(struct daemon *daemon, bool *booted, struct error *err);

/* Load files' records, owners, jobs, open runs and undelivered alerts. The settings come first. */
bool restore_load(struct daemon *daemon, struct error *err);

/* When the files have been read too. */
void restore_finish(struct daemon *daemon);

/* Set a damaged database aside, and have all that is in memory saved to a new one. */
bool restore_replace_store(struct daemon *daemon, struct error *err);
