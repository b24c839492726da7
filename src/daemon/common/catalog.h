/* catalog.h - find the engine's jobs by name. */
#pragma once

#include "engine/engine.h"

/* NULL if there is no such job, or it is gone. */
struct entry *catalog_find(const struct engine *engine, uint32_t owner, const char *name);

/* The zone of the job with this name; the host's if there is no such job. */
const struct zone *catalog_zone(struct engine *engine, uint32_t owner, const char *name);
