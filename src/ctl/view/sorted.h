/* sorted.h - items that arrive in any order and are printed by key. */
#pragma once

#include <stddef.h>

/* A zeroed collection is empty. */
struct sorted {
    char **keys; /* each key is followed by a NUL and its item's data */
    size_t count;
};

void sorted_destroy(struct sorted *sorted);

/* Copy the key and the data. The copy of the data ends with a NUL. */
void sorted_add(struct sorted *sorted, const char *key, const char *data, size_t size);

void sorted_sort(struct sorted *sorted);
const char *sorted_data(const struct sorted *sorted, size_t index);
