/* timers.h - a loop's time events: their ids, their lives, and the passes that fire them. */
#pragma once

#include "ae/backend.h"
#include "ae/wheel.h"

/* A proc and its finalizer. A program has only a few such pairs, so a timer stores a small index
 * instead of two pointers. */
struct timer_kind {
    aeTimeProc *proc;
    aeEventFinalizerProc *finalizer;
};

/* The timers of one clock. A pass fires those that were due when it began, over as many turns as
 * that takes. */
struct timer_queue {
    struct wheel wheel;
    int64_t horizon;   /* when the pass began */
    uint32_t deferred; /* heads a list of timers that were armed in the pass and are already due */
    bool in_pass;
};

struct timers {
    struct pool pool;
    struct timer_queue queues[AE_CLOCKS];
    struct timer_kind *kinds;
    size_t kind_count;
    uint32_t running; /* the timer whose proc has been called, or 0 */
    int64_t running_deadline;
};

void timers_init(struct timers *timers);

/* Runs the finalizers. */
void timers_destroy(aeEventLoop *loop);

/* Set the deadlines of `wait`, and keep it from blocking if there is work at hand. */
void timers_plan_wait(aeEventLoop *loop, struct backend_wait *wait);

/* Fire what is due by the loop's last reading, for one slice; returns how many fired. */
int timers_fire(aeEventLoop *loop);
