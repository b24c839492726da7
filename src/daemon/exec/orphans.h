/* orphans.h - at start: the files that the previous daemon's runs have left, in runs/ or in memory.
 */
#pragma once

#include "daemon/exec/launcher.h"

/* Find them. Gives the highest id of a run that is going, or 0. */
int64_t orphans_gather(struct daemon *daemon);

/* Is there a file that says, or may yet say, that this run started? If not, there never will be.
 * The caller takes the file. */
bool orphans_take(struct daemon *daemon, int64_t id, struct trace *trace);

/* Offer each run that is going and has not been taken, oldest first. `take` gives true if it has
 * taken the file. */
void orphans_offer(struct daemon *daemon,
                   bool (*take)(struct daemon *, const struct trace *, const struct run_request *));

/* Remove the files that nothing has taken. */
void orphans_sweep(struct daemon *daemon);

void orphans_destroy(struct daemon *daemon);
