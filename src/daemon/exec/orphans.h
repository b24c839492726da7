/* orphans.h - the run files that the previous daemon has left: in runs/, or only in the hands of
 * their supervisors. This runs before the loop does, and so may wait for the disk. */
#pragma once

#include "daemon/exec/run_files.h"

struct orphans;

/* With `in_processes`, also search for files that have no name. */
struct orphans *orphans_find(const struct run_files *files, bool in_processes);

/* Accepts NULL. */
void orphans_free(struct orphans *orphans);

/* The highest id of a run that is going, or 0. */
int64_t orphans_highest_id(const struct orphans *orphans);

/* Is there a file that says, or may yet say, that this run started? If not, there never will be.
 * The caller takes the file. */
bool orphans_take(struct orphans *orphans, int64_t id, struct run_file *file);

/* True if it has taken the file. */
typedef bool orphan_taker(void *context, struct run_file file);

/* Offer each run that is going and has not been taken, oldest first. */
void orphans_offer_going(struct orphans *orphans, orphan_taker *take, void *context);

/* Offer each file in runs/ that has not been taken, and remove those that are not wanted. */
void orphans_sweep(struct orphans *orphans, orphan_taker *take, void *context);

/* For a reader, which must neither wait nor change anything: */

bool orphans_has_started(const struct orphans *orphans, int64_t id);

/* As runfile_read_output(), for up to one piece. False if the run has no file. */
bool orphans_read_output(const struct orphans *orphans, int64_t id, int64_t *offset,
                         struct buf *out);
