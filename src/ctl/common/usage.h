/* usage.h - what the processes of a run use now. It comes from /proc, and costs the daemon nothing.
 */
#pragma once

#include <stdint.h>

struct run_usage {
    int64_t pid;    /* of the job's own process, or 0 if /proc does not show the run */
    int64_t cpu_ms; /* with that of its processes that have ended */
    int64_t rss_kb; /* the sum over its processes */
};

struct run_usage usage_measure(int64_t supervisor);
