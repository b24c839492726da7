/* child.h - the process that becomes the job. */
#pragma once

#include "run/run.h"

/* Get ready, wait for the go byte, mark the run as started and exec. Failures go in the report. */
_Noreturn void child_main(const struct supervised_run *run);
