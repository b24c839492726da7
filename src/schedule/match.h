/* match.h - the local times that a cron expression names.
 * A local time is what a clock on the wall shows, in seconds since it showed 1970-01-01 00:00. */
#pragma once

#include "schedule/cron.h"

/* Later than any local time, and safe to add an offset to. */
#define MATCH_NONE (INT64_MAX / 2)

/* The matching days of a month, as a set. */
uint64_t match_days(const struct cron *cron, int year, int month);

/* The first match at `local` or later. */
int64_t match_next(const struct cron *cron, int64_t local);
