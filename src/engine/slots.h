/* slots.h - each job's time event, which claims the coming slots and notices late ones.
 *
 * A claim is a run that is made ahead of its slot, so that its row is durable and its supervisor is
 * ready when the slot comes. The claim has a timer of its own for that moment. A job has several
 * claims at once if its interval is shorter than that lead.
 *
 * A time event is a fifth of the memory of a job that has never run. While such a job from a file
 * is hours from its first slot, it is dormant: it only notes when it will need the event. One timer
 * for all dormant jobs begins a sweep, which gives events to those whose time is near. */
#pragma once

#include "engine/run.h"

/* When the job next starts by its schedule, with jitter; false if it does not. */
bool slots_next_start(struct engine *engine, const struct entry *entry, const struct view *view,
                      struct wall *start);

/* When the job is next to be looked at, or 0. */
struct wall slots_wake(struct engine *engine, const struct entry *entry);

/* Within the engine: */

/* Arm the job's time event for whatever it needs next. This starts nothing by itself. */
void slots_plan(struct engine *engine, struct entry *entry);

/* The same for a job that slots_refresh() has nothing to do for, with a view at hand. */
void slots_plan_view(struct engine *engine, struct entry *entry, const struct view *view);

/* Plan the job as the engine starts. */
void slots_begin(struct engine *engine, struct entry *entry, bool booted);

void slots_revoke_claims(struct engine *engine, struct entry *entry);

/* If a sweep has yet to reach the job, do its work now and return true. This must come before
 * anything that uses the job's cursor, claims or timer. */
bool slots_refresh(struct engine *engine, struct entry *entry);

/* A pause or a window of the job has begun, changed or ended. */
void slots_follow_pause(struct engine *engine, struct entry *entry);

/* For each job in a sweep: bring its timer forward if its claim now needs a longer lead, and give
 * it one if it can be dormant no longer. */
void slots_review(struct engine *engine, struct entry *entry);

/* The job's slots moved at `instant`, so those that now lie before it were never due. If some of
 * them `may_be_real`, they all get a row as skipped. */
void slots_rules_changed(struct engine *engine, struct entry *entry, struct wall instant,
                         bool may_be_real);
