/* command.h - the supervisor's part in running a command. */
#pragma once

#include "run/run.h"

/* Fork the job's process, follow it to its end, and record the result in the run file. */
void command_run(struct supervised_run *run);
