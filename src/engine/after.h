/* after.h - jobs that run when others have succeeded. */
#pragma once

#include "engine/engine.h"

/* Enter or remove the job's `after` in the index. */
void after_link(struct engine *engine, struct entry *entry);
void after_unlink(struct engine *engine, struct entry *entry);

/* From now on only new successes count for it. */
void after_reset(struct engine *engine, struct entry *entry);

/* Start each job for which this was the last success that it lacked. */
void after_succeeded(struct engine *engine, struct entry *parent);

/* Has the job of this name succeeded since `entry` was last triggered? */
bool after_is_met(const struct engine *engine, const struct entry *entry, const char *name);
