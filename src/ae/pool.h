/* pool.h - the array that holds a loop's timers and the heads of their lists.
 *
 * Cells refer to each other by index, which halves the size of the links and lets the array move
 * as it grows. A pointer to a cell is therefore invalid once another cell has been taken. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BLOCK_BITS 6
#define BLOCK_CELLS (1U << BLOCK_BITS)

struct cell {
    uint32_t previous, next; /* links in a ring; a cell in no list links to itself */
    uint32_t generation;     /* of a timer: how many have used this cell before */
    uint16_t kind;           /* of a timer: its proc and finalizer */
    uint8_t clock;           /* of a timer */
    bool live;               /* it is a timer that has not ended */
    union {
        struct { /* a timer */
            int64_t deadline;
            void *data;
        };
        struct {               /* the head of a wheel's bucket */
            uint64_t occupied; /* in a wheel's first head: the buckets that may hold something */
            uint32_t inner;    /* the finer wheel that divides this bucket, or 0 */
            bool unsorted;
        };
    };
};

struct pool_block {
    uint64_t vacant; /* a bit for each cell */
    uint32_t next_open;
};

/* A zeroed pool is empty. The first block must hold neither timers nor a wheel, so that index 0
 * can mean "none". */
struct pool {
    struct cell *cells;
    struct pool_block *blocks;
    uint32_t count, capacity; /* of cells */
    uint32_t open;            /* the top of a stack of blocks with vacancies, or 0 */
    char *memory;
};

void pool_destroy(struct pool *pool);

/* Take a block of zeroed cells permanently; returns the index of the first. */
uint32_t pool_take_block(struct pool *pool);

/* Add a block of vacancies. */
void pool_extend(struct pool *pool);

/* Vacancies are filled block by block: a plain free list would scatter neighbours in time over
 * the whole array, at a cache miss each. */
static inline uint32_t pool_take(struct pool *pool)
{
    if (!pool->open)
        pool_extend(pool);
    struct pool_block *block = &pool->blocks[pool->open];
    uint32_t cell = pool->open * BLOCK_CELLS + (uint32_t)__builtin_ctzll(block->vacant);

    /* Prefetch from the next open block, since the processor cannot predict the order of blocks. */
    __builtin_prefetch(&pool->cells[block->next_open * BLOCK_CELLS + cell % BLOCK_CELLS], 1);
    block->vacant &= block->vacant - 1;
    if (!block->vacant)
        pool->open = block->next_open;
    return cell;
}

static inline void pool_give(struct pool *pool, uint32_t cell)
{
    struct pool_block *block = &pool->blocks[cell / BLOCK_CELLS];

    if (!block->vacant) {
        block->next_open = pool->open;
        pool->open = cell / BLOCK_CELLS;
    }
    block->vacant |= UINT64_C(1) << cell % BLOCK_CELLS;
}

static inline void ring_init(struct cell *cells, uint32_t cell)
{
    cells[cell].previous = cells[cell].next = cell;
}

static inline void ring_insert(struct cell *cells, uint32_t cell, uint32_t previous, uint32_t next)
{
    cells[cell].previous = previous;
    cells[previous].next = cell;
    cells[cell].next = next;
    cells[next].previous = cell;
}

/* The cell's own links are left stale. */
static inline void ring_remove(struct cell *cells, uint32_t cell)
{
    uint32_t previous = cells[cell].previous, next = cells[cell].next;

    cells[previous].next = next;
    cells[next].previous = previous;
}
