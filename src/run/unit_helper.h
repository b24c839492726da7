/* unit_helper.h - for a job with `unit`, the supervisor runs aecron-unit as the job's command, and
 * takes the run's result from its report. src/unit/main.c describes that program. */
#pragma once

#include "run/run.h"

/* Is this run or probe one for aecron-unit? */
bool unit_helper_is_needed(const struct supervised_run *run);

/* If it is, make aecron-unit the command, and the file for its report the command's stdin. */
bool unit_helper_prepare(struct supervised_run *run, struct error *err);

/* Once the command has ended: put what aecron-unit reported, if it was run, into `result`. */
void unit_helper_explain(const struct supervised_run *run, struct run_status *result);
