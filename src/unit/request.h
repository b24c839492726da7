/* request.h - what a supervisor asks of aecron-unit. */
#pragma once

#include "job/job.h"
#include "job/result.h"

struct unit_request {
    bool system; /* for root's systemd, and not for the caller's own */
    const char *unit;
    const char *timer;   /* the job's `timer`, or else the one that has the unit's name */
    bool timer_is_named; /* by the job */
    enum trigger trigger;
    struct wall slot;

    /* The job's keys, for a probe: */
    int64_t after_boot_ms, repeat_after_ms, jitter_ms;

    /* And for a run: */
    enum overlap overlap;
    int64_t kill_grace_ms;
};
