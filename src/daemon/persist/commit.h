/* commit.h - when to commit, and what happens if that fails.
 *
 * A start or a reply that waits for a commit gets one in the same turn. Anything else can be worked
 * out again after a crash, so it waits a few milliseconds for company. */
#pragma once

#include "daemon/daemon.h"

void commit_init(struct daemon *daemon);
void commit_destroy(struct daemon *daemon);

/* Before each sleep. */
void commit_work(struct daemon *daemon);

/* Is a full batch waiting? Bulk work then holds off, or it would force a long commit onto a slot.
 */
bool commit_is_backed_up(const struct daemon *daemon);

/* Would a commit that can wait, and the `work_ms` that lead up to it, get in the way of a slot?
 * `*since` is the caller's, and starts at 0. It keeps the wait short where slots never let up. */
bool commit_should_yield(struct daemon *daemon, int64_t work_ms, struct mono *since,
                         int64_t patience_ms);

/* Have this turn end with a commit. */
void commit_hurry(struct daemon *daemon);

/* Commit whatever waits, now, so that the store can be read. Entries that are gone may be freed. */
void commit_flush(struct daemon *daemon);

/* Try even if nothing waits, or the last attempt has only just failed. */
void commit_force(struct daemon *daemon);

/* Why the store cannot be written, or NULL if it can. */
const char *commit_failure(const struct daemon *daemon);
