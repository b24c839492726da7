/* bashism.h - find the syntax of bash that dash rejects, or takes to mean something else. */
#pragma once

#include "job/job.h"

struct bashism {
    const char *syntax; /* as a message names it; never a part of the command */
    const char *advice; /* what dash does with it, or what to write instead */
};

/* The first one in a command, or NULL. `job` tells which variables are set. */
const struct bashism *bashism_find(const struct job *job, const char *command);
