/* unclaimed.h - in a cluster, account for a step's slots that no host ran its leading parent for.
 *
 * A slot that a parent skips or misses here may run on another host, so it gives the children no
 * slot. Only the parent's next result shows that nobody took it. Even then a host that was long
 * away may just have no copy, so no step may run for such a slot. The child's entry therefore
 * repeats the parent's result and is not `blocked`, which would start the clean-up steps. Its own
 * children account for the slot in the same way. A step without `cluster` gets no such entry, since
 * its children would take that for a final result. */
#pragma once

#include "engine/pipeline/pairing.h"

/* The step is about to get `slot` from its leader. Close the slots just before it that the leader
 * skipped or missed on every host, as far as this one knows. `job` is the step's. */
void unclaimed_account(struct engine *engine, struct step *step, const struct job *job,
                       struct wall slot);
