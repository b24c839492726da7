/* cluster.h - what other hosts' runs mean for a job here. The claims themselves are the host's. */
#pragma once

#include "engine/run.h"

/* A job's record as the cluster has it. */
struct shared {
    enum result result; /* RESULT_NONE if it has not run */
    struct wall slot, started, finished, last_success;
    int64_t failures;
    bool stale;
    bool from_here;       /* the run was this daemon's */
    bool from_a_namesake; /* or that of a host of this name, such as the previous daemon */
};

/* Must the run win its slot, or has it that already, or does it need none? */
bool cluster_must_claim(const struct run *run);

/* Within the engine: see struct run_result. */
void cluster_refused(struct run *run, enum result result, int64_t fence, const char *reason);

void cluster_learn(struct engine *engine, struct entry *entry, const struct shared *shared);

/* Within the engine: the cluster's count of failures, and whether it has said "stale", prevail. */
void cluster_take_standing(struct entry *entry, const struct job *job, int64_t failures,
                           bool stale);
