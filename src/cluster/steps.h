/* steps.h - the key that each slot of a pipeline's step has, results/JOB/SLOT.
 *
 * The claim writes the key, so its presence says that the slot is taken, in whatever order slots
 * come. Its "result" is "running" while the key running/JOB/TOKEN lives on the run's lease. It is
 * "waiting" while the winner waits for a lock or a retry, which it may do until "until". Any other
 * result is final. If the winner has gone, the first follower to notice writes that result.
 *
 * The job's claim lists the slots that have keys, so that a claim can delete the oldest. */
#pragma once

#include "cluster/agent.h"

/* For the lease agent. Those that read `step` in the request need it to be there. */

enum step_slot {
    STEP_SLOT_UNKNOWN, /* the mark decides */
    STEP_SLOT_FREE,
    STEP_SLOT_TAKEN,
};

static inline const json_t *steps_request(const struct lease_agent *agent)
{
    return json_object_get(agent->request, "step");
}

enum step_slot steps_judge_slot(const struct lease_agent *agent);

/* Has a follower ended the slot that this run has been waiting to go on with? */
bool steps_was_given_up(const struct lease_agent *agent);

/* Add the writes for `agent->reply` to a claim's `operations`, and change `claim` to suit. The
 * claim must have its new mark. False if there is nothing to write. */
bool steps_plan(struct lease_agent *agent, json_t *claim, json_t *operations, struct wall now);

/* `given` is the set of values that the run gave, or empty. */
void steps_share(struct lease_agent *agent, const struct lease_message *ended, const char *given,
                 struct mono deadline);

/* For the follower, which keeps the slots that are not final in the object `open`. */

void steps_note(json_t *open, const struct etcd *etcd, const struct etcd_pair *pair);

/* End the slots whose winners have gone. */
void steps_check(json_t *open, struct etcd *etcd);
