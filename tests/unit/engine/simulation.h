/* simulation.h - random jobs and mishaps against the real engine, with its promises checked from
 * outside: by the processes that start, and by the rows that are stored in the end. */
#pragma once

#include "schedule/zone.h"

struct simulation_options {
    uint64_t seed;
    int events;
    int64_t calm_ms; /* the longest time between two events */
};

struct simulation_result {
    int64_t starts;
    int64_t
        firings; /* rows that the engine made: one for each start, skip, miss or revoked claim */
    struct error broken; /* empty, or the first broken promise, as "overlap: ..." */
};

void simulation_run(const struct simulation_options *options, struct zones *zones,
                    struct simulation_result *result);
