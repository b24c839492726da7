/* backfill.h - run a job's slots in a span, oldest first, each through the whole pipeline.
 *
 * A backfill holds nothing for the slots that are still to come: it has a place in the span, and
 * makes a plan (plan.h) for the next slot whenever one of its lanes is free. A job has one backfill
 * at a time. The latest stays after it is over, so that its result can be asked for. */
#pragma once

#include "engine/pipeline/plan.h"

#define BACKFILL_MAX_SLOTS 1000000

/* The members of a `saved_replay` that the user chooses: `caller`, `from`, `until`, `only_failed`
 * and `parallel`. This leaves out the slots that have not come yet, and fills `total`. An error
 * calls the job `reference`. */
bool backfill_measure(struct engine *engine, struct entry *entry, const char *reference,
                      struct saved_replay *wanted, struct error *err);

/* Move `wanted->reached` to the next slot of the span; false if there is none. `*is_wanted` says
 * whether the backfill would run that slot. */
bool backfill_next_slot(struct engine *engine, struct entry *entry, struct saved_replay *wanted,
                        bool *is_wanted);

/* Has it slots to begin, or runs that have not ended? */
static inline bool backfill_is_busy(const struct replay *replay)
{
    return replay->saved.state == BACKFILL_GOING || replay->saved.busy_lanes;
}

/* How many of the owner's backfills are busy. */
int64_t backfill_count(const struct engine *engine, uint32_t owner);

/* Begin a backfill that has been measured, of a job with no busy one. NULL if the owner has
 * SHARE_BACKFILLS already. */
struct replay *backfill_begin(struct engine *engine, struct entry *entry,
                              const struct saved_replay *wanted);

/* Begin no further slot, and kill the backfill's runs. Returns their number. */
int64_t backfill_cancel(struct engine *engine, struct replay *replay, const char *reason);

/* Why the backfill begins no further slot just now, or NULL. */
const char *backfill_obstacle(struct engine *engine, const struct replay *replay);

/* The timer's handler; `data` is the engine. */
int64_t backfill_work(aeEventLoop *loop, aeTimeEventId id, void *data);
