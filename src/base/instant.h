/* instant.h - the two kinds of time. They are distinct types so that they cannot be mixed up. */
#pragma once

#include <stdint.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* Since the Unix epoch, by a clock that can be set. Where an instant may be absent, 0 says so. */
struct wall {
    int64_t ms;
};

/* Since boot, by a clock that cannot be set and that stands still during suspend. */
struct mono {
    int64_t ms;
};

static inline struct wall wall_add(struct wall instant, int64_t ms)
{
    return (struct wall){instant.ms + ms};
}

/* The earlier of two deadlines, where 0 means that there is none. */
static inline struct wall wall_earliest_set(struct wall a, struct wall b)
{
    return !a.ms || (b.ms && b.ms < a.ms) ? b : a;
}

static inline struct wall wall_latest(struct wall a, struct wall b)
{
    return a.ms > b.ms ? a : b;
}

/* Down to a whole second, minute or other unit, for an instant since the epoch. */
static inline struct wall wall_floor(struct wall instant, int64_t unit_ms)
{
    return wall_add(instant, -(instant.ms % unit_ms));
}
