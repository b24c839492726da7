#include "ctl/view/sorted.h"

#include <string.h>

#include "base/mem.h"
#include "base/order.h"

void sorted_destroy(struct sorted *sorted)
{
    for (size_t i = 0; i < sorted->count; i++)
        free(sorted->keys[i]);
    free(sorted->keys);
    *sorted = (struct sorted){0};
}

void sorted_add(struct sorted *sorted, const char *key, const char *data, size_t size)
{
    char *item = mem_zalloc(strlen(key) + 1 + size + 1);

    memcpy(stpcpy(item, key) + 1, data, size);
    *ARRAY_PUSH(sorted->keys, sorted->count) = item;
}

void sorted_sort(struct sorted *sorted)
{
    if (sorted->count > 1)
        qsort(sorted->keys, sorted->count, sizeof(*sorted->keys), order_texts);
}

const char *sorted_data(const struct sorted *sorted, size_t index)
{
    return strchr(sorted->keys[index], '\0') + 1;
}
