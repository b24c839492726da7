/* waits.h - the two waits that only a step's run has: for its parents, and for an earlier slot of a
 * catch-up to get through the pipeline.
 *
 * A catch-up run is parked until no run holds its pipeline, and then the parked runs with the
 * oldest slot go. They hold the pipeline, and so do the runs that they lead to. A run holds nothing
 * while it waits for its parents, since what it waits for may be parked. */
#pragma once

#include "engine/run.h"

/* The reason in the stored entry of a run that waits for its parents. The next daemon goes by it.
 */
#define WAITS_FOR_PARENTS "its parents have not all ended for this slot"

enum run_order {
    ORDER_NONE,
    ORDER_TO_PARK, /* it begins a slot of a catch-up */
    ORDER_TO_HOLD, /* it goes on with one, once its parents have ended */
    ORDER_HOLDS,
};

struct step_run {
    struct step *step;
    enum run_order order;
    bool asked;     /* see struct slot_end */
    bool tentative; /* it only tries a slot again, and leaves no entry if that is still blocked */

    /* The look at its parents, which goes round from where the step was last held back. */
    uint64_t edition;
    size_t at, left;
    char *reason; /* why the parents seen so far would block it, or NULL */
};

/* The run's state as a step, made on first need; NULL if its job is in no pipeline. */
struct step_run *waits_state(struct engine *engine, struct run *run);

/* The run is being freed. */
void waits_forget(struct engine *engine, struct run *run);

/* Move the run to STAGE_PARENTS, or have its parents looked at again. */
void waits_await_parents(struct engine *engine, struct run *run);

/* The run leaves STAGE_PARENTS to go on. */
void waits_leave_parents(struct run *run);

/* The run, which holds its pipeline, lets the parked runs go. It still keeps its slot. */
void waits_stop_holding(struct engine *engine, struct run *run);

/* A run of the previous daemon. Which runs held a pipeline is not stored, so all that may have do.
 */
void waits_restore(struct engine *engine, struct run *run);

/* True if the run has been moved to STAGE_PARKED. */
bool waits_park(struct engine *engine, struct run *run);

/* If nothing holds the pipeline, move the parked runs with the oldest slot to `unjudged`. */
void waits_unpark(struct engine *engine, struct pipeline *pipeline);

/* Is the run a later step of a catch-up, or part of a plan? It then waits for its turn, whatever
 * its `overlap`. */
static inline bool waits_keeps_slot(const struct run *run)
{
    return row_is_planned(&run->row) || (run->step_run && run->step_run->order != ORDER_NONE &&
                                         run->row.trigger == TRIGGER_AFTER);
}

/* Make that so for a run that has left its parents, and for the runs that it leads to. The run
 * itself does not hold the pipeline, since it may be paused for long. */
static inline void waits_keep_slot(struct run *run)
{
    run->step_run->order = ORDER_TO_HOLD;
}

static inline bool waits_was_for_parents(const struct row *row)
{
    return row->result == RESULT_WAITING && row->reason &&
           strcmp(row->reason, WAITS_FOR_PARENTS) == 0;
}
