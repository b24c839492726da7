/* plan.h - the steps that one slot is to go through again, at a user's request.
 *
 * An ordinary slot finds its way step by step (flow.h). A slot that runs again cannot: its steps
 * have entries already, and a join could not tell a parent's old result from one that is about to
 * be replaced. So all of its runs are made at once, and wait for their parents as any step does.
 * Their entries are the whole state, and their ends give no child a slot. */
#pragma once

#include "engine/pipeline/pairing.h"
#include "engine/run.h"

/* A step, and one of its slots. */
struct plan_node {
    struct plan_key {
        struct step *step;
        struct wall slot;
    } key;
    struct slot_result had;
    bool is_named;      /* the user named its job */
    bool skips_parents; /* it runs whatever became of them */
    UT_hash_handle hh;
};

/* Nodes stay in the order in which they were added. No job may come or go while there is a plan. */
struct plan {
    struct engine *engine;
    struct step *named;
    struct wall named_slot; /* if the user means this slot of `named`, and none of its others */
    struct plan_node *nodes;
    bool is_backfill;
    size_t own_slots_left; /* how many more of children's own slots may be looked at */
};

/* What the runs of a plan are recorded with. */
struct plan_request {
    enum trigger trigger;
    uint32_t caller;
    int64_t replay; /* or 0 */
    int lane;

    /* Told of each new run's entry; or NULL. */
    void (*on_run)(void *context, struct entry *entry, const struct row *row);

    /* If a rerun makes no run, told of each that is already going for what it was asked; or NULL.
     */
    void (*on_going)(void *context, struct entry *entry, const struct row *row);

    /* May the caller have this job run, if it is not merely following another? NULL for any. */
    bool (*may_run)(void *context, const struct entry *entry);
    void *context;
};

static inline bool plan_request_allows(const struct plan_request *request, const struct step *step)
{
    return !request->may_run || request->may_run(request->context, step->entry);
}

/* Has the user named one slot of this step, and so ruled out its others? */
static inline bool plan_has_named_slot(const struct plan *plan, const struct step *step)
{
    return plan->named_slot.ms && step == plan->named;
}

#define PLAN_EACH(node, plan)                                                                      \
    for (struct plan_node *node = (plan)->nodes; node; node = node->hh.next)

/* About the most runs that a plan for the job has. */
size_t plan_size(const struct engine *engine, const struct entry *named);

void plan_init(struct plan *plan, struct engine *engine, struct entry *named);
void plan_destroy(struct plan *plan);

/* What became of the slot, or of the latest run that stood in for it. */
struct slot_result plan_result(struct engine *engine, struct plan_key key);

static inline bool plan_needs_rerun(const struct slot_result *had)
{
    return result_needs_mending(had->result, had->reason) || had->result == RESULT_KILLED;
}

/* The slot of the job's latest entry before `before`, or of its latest trouble. */
bool plan_previous_slot(struct engine *engine, const struct entry *entry, struct wall before,
                        bool only_trouble, struct wall *slot);

/* Cross a link, from one end's slot to the other's. False if there is none, or none by `limit`. */
bool plan_parent_of(struct engine *engine, const struct parent_link *link, struct wall slot,
                    struct plan_key *parent);
bool plan_child_of(struct engine *engine, const struct parent_link *link, struct wall slot,
                   struct wall limit, struct plan_key *child);

/* NULL if the step is not to run: it is not the named one, and is disabled, has no such slot or
 * still waits for its parents for that slot. */
struct plan_node *plan_add(struct plan *plan, struct plan_key key);

/* The same, but a node that the plan has already moves to its end. The slots of one step run in the
 * order of their nodes. */
void plan_add_last(struct plan *plan, struct plan_key key);

/* Add all that follows the nodes. */
void plan_add_descendants(struct plan *plan);

/* Add the ancestors that the nodes need, and that have no success for their slots. */
void plan_add_needs(struct plan *plan, const struct plan_request *request);

/* Make the runs. */
void plan_start(struct plan *plan, const struct plan_request *request);
