/* output_file.h - AECRON_OUTPUT, the file in which a job leaves values for later steps.
 *
 * The file is in memory and has its name in /proc, so it needs no directory that users may write
 * to, and nothing is left behind after a crash. A job of the supervisor's own user opens the
 * supervisor's descriptor. A job of another user, or in a sandbox, cannot; its first process holds
 * a copy. Some programs complain of an extra descriptor, so only a step of a pipeline gets that. */
#pragma once

#include "run/run.h"

bool output_file_open(struct supervised_run *run, struct error *err);

/* In the job's process: set `*variable` to AECRON_OUTPUT=PATH, or to NULL if the run has none. */
bool output_file_pass_on(const struct supervised_run *run, char **variable, struct error *err);

/* If the command has succeeded, put its values in the run file, or fail the run. */
void output_file_collect(const struct supervised_run *run, struct run_status *result);
