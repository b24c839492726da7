/* resources.h - a job's nice, ionice and limits, applied to the calling process. */
#pragma once

#include "job/job.h"

/* Do the part that may need privilege: set the priorities, and raise the hard limits that are too
 * low. */
bool resources_claim(const struct job *job, struct error *err);

/* Set the limits. They bind aecron-run too, so nothing but exec should follow. */
bool resources_limit(const struct job *job, struct error *err);
