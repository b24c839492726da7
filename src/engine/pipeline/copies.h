/* copies.h - the results that a step has on the other hosts of a cluster.
 *
 * Each final result is copied into the history here, with its values, and its end is told to the
 * children like any other. Joins, reruns and restarts then need to know nothing of hosts. The
 * cluster repeats what it has after every break, so a copy is known again by its fence. A slot that
 * another host has yet to end is only remembered. */
#pragma once

#include "engine/cluster.h"

void copies_set_state(struct engine *engine, enum copies_state state);

/* A result of RESULT_NONE says that the cluster no longer has the slot. */
void copies_take(struct engine *engine, struct entry *entry, const struct shared *shared);

/* If a user has asked for the run, the highest fence of its parents' entries; otherwise 0. A run of
 * its slot with a lower fence did not see those parents, and does not count against this one. */
int64_t copies_again_before(struct engine *engine, const struct run *run);
