/* cycle.h - find jobs that wait for each other through `after`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* The definition of the job with this name, or NULL. It must stay valid during the search. */
typedef const char *cycle_lookup(void *context, const char *name);

/* The search in steps, for a caller that must not be held up. */
struct cycle_search;

struct cycle_search *cycle_search_new(cycle_lookup *lookup, void *context);
void cycle_search_free(struct cycle_search *search);

/* Start from another job, once the search is not busy. Jobs that it has seen are not seen again. */
void cycle_search_from(struct cycle_search *search, const char *name);
bool cycle_search_is_busy(const struct cycle_search *search);

/* Follow one `after` of a busy search. False if that closes a cycle, which `*member` is in; the
 * search can go on. */
bool cycle_search_step(struct cycle_search *search, const char **member, struct error *err);
