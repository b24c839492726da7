/* rerun.h - the runs that a user asks for with `run` and `rerun`. */
#pragma once

#include "engine/pipeline/plan.h"

struct run_options {
    uint32_t caller;
    struct wall slot; /* 0 for the present instant */
    const char *env;  /* a definition with nothing but `env`, for this job alone; or NULL */
    bool only;        /* no step follows */
};

/* Between two slots of a pipeline, a run would stand in for the earlier without the user meaning
 * it to. `err` then names both. */
bool rerun_check_slot(struct engine *engine, struct entry *entry, struct wall slot,
                      struct error *err);

/* Would a run for the slot lack values that the job normally gets, because a parent that gives some
 * has no success for that slot? `err` then names the parent. A user who puts any value in the
 * definition `env` is taken to know. */
bool rerun_check_values(struct engine *engine, struct entry *entry, struct wall slot,
                        const char *env, struct error *err);

/* Run the job, whatever became of its parents. Returns the id of its entry. `on_run` is told of
 * that entry and of those of the steps that are to follow for a given slot. */
int64_t rerun_one(struct engine *engine, struct entry *entry, const struct run_options *options,
                  struct plan_request request);

/* A child with a schedule of its own may have several slots for this one of its parent's. Give the
 * latest in which the child, or a step that it leads, is still in trouble; or 0. */
struct wall rerun_find_own_trouble(struct engine *engine, const struct parent_link *link,
                                   struct wall slot);

/* Did a slot in which `origin` succeeded stop at a later step? The steps at which it did are added
 * to `plan`, unless that is NULL. `spends` counts the search against the owner's share. */
bool rerun_find_stops(struct engine *engine, struct plan_key origin, bool spends,
                      struct plan *plan);

enum rerun_scope {
    RERUN_SLOT,         /* the given slot of the job */
    RERUN_LAST_TROUBLE, /* the latest slot in which any step of the pipeline is still in trouble */
    RERUN_IF_FAILING,   /* the job's latest slot, if the job itself is in trouble there */
};

/* Run the steps of the job's pipeline that failed, were missed or were blocked in a slot, and what
 * they need and lead to. There may be none. */
void rerun_troubled(struct engine *engine, struct entry *entry, enum rerun_scope scope,
                    struct wall slot, struct plan_request request);
