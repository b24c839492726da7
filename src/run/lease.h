/* lease.h - a supervisor's side of a run in a cluster. It enforces the lease by its own timer, so a
 * keeper that hangs or dies is as good as one that cannot reach etcd. */
#pragma once

#include "job/job.h"
#include "run/note.h"

struct lease {
    bool has_cluster;    /* the settings name one */
    int keeper;          /* the socket, or -1 */
    int timer;           /* expires when the run has to be stopped, or -1 */
    struct note note;    /* the latest from the keeper */
    struct error advice; /* what the claim had to say of a run that goes ahead */
};

/* Ahead of the slot, and before this process adopts its descendants: the keeper is not one of them.
 */
void lease_prepare(struct lease *lease, const char *cluster);

/* At the slot. False if the run is not to start; `refusal` then has its ending and message.
 * `interrupt_fd` being readable stops the wait. */
bool lease_claim(struct lease *lease, int interrupt_fd, struct run_status *refusal);

void lease_started(const struct lease *lease, pid_t group);

/* The keeper's socket or the timer is readable. True if the run has to stop; see `note`. */
bool lease_take_event(struct lease *lease, bool timer);

/* How much of `grace_ms` is left before the lease may expire. */
int64_t lease_grace(const struct lease *lease, int64_t grace_ms);

/* Have the result shared and the lease given back, and add what the cluster knows to `result`. */
void lease_finish(struct lease *lease, const struct job *job, int attempt,
                  struct run_status *result);
