/* view.h - the files as a sandboxed run sees them. */
#pragma once

#include "job/job.h"

/* Move this process to a mount namespace in which all is read-only but for a private /tmp and
 * /dev/shm and the job's writable paths, and in which its hidden paths are covered. The process
 * must have CAP_SYS_ADMIN and no_new_privs, and be in the pid namespace that /proc is to show. */
bool view_enter(const struct job *job, struct error *err);
