/* related.h - which entries of a pipeline's steps belong together, looking back.
 *
 * Between steps with schedules that is the engine's pairing. A parent with no schedule gave
 * whichever run was its latest at the time, and only the history still shows which that was.
 *
 * A slot of 0 means that there is none. Every step here must have a job. */
#pragma once

#include "daemon/server/call.h"
#include "engine/pipeline/plan.h"

/* What became of a step's slot, or of the run by hand that stands in for it. */
struct step_result {
    struct row row; /* its result is RESULT_NONE if there is none; its id is 0 if not from here */
    char reason[400];
};

/* `found->row.reason` points into `found`. */
void related_result(const struct call *call, struct step *step, struct wall slot,
                    struct step_result *found);

/* The step's latest slot up to `until` that has an entry. */
struct wall related_previous_slot(const struct call *call, struct step *step, struct wall until);

/* Cross a link, from a slot of one end to the slot of the other. Of a child's several slots, one
 * that is in trouble is preferred. */
struct wall related_parent_slot(const struct call *call, const struct parent_link *link,
                                struct wall slot);
struct wall related_child_slot(const struct call *call, const struct parent_link *link,
                               struct wall slot);

/* Has the step a job that the caller may see? */
static inline bool related_is_visible(const struct call *call, const struct step *step)
{
    return step->entry && viewer_sees_job(&call->viewer, step->entry);
}
