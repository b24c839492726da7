/* explain.h - a pipeline in words, for `why` and for alerts. */
#pragma once

#include "engine/run.h"

/* Append the names of the first steps that cannot run because of this final entry, if any. */
void explain_blocked(struct buf *out, struct engine *engine, const struct entry *entry,
                     const struct row *row);

/* The parent that a run in STAGE_PARENTS is waiting for, or NULL if that is not known yet. */
const struct parent_link *explain_awaited(const struct run *run);

/* Append a sentence on what the child needs from this parent. */
void explain_parent(struct buf *out, struct engine *engine, const struct parent_link *link);
