/* delegation.h - the cgroup v2 directory under which runs may have cgroups of their own. */
#pragma once

#include "base/error.h"

/* Open the directory that AECRON_CGROUP names, or else this process's own cgroup if that is ours to
 * divide. Gives -1, with the cause in `why`, if there is none. Changes nothing. */
int delegation_open(struct error *why);

/* Make a controller, such as "memory", available to the directory's children. */
bool delegation_enable(int parent, const char *controller, struct error *why);
