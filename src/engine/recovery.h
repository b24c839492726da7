/* recovery.h - take over from the previous daemon, before engine_start(). */
#pragma once

#include "engine/run.h"

/* `downtime` is one of GAP_STOPPED, GAP_CRASHED and GAP_REBOOTED. If the previous daemon went on
 * with a store that it could not write, anything due by `unrecorded_until` may have run; else that
 * is 0. */
void recovery_begin(struct engine *engine, const struct engine_marks *marks, int downtime,
                    struct wall unrecorded_until);

/* Runs that the store does not know of may have ids up to this. */
void recovery_reserve_ids(struct engine *engine, int64_t highest);

/* The stored state is damaged, so any slot that is open by now may have run. */
void recovery_distrust(struct engine *engine);

/* An open row whose run left a trace of its start. The host answers for the run as after start(),
 * with RESULT_LOST if it knows no better. Call it for all such rows before recovery_unstarted(). */
struct run *recovery_started(struct engine *engine, struct entry *entry, const struct row *row);

/* An open row whose run left no trace of a start. If it is in doubt, it ends here as lost. */
void recovery_unstarted(struct engine *engine, struct entry *entry, const struct row *row);

/* A run that is going, and that the store has no row for; call it for the oldest first. `known` has
 * its id, slot, attempt and start. The host answers for it as for recovery_started(). */
struct run *recovery_unrecorded(struct engine *engine, struct entry *entry,
                                const struct row *known);
