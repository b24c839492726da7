/* recovery.h - take over from the previous daemon, before engine_start(). */
#pragma once

#include "engine/run.h"

/* `downtime` is one of GAP_STOPPED, GAP_CRASHED and GAP_REBOOTED. `unrecorded_until` is the time of
 * a commit stamp that no commit has cancelled, or 0. Anything due by then may have run. */
void recovery_begin(struct engine *engine, const struct engine_marks *marks, int downtime,
                    struct wall unrecorded_until);

/* Runs that the store does not know of may have ids up to this. */
void recovery_reserve_ids(struct engine *engine, int64_t highest);

/* The stored state is damaged, so any slot that is open by now may have run. */
void recovery_distrust(struct engine *engine);

/* Adopt an open row whose run file shows a start. The host answers for the run as after start(),
 * with RESULT_LOST if it knows no better. Call this for all such rows before recovery_unstarted().
 */
struct run *recovery_started(struct engine *engine, struct entry *entry, const struct row *row);

/* Take up an open row with no sign of a start. If its run may have started even so, it is lost. */
void recovery_unstarted(struct engine *engine, struct entry *entry, const struct row *row);

/* Adopt an orphan run, which has a process but no row. Call this for the oldest first. `known` has
 * its id, slot, attempt and start. The host answers for it as for recovery_started(). */
struct run *recovery_unrecorded(struct engine *engine, struct entry *entry,
                                const struct row *known);
