#include "ae/wheel.h"

#include <assert.h>

/* A bucket this short is sorted where it is, which is cheaper than a wheel in time and memory. */
#define SHORT_BUCKET 24

/* About 0.1 ms of work if every step misses the cache. */
#define STEPS_PER_CALL 1024

/* Bucket 32 in each of the six finest wheels, which span two years. */
#define MIDDLE UINT64_C(0404040404040)
#define MIDDLE_MASK UINT64_C(0777777777777)

/* An empty wheel starts with buckets of four minutes, so that most timers need no other. */
#define FIRST_SHIFT (3 * BLOCK_BITS)

static uint32_t take_wheel(struct wheel *wheel, struct pool *pool)
{
    uint32_t heads = wheel->spare;

    if (heads) {
        wheel->spare = pool->cells[heads].inner;
        pool->cells[heads].inner = 0;
        return heads;
    }
    heads = pool_take_block(pool);
    for (uint32_t i = 0; i < BLOCK_CELLS; i++)
        ring_init(pool->cells, heads + i);
    return heads;
}

static void retire_inner(struct wheel *wheel, struct cell *cells, uint32_t head)
{
    uint32_t heads = cells[head].inner;

    cells[heads].inner = wheel->spare;
    wheel->spare = heads;
    cells[head].inner = 0;
}

void wheel_init(struct wheel *wheel, struct pool *pool)
{
    *wheel = (struct wheel){.shift = FIRST_SHIFT};
    wheel->outermost = take_wheel(wheel, pool);
}

uint64_t wheel_widen(struct wheel *wheel, struct pool *pool, int64_t deadline)
{
    if (!pool->cells[wheel->outermost].occupied) {
        wheel->bias = (MIDDLE - (uint64_t)deadline) & MIDDLE_MASK;
        wheel->anchor = wheel_key(wheel, deadline);
    }
    uint64_t key = wheel_key(wheel, deadline);
    while (!wheel_spans(wheel, key)) {
        uint32_t outer = take_wheel(wheel, pool);
        wheel->shift += BLOCK_BITS;
        uint32_t head = wheel_occupy(pool->cells, outer, wheel->shift, wheel->anchor);
        pool->cells[head].inner = wheel->outermost;
        wheel->outermost = outer;
    }
    return key;
}

static bool is_short(const struct cell *cells, uint32_t head)
{
    uint32_t at = cells[head].previous;

    for (int count = 0; count < SHORT_BUCKET && at != head; count++)
        at = cells[at].previous;
    return at == head;
}

static void sort_bucket(struct cell *cells, uint32_t head)
{
    for (uint32_t timer = cells[head].next, next; timer != head; timer = next) {
        uint32_t before = cells[timer].previous;
        next = cells[timer].next;
        while (before != head && cells[before].deadline > cells[timer].deadline)
            before = cells[before].previous;
        ring_remove(cells, timer);
        ring_insert(cells, timer, before, cells[before].next);
    }
    cells[head].unsorted = false;
}

/* Move up to `steps` timers to the bucket's inner wheel, and return the steps that are left.
 * Timers that are added meanwhile go straight to the inner wheel. To keep equal deadlines in
 * order of arrival, the older timers are moved newest first, each to the front of its list. */
static int cascade(const struct wheel *wheel, struct cell *cells, uint32_t head,
                   unsigned inner_shift, int steps)
{
    uint32_t heads = cells[head].inner, timer = cells[head].previous;

    for (; steps > 0 && timer != head; steps--) {
        int64_t deadline = cells[timer].deadline;
        uint32_t to = wheel_occupy(cells, heads, inner_shift, wheel_key(wheel, deadline));
        uint32_t first = cells[to].next, previous = cells[timer].previous;
        cells[to].unsorted |= (first != to) & (cells[first].deadline < deadline);
        ring_insert(cells, timer, to, first);
        timer = previous;
    }
    cells[head].previous = timer;
    cells[timer].next = head;
    return steps;
}

/* The current position of a descent towards the earliest timer. */
struct descent {
    uint32_t heads;
    unsigned shift;
    uint64_t start; /* the least key of this wheel */
};

/* wheel_first() within one wheel. It also removes the buckets and wheels that cancelled timers
 * have left empty. */
static uint32_t search(struct wheel *wheel, struct pool *pool, struct descent at, uint64_t limit,
                       int *steps)
{
    while (pool->cells[at.heads].occupied) {
        struct cell *cells = pool->cells;
        uint32_t bucket = (uint32_t)__builtin_ctzll(cells[at.heads].occupied);
        uint32_t head = at.heads + bucket, inner = cells[head].inner;
        uint64_t start = at.start | (uint64_t)bucket << at.shift;

        if (start > limit)
            return WHEEL_NONE;
        if (--*steps < 0)
            return WHEEL_BUSY;
        if (inner && cells[head].next != head) {
            assert(at.shift >= BLOCK_BITS);
            *steps = cascade(wheel, cells, head, at.shift - BLOCK_BITS, *steps);
        } else if (inner) {
            struct descent below = {inner, at.shift - BLOCK_BITS, start};
            uint32_t found = search(wheel, pool, below, limit, steps);
            if (found != WHEEL_NONE || pool->cells[inner].occupied)
                return found;
            retire_inner(wheel, pool->cells, head);
        } else if (cells[head].next == head) {
            cells[head].unsorted = false;
            cells[at.heads].occupied &= cells[at.heads].occupied - 1;
        } else if (!cells[head].unsorted) {
            uint32_t first = cells[head].next;
            return wheel_key(wheel, cells[first].deadline) <= limit ? first : WHEEL_NONE;
        } else if (is_short(cells, head) || at.shift == 0) {
            sort_bucket(cells, head);
        } else {
            inner = take_wheel(wheel, pool);
            pool->cells[head].inner = inner;
        }
    }
    return WHEEL_NONE;
}

uint32_t wheel_first(struct wheel *wheel, struct pool *pool, int64_t limit)
{
    uint64_t start = wheel->anchor & (~(uint64_t)(BLOCK_CELLS - 1) << wheel->shift);
    struct descent top = {wheel->outermost, wheel->shift, start};
    int steps = STEPS_PER_CALL;
    uint32_t found = search(wheel, pool, top, wheel_key(wheel, limit), &steps);

    if (!pool->cells[wheel->outermost].occupied)
        wheel->shift = FIRST_SHIFT;
    return found;
}
