/* wheel.h - a hierarchical timing wheel: timers by deadline, and by arrival among equals.
 *
 * Each wheel has 64 buckets, and a bucket is a plain list until it is the earliest, long and out of
 * order. Then it cascades into an inner wheel, 64 times finer. Unlike the textbook's, these wheels
 * have no hand that follows the clock: inner wheels hang from their buckets until they are empty.
 * So any deadline can be added at any time, a step of the clock means nothing here, and the exact
 * earliest deadline is known without waking up to cascade.
 *
 * Adding descends at most 11 wheels, and usually one or two. To cancel, use ring_remove(). */
#pragma once

#include "ae/pool.h"

/* The answers of wheel_first() that are not timers. */
#define WHEEL_NONE 0
#define WHEEL_BUSY 1

struct wheel {
    uint64_t bias;   /* see wheel_key() */
    uint64_t anchor; /* any key within the span of the outermost wheel */
    unsigned shift;  /* each of its buckets spans 2^shift ms */
    uint32_t outermost;
    uint32_t spare; /* empty wheels, chained through `inner` */
};

void wheel_init(struct wheel *wheel, struct pool *pool);

/* The earliest timer if its deadline is at most `limit`, else WHEEL_NONE. A call does a bounded
 * amount of cascading, and gives WHEEL_BUSY if it takes another call to tell. */
uint32_t wheel_first(struct wheel *wheel, struct pool *pool, int64_t limit);

/* Add outer wheels until they span the deadline, and give its key. */
uint64_t wheel_widen(struct wheel *wheel, struct pool *pool, int64_t deadline);

/* Keys are unsigned, and in the order of their deadlines. The bias puts an empty wheel's first
 * timer in the middle at each level, so that the depth of nearby timers does not depend on the
 * time of day. */
static inline uint64_t wheel_key(const struct wheel *wheel, int64_t deadline)
{
    uint64_t key;

    return __builtin_add_overflow((uint64_t)deadline ^ UINT64_C(1) << 63, wheel->bias, &key)
               ? UINT64_MAX
               : key;
}

static inline bool wheel_spans(const struct wheel *wheel, uint64_t key)
{
    return (key ^ wheel->anchor) >> wheel->shift < BLOCK_CELLS;
}

/* Mark the bucket for `key` in the wheel that starts at `heads`, and return its head. */
static inline uint32_t wheel_occupy(struct cell *cells, uint32_t heads, unsigned shift,
                                    uint64_t key)
{
    uint32_t bucket = (key >> shift) % BLOCK_CELLS;

    cells[heads].occupied |= UINT64_C(1) << bucket;
    return heads + bucket;
}

static inline void wheel_add(struct wheel *wheel, struct pool *pool, uint32_t timer,
                             int64_t deadline)
{
    uint64_t key = wheel_key(wheel, deadline);

    if (!wheel_spans(wheel, key))
        key = wheel_widen(wheel, pool, deadline);
    struct cell *cells = pool->cells;
    unsigned shift = wheel->shift;
    uint32_t head = wheel_occupy(cells, wheel->outermost, shift, key);

    while (cells[head].inner) {
        shift -= BLOCK_BITS;
        head = wheel_occupy(cells, cells[head].inner, shift, key);
    }
    uint32_t last = cells[head].previous;
    if (!cells[head].unsorted && last != head)
        cells[head].unsorted = cells[last].deadline > deadline;
    ring_insert(cells, timer, last, head);
}
