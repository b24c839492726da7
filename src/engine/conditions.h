/* conditions.h - `require`: wait for a job's conditions, then run or skip. */
#pragma once

#include "engine/run.h"

#define CONDITIONS_RETRY_MS (5 * SECOND_MS)

/* Are there any that only the host can test? */
bool conditions_need_probe(const struct job *job);
bool conditions_exist(const struct job *job);

/* False if the run is outside its hours, and so has been delayed or skipped. */
bool conditions_check_hours(struct engine *engine, struct run *run);

/* Try again in `retry_ms`, or skip the run if its wait is over. */
void conditions_unmet(struct engine *engine, struct run *run, const char *why, int64_t retry_ms);
