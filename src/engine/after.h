/* after.h - jobs that run when others have succeeded. */
#pragma once

#include "engine/engine.h"

/* From now on only new successes of its parents count for the job. */
void after_reset(struct engine *engine, struct entry *entry);

/* The parent has succeeded. Start each of its dependents that waits for no other job. */
void after_succeeded(struct engine *engine, struct entry *parent);

/* Has the job of this name succeeded since `entry` was last triggered? */
bool after_is_met(const struct engine *engine, const struct entry *entry, const char *name);
