/* watch.h - following a run's processes and output to their end. */
#pragma once

#include "run/run.h"

/* Keep the output, stop the tree at the timeout or on SIGTERM, and fill in how the run ended.
 * Closes the output pipe unless something still holds its other end. */
void watch_run(struct supervised_run *run, pid_t child, struct run_status *result);
