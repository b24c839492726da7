/* backoff.h - the policy of the delivery queue: when to try again, when to give up, how many
 * attempts run at once, and what is dropped when too many notifications wait.
 *
 * Each owner has limits of its own, so that no user's broken notifier costs another an alert. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The wait after this many failed attempts in a row, counted from 1. */
int64_t backoff_delay_ms(int failures);

/* Is a notification of this age to be dropped, now that its channel has failed so often? */
bool backoff_gives_up(int failures, int64_t age_ms);

/* May an attempt start while the owner has `running` others under way? */
bool backoff_may_start(uint32_t owner, int64_t running, bool is_retry);

/* The notifications that wait for one notifier of one job, the newest included. */
struct channel_load {
    uint32_t owner;
    size_t count;
    int64_t owner_bytes;   /* in all of the owner's channels */
    bool first_is_running; /* an attempt at the oldest is under way */
};

enum backoff_overflow {
    OVERFLOW_NONE,
    OVERFLOW_DROP_SECOND, /* and then ask again */
    OVERFLOW_DROP_FIRST,  /* and then stop */
};

/* What to drop from a channel that has just been given a notification. */
enum backoff_overflow backoff_overflow(const struct channel_load *load);
