/* cycle.h - find jobs that wait for each other through `after`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* The definition of the job with this name, or NULL. It must stay valid during the search. */
typedef const char *cycle_lookup(void *context, const char *name);

/* Search from each of `names`, in time linear in the jobs reached. If there is a cycle, fail with a
 * message that spells it out, and set `*culprit` to one of `names` that leads to it. */
bool cycle_check(const char *const *names, size_t count, cycle_lookup *lookup, void *context,
                 size_t *culprit, struct error *err);
