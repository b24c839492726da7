/* task.h - what a supervisor does for each kind of request. */
#pragma once

#include "run/run.h"

/* Returns when the run has ended, or was called off. */
void task_perform(struct supervised_run *run);
