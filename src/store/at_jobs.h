/* at_jobs.h - keep the environment of an at job only as long as the job.
 *
 * at(1) copies the caller's whole environment into a job, and a job's definition outlives the job
 * for the sake of its history. So the definition of an at job that is gone is stored without the
 * environment. Three more things keep the old bytes from lingering in the files:
 *
 * - SQLite moves the start of a row between the pages of its table, and may leave copies behind. It
 *   never copies the overflow pages that hold the rest. So a page of zeros precedes the definition.
 * - The row is replaced with secure_delete on, which zeroes the overflow pages that it frees.
 * - The journal is emptied afterwards; see connection_wipe_journal(). */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* Append the stored form of an at job's definition. False for any other job, whose definition is
 * stored as it is. */
bool at_jobs_pack(struct buf *out, const char *def, bool is_gone);

/* The number of zeros before the definition in the stored form of any job. */
size_t at_jobs_padding(const char *stored, size_t size);
