/* late.h - slots that came due with no claim: which of them run, and what is said of the rest. */
#pragma once

#include "engine/engine.h"

/* Deal with the job's slots that were due by `now`. */
void late_handle(struct engine *engine, struct entry *entry, const struct view *view,
                 struct wall now);

/* Put in one row the open slots that were due by `until`, if there are any. A NULL `reason` is that
 * they were missed for whatever kept the daemon from them. */
void late_account(struct engine *engine, struct entry *entry, const struct view *view,
                  struct wall until, enum result result, const char *reason);

/* Why a slot that was due then did not run; the caller frees it. */
char *late_reason(struct engine *engine, const struct entry *entry, const struct job *job,
                  struct wall due);
