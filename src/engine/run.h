/* run.h - a run in memory, from its claim to the end of its last attempt. */
#pragma once

#include "engine/engine.h"

/* In the order that a run passes through them. */
enum stage {
    STAGE_CLAIMED,     /* its slot has not come, and nothing is decided */
    STAGE_PARENTS,     /* waits for the jobs in its `after`; the overlap rule comes later */
    STAGE_PARKED,      /* waits for an earlier slot of a catch-up to get through its pipeline */
    STAGE_DELAYED,     /* waits until `row.due`, or for another try at its conditions */
    STAGE_PAUSED,      /* waits for the end of a pause */
    STAGE_TURN,        /* waits for the job's previous run */
    STAGE_PROBE_GATES, /* waits for room to test its conditions */
    STAGE_PROBING,
    STAGE_GATES,  /* waits for its lock, or for room to start */
    STAGE_COMMIT, /* waits for a commit that covers it */
    STAGE_RUNNING,
};

/* What the database has for a run, whatever becomes of the commit in flight. */
enum durable_row {
    DURABLE_NOTHING,
    DURABLE_ROW,
    DURABLE_COVER, /* a row which says that the run may have started */
};

struct run {
    struct entry *entry;
    struct owner_usage *usage;
    struct row row;
    enum stage stage;
    struct step_run *step_run; /* in a pipeline; see pipeline/waits.h */
    struct replay *replay;     /* the one that `row` names, or NULL */
    void *process;             /* the host's */

    struct wall released_at; /* when a pause last let it go or a timer last held it; or 0 */

    bool has_turn;        /* it is past the overlap rule, and stays so between attempts */
    bool waits_for_timer; /* by its last probe */
    bool is_overtaken;    /* see turns_overtake() */
    bool conditions_met;  /* by a probe since the run last waited */
    bool prepared;        /* a supervisor waits for its slot */
    bool is_aside;        /* see lookup_would_hide_trouble() */
    bool edited;          /* the job has been edited since `def` was copied */
    uint32_t edition;     /* of the engine's defaults in `def` */
    int false_starts;
    int64_t output_room;    /* what this attempt has of its owner's SHARE_OUTPUT */
    uint32_t lost_triggers; /* of `after`, that came while this was the job's oldest run */

    aeTimeEventId timer;
    enum durable_row durable;
    struct change *unsaved, *saving; /* its row in the next commit, and in the one in flight */
    struct gate *gates[GATE_COUNT];
    enum gate_kind passed;
    int rank;       /* its priority when it came to wait at a gate */
    int64_t ticket; /* grows with each run that comes to wait at a gate */

    struct link job_link, lock_link, replay_link;
    struct list_node node; /* on a list of the engine, or waiting at a gate */
    struct list_node turn; /* on its owner's `turns`, while a user's run waits at GATE_ALL */

    /* See pipeline/inherit.h. Both texts may be NULL. */
    char *variables, *variables_fault;
    bool has_inherited;

    char *reason; /* what row.reason points to */
    char *def;
    size_t def_size;
    struct job job;
};

/* The new run is in STAGE_CLAIMED, and on the job's list of claims. */
struct run *run_new(struct engine *engine, struct entry *entry, const char *def, struct row row);
void run_free(struct engine *engine, struct run *run);

/* Move the run from the job's claims to its runs. */
void run_decide(struct run *run);

/* Take up the job's present definition, if the job or the defaults have changed. */
void run_update_def(struct engine *engine, struct run *run);

/* Takes `reason`, which may be NULL. */
void run_set_reason(struct run *run, char *reason);

/* Takes `text`, which may be NULL, and counts it against the owner's share. */
static inline void run_set_variables(struct run *run, char *text)
{
    run->usage->run_bytes -= run->variables ? (int64_t)strlen(run->variables) : 0;
    run->usage->run_bytes += text ? (int64_t)strlen(text) : 0;
    free(run->variables);
    run->variables = text;
}

void run_cancel_timer(struct engine *engine, struct run *run);

/* Get a supervisor ready for a claim, if the limits leave room for one. */
void run_prepare(struct engine *engine, struct run *run);

/* The same for a run that holds its gates, so that this overlaps the commit for which it waits. */
void run_prepare_admitted(struct engine *engine, struct run *run);

/* Give a user's run its room for output, unless it has that. run_call_off() and run_free() return
 * it. */
void run_reserve_output(struct engine *engine, struct run *run);

/* Stop counting the run's supervisor as one that waits. */
void run_unprepare(struct engine *engine, struct run *run);

/* Dismiss the run's waiting supervisor or its probe, if it has one. */
void run_call_off(struct engine *engine, struct run *run);

static inline bool run_is_outdated(const struct run *run)
{
    return run->edited || run->edition != engine_of(run->entry)->edition;
}

static inline bool entry_has_catch_up_run(struct entry *entry)
{
    LIST_EACH (run, &entry_activity(entry)->runs, struct run, job_link) {
        if (run->row.trigger == TRIGGER_CATCHUP)
            return true;
    }
    return false;
}

/* Has a started run been told to stop? The reason is stored, so the next daemon knows it too. */
static inline bool run_is_stopping(const struct run *run)
{
    return run->stage == STAGE_RUNNING && run->reason;
}

/* Is the process of a started run over, although its result has not been reported yet? */
static inline bool run_has_ended(const struct run *run)
{
    const struct engine *engine = engine_of(run->entry);

    return run->stage == STAGE_RUNNING && engine->host->has_ended &&
           engine->host->has_ended(engine->context, run);
}

/* Does the database have a row for the run, or is one in flight? */
static inline bool run_has_row(const struct run *run)
{
    return run->durable != DURABLE_NOTHING || run->saving;
}
