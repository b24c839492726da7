#include "engine/queue/capacities.h"

#include <string.h>

#include "base/mem.h"

void capacities_destroy(struct capacities *capacities)
{
    for (size_t i = 0; i < capacities->count; i++)
        free((char *)capacities->items[i].name);
    free(capacities->items);
    *capacities = (struct capacities){0};
}

static struct capacity *find(const struct capacities *capacities, uint32_t owner, const char *name)
{
    for (size_t i = 0; i < capacities->count; i++) {
        struct capacity *item = &capacities->items[i];
        if (item->owner == owner && strcmp(item->name, name) == 0)
            return item;
    }
    return NULL;
}

int64_t capacities_get(const struct capacities *capacities, uint32_t owner, const char *name)
{
    const struct capacity *item = find(capacities, owner, name);

    return item ? item->runs : 1;
}

size_t capacities_count(const struct capacities *capacities, uint32_t owner)
{
    size_t count = 0;

    for (size_t i = 0; i < capacities->count; i++)
        count += capacities->items[i].owner == owner;
    return count;
}

static void drop(struct capacities *capacities, struct capacity *item)
{
    free((char *)item->name);
    *item = capacities->items[--capacities->count];
    capacities->unsaved = true;
}

bool capacities_set(struct capacities *capacities, const struct capacity *capacity)
{
    struct capacity *old = find(capacities, capacity->owner, capacity->name);

    if (old)
        drop(capacities, old);
    if (capacity->runs == 1)
        return true;
    if (capacities_count(capacities, capacity->owner) >= CAPACITIES_MAX)
        return false;
    *ARRAY_PUSH(capacities->items, capacities->count) =
        (struct capacity){capacity->owner, mem_strdup(capacity->name), capacity->runs};
    capacities->unsaved = true;
    return true;
}

void capacities_drop_owner(struct capacities *capacities, uint32_t owner)
{
    for (size_t i = capacities->count; i-- > 0;) {
        if (capacities->items[i].owner == owner)
            drop(capacities, &capacities->items[i]);
    }
}
