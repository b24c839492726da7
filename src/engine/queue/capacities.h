/* capacities.h - the capacities that owners have given their locks with `aectl lock`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For each owner. */
#define CAPACITIES_MAX 64

struct capacity {
    uint32_t owner;
    const char *name;
    int64_t runs;
};

/* Zeroed, it is empty. A lock that is not in the list has a capacity of 1. */
struct capacities {
    struct capacity *items;
    size_t count;
    bool unsaved, saving; /* the next commit saves them all; the commit in flight does */
};

void capacities_destroy(struct capacities *capacities);

int64_t capacities_get(const struct capacities *capacities, uint32_t owner, const char *name);

size_t capacities_count(const struct capacities *capacities, uint32_t owner);

/* False if that would give the owner more than CAPACITIES_MAX. */
bool capacities_set(struct capacities *capacities, const struct capacity *capacity);

void capacities_drop_owner(struct capacities *capacities, uint32_t owner);
