/* backend.h - what the loop needs from the world: clocks, and a way to wait. */
#pragma once

#include "ae/ae.h"

#define DEADLINE_NEVER INT64_MAX
#define READY_MAX 256

enum ae_clock {
    AE_WALL,
    AE_MONO,
    AE_CLOCKS,
};

/* The clocks at one moment, in ms. */
struct clock_reading {
    int64_t now[AE_CLOCKS];
    int64_t stepped;   /* changes only when the wall clock is set */
    int64_t suspended; /* changes only when the host sleeps */
};

struct backend_wait {
    bool block;
    bool files;
    int64_t until[AE_CLOCKS];
};

struct ready_fd {
    int fd, mask;
};

struct backend {
    void (*destroy)(void *state);
    int64_t (*now)(void *state, enum ae_clock clock, bool round_up);
    struct clock_reading (*read)(void *state);

    /* The clock that times slices of work. */
    int64_t (*work_us)(void);

    /* Change the events that a descriptor is watched for; false with errno set on failure. */
    bool (*watch)(void *state, int fd, int old_mask, int mask);

    /* Wait until a deadline, a ready descriptor or a jump of the clock; the wait may end sooner.
     * Fills in up to READY_MAX descriptors and returns how many. */
    int (*wait)(void *state, const struct backend_wait *wait, struct ready_fd *ready);
};

/* The loop takes over `state`. */
aeEventLoop *loop_new(const struct backend *backend, void *state, int setsize);

/* Gives a backend the state that it passed to loop_new(). */
void *loop_state(aeEventLoop *loop, const struct backend *backend);

/* Add to a deadline, saturating instead of overflowing. */
static inline int64_t deadline_add(int64_t deadline, int64_t ms)
{
    int64_t sum;

    if (__builtin_add_overflow(deadline, ms, &sum))
        return ms > 0 ? DEADLINE_NEVER : INT64_MIN;
    return sum;
}
