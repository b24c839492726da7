/* steps.h - fetch a pipeline from the daemon, step by step. */
#pragma once

#include <jansson.h>

#include "ctl/common/ctl.h"
#include "ctl/view/tree.h"

/* Fill a zeroed tree for the job's latest `count` slots, up to `until` unless that is 0. The job's
 * own step is the first in `by_job`. */
bool steps_fetch(struct ctl *ctl, const char *job, struct wall until, int64_t count,
                 struct tree *tree);

/* An object of the values that the step itself gave in that slot; NULL after a failure. */
json_t *steps_values(struct ctl *ctl, const struct tree_step *step, size_t slot);
