/* commit.h - make changes durable without ever waiting for the disk.
 *
 * A commit takes all that has changed, from the engine's ledger and the deferred writes, and hands
 * it to the store process. One commit is in flight at a time, and what changes meanwhile gathers
 * for the next, so a slow disk makes commits larger and not more numerous.
 *
 * Commits are numbered. Whatever has to wait until a change is durable, such as a reply, an alert
 * or an undo record, notes the number that commit_need() gives, and subscribes to EVENT_COMMIT.
 * This module knows none of those waiters.
 *
 * After a failure the same content is tried again from time to time. Meanwhile every number ends
 * at once, as failed, and recurring jobs start under the commit stamp in place of a commit. */
#pragma once

#include "daemon/persist/cover.h"
#include "engine/ledger.h"

struct commit_parts {
    struct database *database;
    struct store_process *process;
    struct state_lock *lock;
    struct cover *cover;
};

struct commit;

struct commit *commit_new(const struct commit_parts *parts);
void commit_free(struct commit *commit);

/* Before each sleep: begin a commit if it is time. */
void commit_work(struct commit *commit);

/* Before and after the loop: end the store process, and commit in this one, which waits for the
 * disk. */
void commit_at_once(struct commit *commit);

/* The number of the commit that will hold what has changed so far. `need` says how soon. */
int64_t commit_need(struct commit *commit, enum ledger_need need);

/* Has the commit with this number succeeded or failed? */
bool commit_is_over(const struct commit *commit, int64_t number);

/* Why the database cannot be written, or NULL if it can. */
const char *commit_failure(const struct commit *commit);

/* Is a full commit waiting behind the one in flight? Bulk work then holds off until EVENT_COMMIT,
 * so that no claim has to wait for a long commit. */
bool commit_is_backed_up(const struct commit *commit);
