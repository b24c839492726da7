#include "engine/pipeline/verdict.h"

#include "engine/pipeline/lookup.h"

/* A parent's slot can go without an entry, as when its zone changes. No end then wakes the run. */
#define LOOK_AGAIN_MS (10 * MINUTE_MS)

#define ITS_PARENT "its parent "
#define BECAUSE ", because "

static const char *const what_it_did[RESULT_COUNT] = {
    [RESULT_NONE] = "had no run for this slot",
    [RESULT_WAITING] = "had not ended a run by this job's next slot",
    [RESULT_KILLED] = "was killed",
    [RESULT_SKIPPED] = "was skipped",
    [RESULT_MISSED] = "missed its slot",
    [RESULT_TIMEOUT] = "timed out",
    [RESULT_INTERRUPTED] = "was interrupted",
    [RESULT_ERROR] = "could not start",
    [RESULT_LOST] = "was lost",
    [RESULT_BLOCKED] = "was blocked",
};

/* The part of a blocked entry's reason that names the first cause. */
static const char *first_cause(const char *reason)
{
    const char *because = reason ? strstr(reason, BECAUSE) : NULL;

    if (because)
        return because + strlen(BECAUSE);
    return reason && strstr(reason, ITS_PARENT) == reason ? reason + strlen(ITS_PARENT) : NULL;
}

static bool starts_with_name(const char *text, const struct step *step)
{
    size_t length = strlen(step->name);

    return text && strncmp(text, step->name, length) == 0 && text[length] == ' ';
}

bool verdict_blames_parent(const char *reason, const struct step *step)
{
    return reason && strstr(reason, ITS_PARENT) == reason &&
           starts_with_name(reason + strlen(ITS_PARENT), step);
}

bool verdict_blames_first(const char *reason, const struct step *step)
{
    return starts_with_name(first_cause(reason), step);
}

char *verdict_reason(const struct step *parent, enum result result, const char *parent_reason)
{
    const char *cause = result == RESULT_BLOCKED ? first_cause(parent_reason) : NULL;
    const char *words = what_it_did[result] ? what_it_did[result] : "failed";

    if (result == RESULT_OK)
        return NULL;
    if (result == RESULT_NONE && !parent->entry)
        words = "does not exist";
    if (result == RESULT_SKIPPED && reason_is_needless(parent_reason))
        words = WAS_NEEDLESS;
    return mem_printf(ITS_PARENT "%s %s%s%s", parent->name, words, cause ? BECAUSE : "",
                      cause ? cause : "");
}

static bool tells_of(const char *reason, enum result result)
{
    return strstr(reason, what_it_did[result]) != NULL;
}

bool verdict_is_harmless(const char *reason)
{
    return tells_of(reason, RESULT_SKIPPED);
}

bool verdict_lacks_run(const char *reason)
{
    return tells_of(reason, RESULT_NONE);
}

enum step_verdict verdict_of(const struct job *job, const char *reason)
{
    if (job->run_if == RUN_IF_ALWAYS || (job->run_if == RUN_IF_FAILURE) == (reason != NULL))
        return VERDICT_RUN;
    if (!reason)
        return VERDICT_NEEDLESS;
    return verdict_lacks_run(reason) && !strstr(reason, BECAUSE) ? VERDICT_STRANDED
                                                                 : VERDICT_BLOCKED;
}

/* Of several parents that did not succeed, the first with a real fault is named. */
static void note_result(char **reason, const struct step *parent, const struct slot_result *found)
{
    if (found->result == RESULT_OK || (*reason && !verdict_is_harmless(*reason)))
        return;
    free(*reason);
    *reason = verdict_reason(parent, found->result, found->reason);
}

/* A job with a schedule of its own waits until its next slot, and so does any job for a parent that
 * may never run. A catch-up waits for as long as the parent's catch-up takes. 0 for no limit. */
static struct wall deadline_of(struct engine *engine, const struct run *run, struct pairing paired)
{
    struct step *step = run->step_run->step;
    bool is_timely = !step->layout.follows && run->row.trigger != TRIGGER_CATCHUP;
    struct wall from = run->row.trigger == TRIGGER_SCHEDULE ? run->row.slot : run->row.due, next;

    if (!row_is_planned(&run->row) && (is_timely || paired.kind == PAIRING_LATEST) &&
        pairing_next_slot(engine, step, from, &next))
        return next;
    return (struct wall){0};
}

static enum step_verdict wait_for(struct engine *engine, struct run *run, const struct step *parent,
                                  struct pairing paired, struct wall *again)
{
    struct wall now = engine_now(engine), deadline = deadline_of(engine, run, paired);

    if (deadline.ms && deadline.ms <= now.ms) {
        free(run->step_run->reason);
        run->step_run->reason = verdict_reason(parent, RESULT_WAITING, NULL);
        return VERDICT_STRANDED;
    }
    *again =
        paired.kind == PAIRING_LATEST
            ? deadline
            : wall_earliest_set(deadline, wall_add(wall_latest(now, paired.slot), LOOK_AGAIN_MS));
    return VERDICT_WAIT;
}

enum step_verdict verdict_advance(struct engine *engine, struct run *run, struct wall *again)
{
    struct step_run *state = run->step_run;
    struct step *step = state->step;
    const struct parent_links *parents = step_parents(step);

    if (!parents)
        return VERDICT_RUN;
    if (state->edition != engine->pipelines.edition) {
        state->edition = engine->pipelines.edition;
        state->at = step->unmet;
        state->left = parents->count;
        free(state->reason);
        state->reason = NULL;
    }
    const struct parent_link *link = &parents->links[state->at];
    struct pairing paired = pairing_of(engine, link, run->row.slot);
    struct slot_result found = row_is_planned(&run->row)
                                   ? lookup_planned_parent(engine, link, paired)
                                   : lookup_parent(engine, link, paired);
    if (found.result != RESULT_OK)
        step->unmet = state->at;
    if (found.result == RESULT_WAITING)
        return wait_for(engine, run, link->parent, paired, again);
    note_result(&state->reason, link->parent, &found);
    if (state->tentative &&
        (found.result == RESULT_NONE || (state->reason && run->job.run_if == RUN_IF_SUCCESS)))
        return VERDICT_BLOCKED;
    state->at = (state->at + 1) % parents->count;
    return --state->left > 0 ? VERDICT_UNFINISHED : verdict_of(&run->job, state->reason);
}

/* The search starts where the previous one stopped and wraps around. With many parents, a round of
 * their runs therefore passes each about twice, not once for each run. */
enum step_verdict verdict_of_latest(struct engine *engine, struct step *step, const struct job *job,
                                    char **reason)
{
    const struct parent_links *parents = step_parents(step);

    for (size_t left = parents->count; left > 0; left--) {
        const struct parent_link *link = &parents->links[step->unmet];
        struct slot_result found =
            lookup_parent(engine, link, (struct pairing){.kind = PAIRING_LATEST});
        if (result_is_open(found.result))
            return VERDICT_WAIT;
        note_result(reason, link->parent, &found);
        step->unmet = (step->unmet + 1) % parents->count;
    }
    return verdict_of(job, *reason);
}
