/* census.h - count the jobs, runs and notifications that one viewer may see. */
#pragma once

#include "daemon/observe/health.h"

struct census {
    int64_t jobs, running, waiting, paused, undelivered;
};

/* For `viewer` and `everybody` see owners_may_see(). */
struct census census_take(const struct health_parts *parts, uint32_t viewer, bool everybody);
