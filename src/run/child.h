/* child.h - the process that becomes the job. */
#pragma once

#include "run/run.h"

/* Start the process; -1 if there is none. It gets ready, waits for the go byte, marks the run as
 * started and execs. Its failures go in the report. The caller must not count on returning before
 * the run has an event for watch_run(). */
pid_t child_start(struct supervised_run *run, struct error *err);
