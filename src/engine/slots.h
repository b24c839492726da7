/* slots.h - each job's time event: claim the coming slot, and move the cursor over those that came.
 */
#pragma once

#include "engine/run.h"

/* When the job next starts by its schedule, with jitter; false if it does not. */
bool slots_next_start(struct engine *engine, const struct entry *entry, const struct view *view,
                      struct wall *start);

/* Within the engine: */

/* Arm the job's time event for whatever it needs next. It starts nothing itself. */
void slots_plan(struct engine *engine, struct entry *entry);

/* The same with a view at hand. */
void slots_plan_view(struct engine *engine, struct entry *entry, const struct view *view);

/* As the engine starts. */
void slots_begin(struct engine *engine, struct entry *entry, bool booted);

/* The timer of a claim has fired. */
void slots_claim_due(struct engine *engine, struct run *run);

/* Slots up to this one are accounted for. */
void slots_pass(struct engine *engine, struct entry *entry, const struct job *job,
                struct wall slot);

void slots_move_cursor(struct entry *entry, const struct job *job, struct wall slot);

/* The estimate of a commit's time has changed. */
void slots_follow_commits(struct engine *engine);

/* The first slot that is not accounted for, claimed or not. */
bool slots_first_open(const struct entry *entry, const struct view *view, struct wall *slot);

/* Its slots have moved at `instant`; see engine_zones_changed(). */
void slots_rules_changed(struct engine *engine, struct entry *entry, struct wall instant);

/* Is it enabled, and within not_before and not_after? */
bool slots_applies(const struct view *view, struct wall now);

/* Why its slots are skipped just now, or NULL. The caller frees it. */
char *slots_refusal(struct engine *engine, const struct entry *entry);

/* Has a run for this slot started, or is one waiting to? */
bool slots_has_run(struct engine *engine, const struct entry *entry, struct wall slot);

/* Could this slot have started before the clock was set back, and did it? */
bool slots_was_started(struct engine *engine, const struct entry *entry, struct wall slot);
