/* runs.h - the way of a run from its slot to its start: overlap, conditions, gates and the commit.
 */
#pragma once

#include "engine/run.h"

/* Answers from the host: */

/* `message` says which condition is not met. */
void runs_probed(struct run *run, bool met, const char *message);

/* It provably did not start, for a passing `cause`. It is tried again a few times. */
void runs_unstarted(struct run *run, const char *cause);

/* Requests from users: */

/* Run the job now, as its schedule would. Gives the id of the row. */
int64_t runs_trigger(struct engine *engine, struct entry *entry, enum trigger trigger);

/* Stop the job's runs, or only that with `id` if it is not 0. Gives their number. */
int64_t runs_kill(struct engine *engine, struct entry *entry, int64_t id, const char *reason);

/* Stop everything that is running, as the daemon goes down. */
void runs_interrupt(struct engine *engine);

/* Within the engine: */

/* Store a claim on a coming slot and get a supervisor ready for it. */
void runs_claim(struct engine *engine, struct entry *entry, const struct view *view,
                struct wall slot);
void runs_revoke_claims(struct engine *engine, struct entry *entry);

/* The run's slot has come: apply the pause and the overlap rule, and go on from there. */
void runs_admit(struct engine *engine, struct run *run);

/* Make a run that is due now, and admit it. Gives the id of its row. */
int64_t runs_begin(struct engine *engine, struct entry *entry, const char *def, struct row row);

/* Look at it again after `ms`. */
void runs_delay(struct engine *engine, struct run *run, int64_t ms);

/* End the runs that have not started; those that a user asked for only if `manual_too`. */
void runs_cancel_waiting(struct engine *engine, struct entry *entry, bool manual_too,
                         const char *reason);
void runs_job_edited(struct engine *engine, struct entry *entry);

/* The run goes on to another attempt, so a slot that only waited for its report does overlap. */
void runs_recheck_overlap(struct engine *engine, struct run *run);

/* From now on the job's later runs meet the overlap rule. */
void runs_take_turn(struct run *run);

/* Hand it to the host: its start is on record. */
void runs_launch(struct engine *engine, struct run *run);

/* It is going already, and takes its turn and its gates whatever the limits. */
void runs_adopt(struct engine *engine, struct run *run);

/* Move every ready run as far as it can go. Each event from outside ends with this, which keeps one
 * run's end from recursing into the next one's start. */
void runs_settle(struct engine *engine);

/* Free a job's runs with no effects. */
void runs_discard(struct engine *engine, struct entry *entry);
