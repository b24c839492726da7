/* deadman.h - have the kernel kill the job's process group if the supervisor dies. */
#pragma once

#include "base/error.h"

struct deadman {
    int ends[2]; /* of a pipe; -1 when closed */
};

/* In the supervisor, before it starts the job's process. */
bool deadman_open(struct deadman *deadman, struct error *err);

/* In the job's process, once it leads a process group and before it drops privileges. Closes that
 * process's copy of the pipe. */
bool deadman_arm(const struct deadman *deadman, struct error *err);

/* In the supervisor, when the run is over. Whatever the job left in the background lives on. */
void deadman_disarm(struct deadman *deadman);
