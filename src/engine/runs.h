/* runs.h - a run from its slot to its start: overlap, conditions, gates and the commit.
 *
 * A run that can take its next step is put on the engine's `ready` list. Every event from outside
 * ends with runs_settle(), which works through that list. The end of one run therefore never
 * recurses into the start of the next.
 *
 * Conditions are tested before a run queues for its lock, so that a run that cannot start keeps
 * nobody waiting. Any later wait makes that answer void, and they are tested again. */
#pragma once

#include "engine/run.h"

/* The host's answer to probe(). `message` says which condition is not met. */
void runs_probed(struct run *run, bool met, const char *message);

/* Stop the job's runs, or only the run `id` if that is not 0. Returns their number. A run that
 * is being stopped already loses the rest of its kill_grace. */
int64_t runs_kill(struct engine *engine, struct entry *entry, int64_t id, const char *reason);

/* Call off the first attempts at slots, from the run `first_id` on. */
void runs_refuse_slots(struct engine *engine, struct entry *entry, int64_t first_id);

/* Stop everything that is running, as the daemon goes down. A further call may be `at_once`, with
 * no kill_grace. */
void runs_interrupt(struct engine *engine, bool at_once);

/* Within the engine: */

/* Why the job's slots are skipped just now, or NULL. The caller frees it. */
char *runs_refusal(struct engine *engine, const struct entry *entry);

/* Why a slot in this pause was skipped. The caller frees it. */
char *runs_pause_reason(const struct pause *pause);

/* The job has been paused or resumed: skip, hold or release its runs that have not started. */
void runs_follow_pause(struct engine *engine, struct entry *entry);

/* The run's slot has come: apply the pause and the overlap rule, and go on from there. */
void runs_admit(struct engine *engine, struct run *run);

/* A decided run waits for its parents first, and pipeline/flow.h then releases or ends it. */
void runs_await_parents(struct engine *engine, struct run *run);

/* The run's parents let it go on: apply the pause and the overlap rule. */
void runs_release(struct engine *engine, struct run *run);

/* Take back a run that waits for its parents, and leave no entry. */
void runs_withdraw(struct engine *engine, struct run *run);

/* Make a run and admit it. It waits until `row.due`. Returns the id of its row. */
int64_t runs_begin(struct engine *engine, struct entry *entry, const char *def, struct row row);

/* Take the run out of its gates, and make it ready again after `ms`. */
void runs_delay(struct engine *engine, struct run *run, int64_t ms);

/* End a run that has not started. Takes `reason`. */
void runs_abandon(struct engine *engine, struct run *run, enum result result, char *reason);

/* Free a run whose row is final, and wake what waited for it. */
void runs_dispose(struct engine *engine, struct run *run);

/* Skip the runs that have not started; those whose job a user named only if `manual_too`. */
void runs_cancel_waiting(struct engine *engine, struct entry *entry, bool manual_too,
                         const char *reason);
void runs_job_edited(struct engine *engine, struct entry *entry);

/* The run goes on to another attempt, so a slot that only waited for its report does overlap. */
void runs_recheck_overlap(struct engine *engine, struct run *run);

/* From now on the job's later runs wait for this one, unless the job allows overlap. */
void runs_take_turn(struct run *run);

/* Have the host start a run that a commit or the commit stamp covers. After a long wait for that
 * commit, a run with conditions goes back to have them tested. */
void runs_launch(struct engine *engine, struct run *run);

/* The run has a process already, so it takes its turn and its gates whatever the limits. */
void runs_adopt(struct engine *engine, struct run *run);

/* Move every ready run as far as it can go. */
void runs_settle(struct engine *engine);

/* Among runs.c, runs_enter.c and runs_stop.c: */

/* The run cannot start yet. Its stored row must say so, or after a power cut the next daemon could
 * not tell whether it had started. */
void runs_hold(struct engine *engine, struct run *run);

/* Does a pause of its job apply to the run? */
bool runs_is_paused(const struct run *run);

/* Does a pause make the run wait, rather than skip it? */
bool runs_is_held(const struct run *run);

/* A window holds the run. Unless it is part of a catch-up, it must not keep one waiting. */
void runs_leave_pipeline(struct engine *engine, struct run *run);

/* A window has held the run. If it is a step's and has waited for longer than the job's
 * catchup_within, end it and give true. */
bool runs_expire_held(struct engine *engine, struct run *run);

/* Stop the run, or end it if it has not started. */
void runs_kill_one(struct engine *engine, struct run *run, const char *reason);
