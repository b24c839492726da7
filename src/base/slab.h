/* slab.h - many small blocks of bytes, with no header or padding for each.
 *
 * malloc adds 8 bytes to a block, rounds it up to 16 and names it with 8 more, which is a third
 * again of a crontab line. Here blocks of the same size share a page, and a block is named by a
 * 32-bit number. A block never moves and is not aligned. A page is freed with its last block. */
#pragma once

#include <stdint.h>

#include "base/list.h"

/* A larger block has a page to itself. */
#define SLAB_SHARED_MAX 255

/* Zeroed, it is empty. */
struct slab {
    struct slab_page **pages;
    size_t page_count;
    uint32_t *vacant; /* places in `pages` */
    size_t vacant_count;
    struct list open[SLAB_SHARED_MAX + 1]; /* pages with room, by the size of their blocks */
};

void slab_destroy(struct slab *slab);

/* Returns the number of a new block, which is not cleared. The number is never 0. */
uint32_t slab_take(struct slab *slab, size_t size);
void slab_give_back(struct slab *slab, uint32_t block);

char *slab_at(const struct slab *slab, uint32_t block) NEVER_NULL;
size_t slab_size(const struct slab *slab, uint32_t block);
