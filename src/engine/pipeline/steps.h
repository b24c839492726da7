/* steps.h - give a step a slot, and carry out the verdict on it. */
#pragma once

#include "engine/pipeline/verdict.h"

/* Make a run that waits for its parents. The caller may then set what its `step_run` is for. */
struct run *steps_begin(struct engine *engine, struct entry *entry, struct row row);

/* Let a run that has waited for its parents go on, or close it. */
void steps_decide(struct engine *engine, struct run *run, enum step_verdict verdict);

/* Close slots that get no run. `row` has its result and its reason. */
void steps_close(struct engine *engine, struct entry *entry, const struct job *job,
                 const struct row *row);
