/* outputs.h - copy the output of ended runs from their files to the database, and then remove the
 * files.
 *
 * A run is judged first, so a large output delays neither its result nor what follows from that.
 * The copy then goes with later commits, a bounded part with each. Until the last part is durable
 * the file stays: readers are served from it, and after a crash the next daemon starts the copy
 * again. */
#pragma once

#include "daemon/exec/run_files.h"
#include "daemon/persist/commit.h"

struct outputs;

struct outputs *outputs_new(const struct commit_parts *parts, struct commit *commit,
                            struct events *events);
void outputs_free(struct outputs *outputs);

/* The run's final history entry is in the ledger or the database. Takes `file`, which has `total`
 * bytes of output. With `is_evidence` the next daemon needs the file until that entry is durable.
 */
void outputs_add(struct outputs *outputs, struct run_file file, int64_t total, bool is_evidence);

/* Before each sleep: copy until the slice is over, or the next commit has enough. */
void outputs_work(struct outputs *outputs);

/* As runfile_read_output(), for up to one piece. False if this run's output is not held here. */
bool outputs_read(const struct outputs *outputs, int64_t run_id, int64_t *offset, struct buf *out);
