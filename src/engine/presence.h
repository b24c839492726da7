/* presence.h - what is kept about the jobs that are not gone: their counts, and their places in
 * pipelines. */
#pragma once

#include "engine/engine.h"

/* Count the job in or out. Its definition must not change in between. */
void presence_enter(struct engine *engine, struct entry *entry);
void presence_leave(struct engine *engine, struct entry *entry);

/* Make a job gone, unless it is so already. It must have no claims. */
void presence_retire(struct engine *engine, struct entry *entry);

/* When a failed job of at(1), which is kept for the operator to see, is to be retired; else 0. */
struct wall presence_expiry(const struct entry *entry, const struct job *job);

/* When to look at presence_expiry() again, or 0. */
struct wall presence_wake(const struct entry *entry, const struct job *job);
