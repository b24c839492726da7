/* request.h - what a supervisor asks of aecron-unit. */
#pragma once

#include "job/job.h"

struct unit_request {
    bool system; /* for root's systemd, and not for the caller's own */
    const char *unit;
    const char *timer;   /* the job's `timer`, or else the one that has the unit's name */
    bool timer_is_named; /* by the job */
    struct wall slot;    /* 0 if the run stands for no slot of a schedule */
    enum overlap overlap;
    int64_t kill_grace_ms;
};
