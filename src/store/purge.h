/* purge.h - delete all that the database holds of one user's jobs.
 *
 * A purge goes in steps, so that no commit is long. Output goes before its run, and a job after its
 * runs, so whatever is left at a crash is still whole and still known to be that user's. */
#pragma once

#include "store/batch.h"
#include "store/store.h"

/* Does the committed database hold any job of this owner, be it a deleted one? */
bool purge_is_needed(struct store *store, uint32_t owner);

/* Add one step to the batch. None of the owner's jobs may be in memory. */
void purge_add_step(struct batch *batch, uint32_t owner);

/* For store_apply(). */
void purge_apply_step(struct store *store, int64_t owner);
