/* launcher.h - supervisors: ask the template for one, release it, stop it, and hear of its end.
 *
 * The launcher never waits for the disk. A supervisor makes its own run file and sends back the
 * descriptor, and only then can it be released, so the file of a run always exists before the run
 * can start. If the disk has no room for the file, a job still runs, since it may be the one that
 * frees the disk: its file is then kept in memory, and the commit stamp stands in for it. */
#pragma once

#include "daemon/common/helper.h"
#include "daemon/persist/commit.h"
#include "run/runfile.h"

/* Of the run files, within the state directory. */
#define LAUNCHER_DIRECTORY "runs"

struct launcher;
struct process;

/* The supervisor has gone. With PHASE_WAITING nothing ran, and the message says why; with
 * PHASE_STARTED the result is unknown. It is called from the loop, never from within a call of this
 * module, and the process lasts until launcher_forget(). */
typedef void process_ended(void *context, const struct run_status *status);

/* Have a supervisor get ready. The request's `def` and `input` must last until the end. */
struct process *launcher_prepare(struct launcher *launcher, const struct run_request *request,
                                 process_ended *ended, void *context);
void launcher_release(struct process *process);

/* Both at once. */
struct process *launcher_run(struct launcher *launcher, const struct run_request *request,
                             process_ended *ended, void *context);

/* End it early. It is harmless if it has ended already. */
void launcher_stop(struct process *process);

/* `ended` will not be called any more. A process that was not released never starts. */
void launcher_forget(struct process *process);

/* Its run file, or -1 if it has none yet. */
int launcher_file(const struct process *process);

/* Did its command exit by itself, with 0? */
static inline bool launcher_succeeded(const struct run_status *status)
{
    return status->phase == PHASE_ENDED && status->end_cause == END_EXITED &&
           status->exit_code == 0;
}
