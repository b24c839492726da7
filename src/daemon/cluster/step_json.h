/* step_json.h - what the other hosts need to know of a step's run. The lease agent puts it into
 * the key of the slot (cluster/steps.h). Private to this directory. */
#pragma once

#include <jansson.h>

#include "engine/cluster.h"

/* Add to a lease agent's request, if the run is a step's. */
void step_json_add(json_t *request, struct engine *engine, const struct run *run);

/* Fill in the same from a key. Gives the run's set of values for the caller to free, or NULL. */
char *step_json_read(const json_t *step, struct shared *shared);
