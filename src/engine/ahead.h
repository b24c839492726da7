/* ahead.h - claim the runs at the front of a queue that is moving quickly.
 *
 * A run starts only once a commit says that it may have, so each short run in a queue would wait
 * for a sync of its own. When a short run leaves a gate, the next runs there are therefore claimed
 * together, as a slot is claimed before its time. They go on waiting, and start without a commit
 * when their turn comes.
 *
 * After a power cut nobody can tell whether a claimed run had started, and it is recorded as lost.
 * So a claim here lasts no longer than that of a slot. runs_hold() takes it back. */
#pragma once

#include "engine/run.h"

/* Call this while the run that has ended still holds its gates. */
void ahead_claim_behind(struct engine *engine, const struct run *ended, int64_t duration_ms);

/* The engine is stopping, so none of the job's waiting runs will start. */
void ahead_revoke(struct engine *engine, struct entry *entry);
