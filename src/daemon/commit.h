/* commit.h - when to commit, and what happens if that fails.
 *
 * A start or a reply that waits for a commit gets one in the same turn. Anything else can be worked
 * out again after a crash, so it waits a few milliseconds for company. */
#pragma once

#include "daemon/daemon.h"

/* Opens the marker. `*marked` is what it says, and `*existed` whether a daemon was here before. */
bool commit_init(struct daemon *daemon, struct wall *marked, bool *existed, struct error *err);
void commit_destroy(struct daemon *daemon);

/* Before each sleep. */
void commit_work(struct daemon *daemon);

/* Have this turn end with a commit. */
void commit_hurry(struct daemon *daemon);

/* Commit whatever waits, now, so that the store can be read. Entries that are gone may be freed. */
void commit_flush(struct daemon *daemon);

/* Try even if nothing waits, or the last attempt has only just failed. */
void commit_force(struct daemon *daemon);

/* Why the store cannot be written, or NULL if it can. */
const char *commit_failure(const struct daemon *daemon);

/* Note, in a file that needs no new room, that what is due until now may start without a record. */
bool commit_mark(struct daemon *daemon);
