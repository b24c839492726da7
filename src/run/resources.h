/* resources.h - a job's nice, ionice and limits, applied to the calling process. */
#pragma once

#include "job/job.h"

/* All that may need privilege: set the priorities, and raise the hard limits that are too low. */
bool resources_claim(const struct job *job, struct error *err);

/* Set the limits. They bind our own code too, so nothing but exec should follow. */
bool resources_limit(const struct job *job, struct error *err);
