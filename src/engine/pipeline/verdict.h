/* verdict.h - from the parents' results to what becomes of a step's slot, and the words for it. */
#pragma once

#include "engine/pipeline/waits.h"

enum step_verdict {
    VERDICT_UNFINISHED, /* there are more parents to look at */
    VERDICT_WAIT,
    VERDICT_RUN,
    VERDICT_NEEDLESS, /* the job has run_if: failure, and no parent has failed */
    VERDICT_BLOCKED,
    VERDICT_STRANDED, /* blocked by a parent with no result, which therefore sends no alert */
};

/* Why a parent with this result would block its child, or NULL if it has succeeded.
 * `parent_reason` is that of the parent's own entry. The caller frees the text. */
char *verdict_reason(const struct step *parent, enum result result, const char *parent_reason);

/* Does a blocked entry's reason, which may be NULL, name this step: as the parent that blocked it,
 * or as the first cause? */
bool verdict_blames_parent(const char *reason, const struct step *step);
bool verdict_blames_first(const char *reason, const struct step *step);

/* When all parents have ended. `reason` is from verdict_reason() for any that did not succeed. */
enum step_verdict verdict_of(const struct job *job, const char *reason);

/* Does the reason lead back to a mere skip, as by a pause? Nothing is then wrong with the step. */
bool verdict_is_harmless(const char *reason);

/* Is the first cause a job that had no run for the slot? */
bool verdict_lacks_run(const char *reason);

/* Look at one more parent of a run in STAGE_PARENTS. With VERDICT_WAIT, `*again` is when to look
 * again at the latest. The step's layout must be valid, and the queue of ends empty. */
enum step_verdict verdict_advance(struct engine *engine, struct run *run, struct wall *again);

/* A parent that the run has looked at may have a new result. */
static inline void verdict_start_over(struct run *run)
{
    run->step_run->edition = 0;
}

/* For a step whose parents all have no schedule. The caller frees `*reason`. */
enum step_verdict verdict_of_latest(struct engine *engine, struct step *step, const struct job *job,
                                    char **reason);
