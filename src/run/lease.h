/* lease.h - a supervisor's side of a run in a cluster. The supervisor enforces the lease with its
 * own timer, so the run stops in time even if the lease agent hangs or dies. */
#pragma once

#include "job/job.h"
#include "run/lease_message.h"

struct lease {
    bool has_cluster;            /* the settings name one */
    int agent;                   /* the socket, or -1 */
    int timer;                   /* expires when the run has to be stopped, or -1 */
    struct lease_message latest; /* from the lease agent */
    struct error advice;         /* a warning that came with a successful claim */
};

/* Start the lease agent. Call this before becoming a subreaper, so that stopping the job does not
 * stop the agent.
 */
void lease_prepare(struct lease *lease, const char *cluster);

/* At the slot. False if the run is not to start; `refusal` then has its end cause and message.
 * `interrupt_fd` being readable stops the wait. */
bool lease_claim(struct lease *lease, int interrupt_fd, struct run_status *refusal);

/* The lease agent's socket or the timer is readable. True if the run has to stop; see `latest`. */
bool lease_take_event(struct lease *lease, bool timer);

/* How much of `grace_ms` is left before the lease may expire. */
int64_t lease_grace(const struct lease *lease, int64_t grace_ms);

/* Have the result shared and the lease given back, and add what the cluster knows to `result`.
 * `given` is the set of values to share with it, or NULL. */
void lease_finish(struct lease *lease, const struct job *job, int attempt, const char *given,
                  struct run_status *result);
