/* cluster.h - what other hosts' runs mean for a job here. The host talks to the cluster. */
#pragma once

#include "engine/results.h"

/* A run as the cluster has it: a job's latest in its record, or one slot of a step. */
struct shared {
    enum result result; /* RESULT_NONE if it has not run */
    enum trigger trigger;
    const char *host;
    int64_t fence;
    struct wall slot, started, finished;
    bool from_here;       /* the run was this daemon's */
    bool from_a_namesake; /* or that of a host of this name, such as the previous daemon */
    bool lacks_variables; /* the run has values that were not shared */

    /* Of a record: */
    struct wall last_success;
    int64_t failures;
    bool stale;
    bool is_retried; /* another attempt at the slot is to follow */

    /* Of a slot: */
    const char *variables; /* or NULL */
    int attempt;           /* see row_attempt_number() */
    enum asked how_asked;
    bool asked, in_order; /* see struct slot_end */
    bool found_here;      /* this daemon has found that the run's host is gone, and is to alert */
};

/* Does the run wait for another host's run of its job, instead of being skipped? */
bool cluster_may_wait(const struct run *run);

/* Does the run still have to win its slot from the other hosts? */
bool cluster_must_claim(const struct run *run);

/* Take the cluster's record of a job into the record here. */
void cluster_learn(struct engine *engine, struct entry *entry, const struct shared *shared);

/* The cluster has freed the lock with this name, or ended a run of the job with this name. An empty
 * name stands for any. The runs that wait for it try again. */
void cluster_freed(struct engine *engine, const char *name);

/* Within the engine: */

/* Put another host's run into the job's record, if it is the latest. */
void cluster_note_latest(struct entry *entry, const struct shared *shared);

/* The cluster did not let the run start. See struct run_result. */
void cluster_run_refused(struct run *run, const struct run_result *reported);

/* Take the run's token, and what the cluster knew of its job. */
void cluster_run_ended(struct run *run, const struct run_result *reported);

/* Why another host asked for a killed run to stop, or NULL if none did. */
const char *cluster_stop_reason(const struct run_result *reported);

/* A later attempt makes no claim, so in a cluster only the host that won the slot retries it. */
bool cluster_may_retry(const struct run *run);

/* In a cluster, a slot that is skipped here has usually run on another host. */
static inline bool cluster_has_result_elsewhere(const struct job *job, const struct row *row)
{
    return job->cluster && row->result == RESULT_SKIPPED && !row->started.ms;
}
