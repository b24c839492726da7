/* former.h - the links by which a slot may have been on its way to a step before an edit.
 *
 * The step's new leading parent may have ended that slot already, or never have it. The ends of its
 * former parents therefore still reach the step, for a week. If a former parent is removed, that
 * job's own parents take its place. The links are saved with the step's record. */
#pragma once

#include "engine/engine.h"

struct former_link {
    struct parent_link link;
    struct link child_link;
    struct wall cursor, edited_at; /* no slot outside these was on its way */
};

/* The job is about to get this definition. If that has other parents, or another order of them,
 * keep the present links as former ones. */
void former_keep(struct engine *engine, struct entry *entry, const char *def);

/* The job, which only follows, is about to be removed. Link its children to its parents. */
void former_bypass(struct engine *engine, const struct entry *entry);

/* Make the links that the job's record lists. */
void former_restore(struct engine *engine, struct entry *entry);

/* Free the link and give true if it is too old at `instant`. */
bool former_expire(struct engine *engine, struct former_link *former, struct wall instant);

/* Drop all of the job's links. The caller sees to it that the record is saved. */
void former_drop(struct engine *engine, struct entry *entry);
