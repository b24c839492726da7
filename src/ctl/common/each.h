/* each.h - a one-shot for each line of a file, as `aectl at --each` adds them. */
#pragma once

#include "ctl/common/ctl.h"

/* Add a job for each command in the file, or in standard input for "-", or else none. `def` has all
 * keys but the command. Gives the array of the jobs' numbers, or NULL. */
const struct reply *each_submit(struct ctl *ctl, const char *path, const char *def);
