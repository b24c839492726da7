/* tree.h - signalling all the descendants of this process, which must be a subreaper. */
#pragma once

#include <sys/types.h>

/* Send `signal`, and SIGCONT so that a stopped process acts on it. `leader` is a child that has not
 * been reaped, or 0; its process group is reached even without /proc. */
void tree_signal(pid_t leader, int signal);
