/* waiter.h - wait until each of some jobs has reached a point in its work.
 *
 * A second connection follows the daemon's events, and is subscribed before the first look at the
 * jobs. An event only says which job to ask about again, with JOB.PROGRESS. A gap or a restart of
 * the daemon therefore loses nothing: every job that is left is asked about again. */
#pragma once

#include "ctl/common/ctl.h"

struct waiter {
    struct ctl *ctl;
    char *const *jobs;
    size_t count;
    int64_t timeout_ms; /* or CLIENT_NO_TIMEOUT */

    /* Is the wait for `jobs[index]` over, with this reply to JOB.PROGRESS? */
    bool (*is_over)(void *context, size_t index, const struct reply *progress);
    void *context;
};

/* False after a failure. A timeout is none, and leaves some jobs for which `is_over` has not said
 * yes. */
bool waiter_run(const struct waiter *waiter);
