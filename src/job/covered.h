/* covered.h - does a job's sandbox cover the very program that the job runs? */
#pragma once

#include "job/job.h"

/* True, with the cause and the fix in `why`, if the program's path as written is in a private or
 * hidden directory of the sandbox. */
bool covered_program(const struct job *job, struct error *why);
