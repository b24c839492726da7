/* launcher.h - supervisors: order one from the template, release it, stop it, hear of its end. */
#pragma once

#include "daemon/daemon.h"
#include "run/runfile.h"

/* Of the run files, within the state directory. */
#define LAUNCHER_DIRECTORY "runs"

struct process;

/* The supervisor has gone. With PHASE_WAITING nothing ran, and the message says why; with
 * PHASE_STARTED the outcome is unknown. The process lasts until launcher_free(). */
typedef void process_ended(struct daemon *daemon, void *context, const struct run_status *progress);

bool launcher_start(struct daemon *daemon, struct error *err);

/* Supervisors that were released go on without us. */
void launcher_destroy(struct daemon *daemon);

/* Have a supervisor get ready. What the order points to must last until the end, but for its name
 * and slot. */
struct process *launcher_prepare(struct daemon *daemon, const struct run_request *order,
                                 process_ended *ended, void *context);
void launcher_release(struct process *process);

/* Both at once. */
struct process *launcher_run(struct daemon *daemon, const struct run_request *order,
                             process_ended *ended, void *context);
void launcher_stop(struct process *process);

/* Forget it; one that was not released never starts. The file of a job that has started is needed
 * until its row is saved, and with `keep_file` stays for launcher_remove_file(). */
void launcher_free(struct process *process, bool keep_file);
void launcher_remove_file(struct daemon *daemon, int64_t id);

/* Its run file, or -1 if it has none yet. */
int launcher_file(const struct process *process);

/* Jobs whose files the disk had no room for. Such a file goes with its supervisor.
 */
size_t launcher_jobs_in_memory(const struct daemon *daemon);

/* Order supervisors until the slice is over, or with `all` as many as the template takes. */
void launcher_work(struct daemon *daemon, bool all);

/* At start: */

/* -1 with errno set. */
int launcher_open_file(const struct daemon *daemon, int64_t id);

/* What the run files that are kept in memory are called. */
struct phrase launcher_memory_name(const struct daemon *daemon);

/* The file of a run that the previous daemon started. */
struct trace {
    int64_t id;
    int file; /* -1 if it cannot be opened */
    bool on_disk;
};

/* Takes the file. `ended` is called from the loop, with PHASE_STARTED if there is none. */
struct process *launcher_adopt(struct daemon *daemon, const struct trace *trace,
                               process_ended *ended, void *context);

/* Call `ended` now for the adopted supervisors that have gone already. */
void launcher_conclude_gone(struct daemon *daemon);
