/* spawn.h - start a process that shares the supervisor's memory until it execs.
 *
 * Copying the supervisor's address space, and dropping the copy at the exec, costs as much as a
 * short job does. vfork() avoids that, but it suspends the parent, which could then not stop a
 * child that hangs on a dead mount. So the child is a clone with a stack of its own, and the
 * supervisor sleeps in poll() instead. While both are awake, the child is being stopped anyway. */
#pragma once

#include <sys/types.h>

#include "run/run.h"

/* Run `body`, whose result is the exit status. It must not use the heap, since it may be killed at
 * any point, nor change its user. This returns once the run has an event for watch_run(), or with
 * -1 and errno set. `argument` has to last until the child has been reaped. */
pid_t spawn_in_own_memory(struct supervised_run *run, int (*body)(void *), void *argument);
