/* bulk.h - when to do work that cannot be cut into slices.
 *
 * A commit must have all of a batch of jobs or none, and likewise of the runs of a plan. A large
 * one holds up the loop, so it waits a while for a gap between slots that is long enough. */
#pragma once

#include <stddef.h>

#include "ae/ae.h"

/* How soon to ask again. */
#define BULK_POLL_MS 2

/* Should the work on `count` jobs or runs wait? `*since` is 0 at first, and again once this gives
 * false. */
bool bulk_must_wait(aeEventLoop *loop, size_t count, struct mono *since);
