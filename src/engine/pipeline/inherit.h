/* inherit.h - the values that a run gets from its parents, and those that its entry passes on.
 * job/variables.h describes a set of them. */
#pragma once

#include "engine/run.h"

/* Fill `run->variables` from the parents' entries for its slot, unless that has been done. False if
 * the run cannot start with them, and `run->variables_fault` then says why. */
bool inherit_variables(struct engine *engine, struct run *run);

/* Add the set that the run has given, which may be NULL. */
void inherit_add_own(struct engine *engine, struct run *run, const char *own);

/* The set to store with a slot's last entry, for the caller to free; or NULL. An entry that is no
 * success passes on what it inherited, so that a clean-up step gets the earlier steps' values.
 * `step` and `run` may be NULL. */
char *inherit_for_entry(struct engine *engine, struct step *step, const struct row *row,
                        struct run *run);

/* The set of the job's history entry `id`, saved or not, for the caller to free; or NULL. */
char *inherit_read(struct engine *engine, const struct entry *entry, int64_t id);
