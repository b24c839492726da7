/* index.h - a hash index over items that the caller keeps in an array.
 * It costs about 10 bytes an item where uthash costs 56, which matters with 100,000 jobs.
 * Items with equal hashes are searched one by one, so keys must be distinct, or nearly so. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is empty. */
struct index {
    struct index_cell *cells;
    uint32_t capacity, count;
};

void index_destroy(struct index *index);
void index_add(struct index *index, uint64_t hash, uint32_t position);
void index_remove(struct index *index, uint64_t hash, uint32_t position);

/* Step through the positions of items that may have this hash; the caller compares the keys.
 * Start `*probe` at 0. */
bool index_next(const struct index *index, uint64_t hash, uint32_t *probe, uint32_t *position);
