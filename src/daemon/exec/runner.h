/* runner.h - give the engine's runs to the launcher, and bring back their results and output. */
#pragma once

#include "config/settings.h"
#include "daemon/common/options.h"
#include "daemon/exec/launcher.h"
#include "daemon/exec/orphans.h"
#include "daemon/exec/outputs.h"
#include "engine/run.h"

struct runner;

struct runner *runner_new(struct database *database, struct launcher *launcher,
                          struct outputs *outputs, const struct options *options,
                          const struct settings *settings);

/* Before the launcher. Runs that have started go on. */
void runner_free(struct runner *runner);

/* These carry out the requests of `struct engine_host`. `cluster` is the text for the run's lease
 * agent, or NULL. A run must be prepared before it is started. */
void runner_prepare(struct runner *runner, struct run *run, const char *cluster);
void runner_start(struct run *run);
void runner_probe(struct runner *runner, struct run *run);
void runner_call_off(struct run *run);
void runner_stop(struct run *run);
void runner_kill(struct run *run);
bool runner_has_ended(const struct run *run);

/* The file of this run while the engine is being told of its end; else -1. */
int runner_ending_file(const struct runner *runner, int64_t run_id);

/* The pid of the run's supervisor; not above 0 unless the run is going. */
pid_t runner_supervisor(const struct run *run);

/* As runfile_read_output(), for up to one piece of a run that is not over. */
void runner_read_output(const struct run *run, int64_t *offset, struct buf *out);

/* Have EVENT_PROGRESS raised when the run has more output; false if that cannot be arranged. */
bool runner_follow(const struct run *run);

/* At start, in this order: */

/* Take up an open history entry; false if its run left no sign of having started. */
bool runner_adopt(struct runner *runner, struct orphans *orphans, struct entry *entry,
                  const struct row *row);

/* Take up the runs that are going with no history entry, as far as their jobs are known by now. */
void runner_adopt_unrecorded(struct runner *runner, struct orphans *orphans);

/* Copy the output that the previous daemon had not finished with, and remove the other files. */
void runner_sweep(struct runner *runner, struct orphans *orphans);
