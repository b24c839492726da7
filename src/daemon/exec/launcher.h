/* launcher.h - supervisors: ask the template for one, release it, stop it, and hear of its end.
 *
 * The launcher never waits for the disk. A supervisor makes its own run file and sends back the
 * descriptor, and only then can it be released, so the file of a run always exists before the run
 * can start. If the disk has no room for the file, a job still runs, since it may be the one that
 * frees the disk: its file is then kept in memory, and the commit stamp stands in for it. */
#pragma once

#include "daemon/common/owners.h"
#include "daemon/exec/run_files.h"
#include "daemon/persist/commit.h"

struct launcher_parts {
    const struct commit_parts *persist;
    struct run_files *files;
    struct owners *owners;
    struct helpers *helpers;
    struct events *events;
    bool container;
};

struct launcher;
struct process;

/* The supervisor has gone. With PHASE_WAITING nothing ran, and the message says why; with
 * PHASE_STARTED the result is unknown. It is called from the loop, never from within a call of this
 * module, and the process lasts until launcher_forget(). */
typedef void process_ended(void *context, const struct run_status *status);

struct launcher *launcher_new(const struct launcher_parts *parts);

/* Supervisors that were released go on without the daemon. */
void launcher_free(struct launcher *launcher);

/* Start the template. */
bool launcher_start(struct launcher *launcher, struct error *err);

/* Before each sleep: ask for supervisors until the slice is over. */
void launcher_work(struct launcher *launcher);

/* Is any process released, and still without a supervisor to hear of it? */
bool launcher_is_starting(const struct launcher *launcher);

/* The directory of run files may be another one now. Stop relying on the files that are not in it.
 */
void launcher_check_files(struct launcher *launcher);

/* While that directory is being put back, ask for no more supervisors. */
void launcher_hold(struct launcher *launcher, bool is_held);

/* Have a supervisor get ready. The request's `def` and `input` must last until the end. */
struct process *launcher_prepare(struct launcher *launcher, const struct run_request *request,
                                 process_ended *ended, void *context);
void launcher_release(struct process *process);

/* Both at once. */
struct process *launcher_run(struct launcher *launcher, const struct run_request *request,
                             process_ended *ended, void *context);

/* End it early. It is harmless if it has ended already. */
void launcher_stop(struct process *process);

/* The same, with no kill_grace. */
void launcher_kill(struct process *process);

/* `ended` will not be called any more. A process that was not released never starts. */
void launcher_forget(struct process *process);

/* Its run file, or -1 if it has none yet. */
int launcher_file(const struct process *process);

/* Hand its file to the caller, and forget the process. Only for `ended`. */
struct run_file launcher_take_file(struct process *process);

/* Has its supervisor gone, although `ended` may not have been called yet? The caller is held up
 * by a supervisor that has not, so this also continues one that a signal has stopped. */
bool launcher_has_ended(const struct process *process);

/* Raise EVENT_PROGRESS once, when it next has more output. False if that cannot be arranged. */
bool launcher_follow(struct process *process);

/* Watch a supervisor of the previous daemon's. Takes the file, which may be closed: the result is
 * then unknown. */
struct process *launcher_adopt(struct launcher *launcher, struct run_file file,
                               process_ended *ended, void *context);

/* Before the loop runs: call `ended` for the adopted supervisors that have gone already. */
void launcher_report_gone(struct launcher *launcher);

/* Did its command exit by itself, with 0? */
static inline bool launcher_succeeded(const struct run_status *status)
{
    return status->phase == PHASE_ENDED && status->end_cause == END_EXITED &&
           status->exit_code == 0;
}
