/* ends.h - the queue of slots that have ended, and that the job's children have yet to hear of.
 *
 * The queue is normally empty again before the next commit. Whatever is left in it is saved with
 * that commit, and so with the history entry that it tells of. A crash therefore loses no child's
 * slot. A child may hear of an end twice, and its own history shows it the repeat. */
#pragma once

#include "engine/run.h"

/* The text is borrowed, except in the queue. */
struct slot_end {
    uint32_t owner;
    const char *name;
    struct wall slot, last_slot;
    int64_t count; /* 0 if the children get no slot, and only their runs need to look again */

    /* RESULT_NONE if the slots passed while the job did not apply. RESULT_WAITING if the job has no
     * result for them yet, and only the runs that wait for it need to look again. */
    enum result result;
    const char *reason;

    int64_t tick;  /* history entries with higher ids were made after the end */
    bool asked;    /* a user asked for the run, or for one that led to it */
    bool in_order; /* it is part of a catch-up */
    bool in_doubt; /* the previous daemon may have started the children without a record */
};

struct queued_end {
    struct slot_end end;
    struct step *step;
    struct link link;
};

#define ENDS_EACH(queued, engine)                                                                  \
    LIST_EACH (queued, &(engine)->pipelines.ends, struct queued_end, link)

/* Queue a copy. The host calls this for each stored end before engine_start(). */
void ends_add(struct engine *engine, const struct slot_end *end);

/* Must the next commit replace the stored ends with the queue? */
static inline bool ends_are_unsaved(const struct engine *engine)
{
    return engine->pipelines.ends.count > 0 || engine->pipelines.ends_are_stored;
}

/* Within the engine: */

/* The step's slots in `row` have their final result. `state` is their run's, or NULL. */
void ends_note(struct engine *engine, struct step *step, const struct job *job,
               const struct row *row, const struct step_run *state);

/* Take the first end off the queue. */
void ends_drop_first(struct engine *engine);

/* In a cluster, a slot that was skipped or missed here may well run on another host, unless this
 * host has won it. */
static inline bool ends_elsewhere(const struct job *job, const struct row *row)
{
    return job->cluster && !row->started.ms && !row->fence &&
           (row->result == RESULT_SKIPPED || row->result == RESULT_MISSED);
}
