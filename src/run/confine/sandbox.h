/* sandbox.h - the key `sandbox`: a run that can read the host but not change it.
 *
 * The run has namespaces of its own (pids.c, sandbox.c), a read-only view of the files (view.c and
 * landlock.c), a filter on its system calls (filter.c), and no capability with which to undo those
 * (capabilities.c). All but the view is set up ahead of the slot. The view waits for the start,
 * because it must show the mounts and paths as they are then, and a user's path can hang.
 *
 * The functions are listed in the order of their calls. After a failure the job must not run. */
#pragma once

#include "job/job.h"

struct sandbox;

/* In the supervisor, just before it forks the job's process, which is then in a new pid namespace.
 * Without the privilege for that, the supervisor first enters a user namespace, in which it can
 * become no other user. Call sandbox_close() after a failure too, if `*sandbox` is set. */
bool sandbox_open(struct sandbox **sandbox, struct error *err);

/* In the supervisor, after that fork. */
void sandbox_step_back(struct sandbox *sandbox);

/* In the job's process, before it takes the job's user. */
bool sandbox_isolate(struct sandbox *sandbox, const struct job *job, struct error *err);

/* Once it has that user, since a look-up of groups may need a Unix socket. */
bool sandbox_filter(struct error *err);

/* At the start. The job's paths are resolved with the rights of the job's user. The working
 * directory is / afterwards. */
bool sandbox_enter(const struct sandbox *sandbox, const struct job *job, struct error *err);

/* In the supervisor, when the run is over. Kills whatever the run left behind. */
void sandbox_close(struct sandbox *sandbox);
