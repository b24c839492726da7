/* sorted.h - items that arrive in any order and are printed by key. */
#pragma once

#include <stddef.h>

/* Zeroed, it is empty. */
struct sorted {
    char **keys; /* each has its item's data after its NUL */
    size_t count;
};

void sorted_destroy(struct sorted *sorted);

/* Both are copied, and the data gets a NUL after it. */
void sorted_add(struct sorted *sorted, const char *key, const char *data, size_t size);

void sorted_sort(struct sorted *sorted);
const char *sorted_data(const struct sorted *sorted, size_t index);
