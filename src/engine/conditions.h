/* conditions.h - `require`: wait for a job's conditions, then run or skip. */
#pragma once

#include "engine/run.h"

#define CONDITIONS_RETRY_MS (5 * SECOND_MS)

/* Does the run have conditions that only the host can test? One is that no systemd timer has its
 * slot. Unlike another cron, an active timer shows in no file, so it cannot be a `veto`. */
bool conditions_need_probe(const struct run *run);
bool conditions_exist(const struct job *job);

/* 0 if the job is within require.hours; else the time until it is worth asking again. */
int64_t conditions_hours_wait(struct engine *engine, const struct job *job);

/* The last instant at which not_after lets the run start, or 0. */
struct wall conditions_expiry(struct engine *engine, const struct run *run);

/* Is it too late for the run to start, by not_after? Never for a run that a user asked for. */
bool conditions_have_expired(struct engine *engine, const struct run *run);

/* When a run that waits has to make way for the job's next slot. */
struct wall conditions_next_slot(struct engine *engine, const struct run *run);

/* When the run stops waiting for its conditions, and is skipped. */
struct wall conditions_deadline(struct engine *engine, const struct run *run);
