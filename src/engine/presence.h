/* presence.h - what is kept about the jobs that are not gone: their counts, and which of them wait
 * for which through `after`. */
#pragma once

#include "engine/engine.h"

/* The jobs that have one name in their `after`. No job of that name need exist. */
struct dependents {
    uint64_t parent; /* registry_hash() of the name */
    struct list links;
    UT_hash_handle hh;
};

struct parent_link {
    struct link link;
    struct dependents *among;
    struct entry *dependent;
};

/* A job's links, one for each name in its `after`. */
struct parent_links {
    size_t unmet_offset; /* from the first of those names to the one last found to be unmet */
    int64_t missing;     /* how many of the names no job has */
    aeTimeEventId grace; /* runs out before a change of `missing` is an alert */
    size_t count;
    struct parent_link links[];
};

/* Count the job in or out. Its definition must not change in between. */
void presence_enter(struct engine *engine, struct entry *entry);
void presence_leave(struct engine *engine, struct entry *entry);

/* Make a job gone, unless it is so already. It must have no claims. */
void presence_retire(struct engine *engine, struct entry *entry);

/* When a failed job of at(1), which is kept for the operator to see, is to be retired; else 0. */
struct wall presence_expiry(const struct entry *entry, const struct job *job);

/* When to look at presence_expiry() again, or 0. */
struct wall presence_wake(const struct entry *entry, const struct job *job);

/* NULL if there are none. Names with equal hashes share their dependents. */
struct dependents *presence_dependents(const struct engine *engine, const struct entry *parent);
