/* lookup.h - what became of a job's slot? The answer comes from the job's runs, its history whether
 * saved or not, and what other hosts of a cluster have reported. */
#pragma once

#include "engine/pipeline/pairing.h"

/* The history entry that counts among those from `from` to just before `until`, or an open run if
 * there is one. Its result is RESULT_NONE if there is neither. The two are consecutive slots, and a
 * slot of an earlier schedule counts for the slot that is nearest to it. */
struct slot_result lookup_result(struct engine *engine, const struct entry *entry, struct wall from,
                                 struct wall until);

/* The same, with no regard for open runs. */
struct slot_result lookup_ended(struct engine *engine, const struct entry *entry, struct wall from,
                                struct wall until);

/* Did the step's source have this slot by the schedule that it had at the time? */
bool lookup_was_scheduled(struct engine *engine, struct step *step, struct wall slot);

/* The highest attempt number of the slot that a run has had, or that an open run holds. */
int lookup_last_attempt(struct engine *engine, const struct entry *entry, struct wall slot);

/* For a step that has no job. A job of at(1) is deleted when it has succeeded, but its result and
 * its values still count for a one-shot that follows it. */
struct slot_result lookup_spent(struct engine *engine, const struct step *step);

/* The result of the parent's runs that are paired with a slot of the child. It is RESULT_WAITING if
 * they have not ended or are still to come, and RESULT_NONE if none is to come. The queue of ends
 * must be empty, or a slot that is on its way to the parent would be taken for none. */
struct slot_result lookup_parent(struct engine *engine, const struct parent_link *link,
                                 struct pairing paired);

/* The same for a run of a plan. The latest run of a parent with no schedule counts for it, even if
 * an earlier slot has used that run. */
struct slot_result lookup_planned_parent(struct engine *engine, const struct parent_link *link,
                                         struct pairing paired);

/* Is the entry a run of a plan for a past slot, while the job's latest slot has not succeeded? Its
 * success then says nothing about the job's health. */
bool lookup_would_hide_trouble(struct engine *engine, const struct entry *entry,
                               const struct row *row);
