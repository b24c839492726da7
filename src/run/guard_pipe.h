/* guard_pipe.h - learn whether a command ended at its leading guard (see job/guard.h).
 *
 * The exit code cannot tell: a false `test` and a program that fails in silence both give 1. So the
 * shell is given the command with a step added after the guard. If the guard is false, that step
 * writes to a pipe and exits with the guard's code. If it is true, the step closes the pipe. The
 * guard runs once, in the same shell as the rest, and the rest never sees the pipe. */
#pragma once

#include "job/job.h"

/* Zeroed, it stands for a command with no guard. */
struct guard_pipe {
    char *command; /* for the shell, in place of the job's; or NULL */
    int ends[2];
};

bool guard_pipe_open(struct guard_pipe *guard, const struct job *job, struct error *err);

/* In the job's process, last of all before exec, since it may replace any other descriptor. */
bool guard_pipe_pass_on(const struct guard_pipe *guard, struct error *err);

/* Once the shell has exited: did it end at the guard? */
bool guard_pipe_was_written(const struct guard_pipe *guard);
