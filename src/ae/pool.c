#include "ae/pool.h"

#include <assert.h>
#include <string.h>

#include "base/mem.h"

static_assert(sizeof(struct cell) <= 32, "two cells share a cache line");

void pool_destroy(struct pool *pool)
{
    free(pool->memory);
    free(pool->blocks);
    *pool = (struct pool){0};
}

/* The new capacity is left untouched, so it costs no memory until it is used. */
static void grow(struct pool *pool)
{
    size_t old_padding = (uintptr_t)pool->cells - (uintptr_t)pool->memory;

    assert(pool->capacity <= UINT32_MAX / 2);
    pool->capacity = MAX(pool->capacity * 2, 8 * BLOCK_CELLS);
    pool->blocks =
        mem_resize(pool->blocks, pool->capacity / BLOCK_CELLS, sizeof(struct pool_block));
    pool->memory = mem_resize(pool->memory, (size_t)pool->capacity + 1, sizeof(struct cell));

    /* With malloc's alignment every other cell could straddle two cache lines. */
    size_t padding = -(uintptr_t)pool->memory % sizeof(struct cell);
    pool->cells = (struct cell *)(pool->memory + padding);
    if (padding != old_padding)
        memmove(pool->cells, pool->memory + old_padding, pool->count * sizeof(struct cell));
}

uint32_t pool_take_block(struct pool *pool)
{
    uint32_t first = pool->count;

    if (first == pool->capacity)
        grow(pool);
    memset(&pool->cells[first], 0, BLOCK_CELLS * sizeof(struct cell));
    pool->blocks[first / BLOCK_CELLS] = (struct pool_block){0};
    pool->count += BLOCK_CELLS;
    return first;
}

void pool_extend(struct pool *pool)
{
    uint32_t block = pool_take_block(pool) / BLOCK_CELLS;

    pool->blocks[block] = (struct pool_block){.vacant = UINT64_MAX, .next_open = pool->open};
    pool->open = block;
}
