/* census.h - count the jobs, runs and notifications that one viewer may see. */
#pragma once

#include "daemon/observe/health.h"

struct census {
    int64_t jobs, running, waiting, paused, undelivered;
};

struct census census_take(const struct health_parts *parts, const struct viewer *viewer);
