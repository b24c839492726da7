/* turns.h - whose turn it is among a job's runs.
 *
 * Runs take turns in the order in which they were admitted, except that those of a backfill give
 * way to all others. They do not count for the overlap rule, and they lose their turn and their
 * place at the gates whenever another run arrives before they have started. A regular slot
 * therefore waits only for the attempts of a backfill that are running as it arrives.
 *
 * A run that may wait hours for a systemd timer, and then come to nothing, gives way likewise: a
 * takeover always, and any other once a user has asked for a run. */
#pragma once

#include "engine/run.h"

static inline bool turns_gives_way(const struct run *run)
{
    return run->row.trigger == TRIGGER_BACKFILL || run->row.trigger == TRIGGER_TAKEOVER ||
           run->is_overtaken;
}

/* If a user asked for this run, have those of its job that wait for a timer give way. */
void turns_overtake(const struct run *arrival);

/* The first of a job's runs from `run` on that counts for the overlap rule, or NULL. */
struct run *turns_first_regular(struct run *run);

/* Must the run wait for another of its job's? */
bool turns_must_wait(const struct run *run);

/* A run has left its turn, or the job: make ready those whose turn may have come. */
void turns_pass(struct engine *engine, struct entry *entry);

/* The run, which has not started, is no longer in the way of the job's others. */
void turns_leave(struct run *run);
