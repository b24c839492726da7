/* run.h - a run in memory, from its claim to the end of its last attempt. */
#pragma once

#include "engine/engine.h"

/* In the order that a run passes through them. */
enum stage {
    STAGE_CLAIMED, /* its slot has not come, and nothing is decided */
    STAGE_DELAYED, /* until `row.due`, or for another try at its conditions */
    STAGE_TURN,    /* for the job's previous run */
    STAGE_PROBE_GATES,
    STAGE_PROBING,
    STAGE_GATES,
    STAGE_COMMIT, /* for its row to be saved */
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
    void *process; /* the host's */

    bool has_turn;       /* it keeps that between attempts */
    bool conditions_met; /* in this attempt */
    bool prepared;
    bool outdated; /* the job has been edited since */
    int false_starts;

    aeTimeEventId timer;
    enum durable_row durable;
    struct change *unsaved, *saving; /* its row in the next commit, and in the one in flight */
    struct gate *gates[GATE_COUNT];
    enum gate_kind passed;

    struct link job_link, lock_link;
    struct list_node node; /* among the ready or the uncommitted, or at a gate */

    char *reason; /* what row.reason points to */
    char *def;
    size_t def_size;
    struct job job;
};

/* In STAGE_CLAIMED and on the job's list of claims. `row` gives what the job cannot. */
struct run *run_new(struct engine *engine, struct entry *entry, const char *def, struct row row);
void run_free(struct engine *engine, struct run *run);

/* Move it from the job's claims to its runs. */
void run_decide(struct run *run);

void run_set_def(struct run *run, const char *def);

/* Takes `reason`, which may be NULL. */
void run_set_reason(struct run *run, char *reason);

void run_cancel_timer(struct engine *engine, struct run *run);

/* Let go of its waiting supervisor or its probe, if it has one. */
void run_call_off(struct engine *engine, struct run *run);

/* It no longer counts as a waiting supervisor. */
void run_unprepare(struct engine *engine, struct run *run);
