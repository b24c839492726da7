/* tree.h - the steps of a pipeline in the order of a tree, and their results. Pure. */
#pragma once

#include "base/table.h"
#include "ctl/view/style.h"
#include "job/result.h"

/* A step in one slot of the pipeline. */
struct tree_cell {
    struct wall slot; /* the step's own; 0 if it has no part in this one */
    enum result result;
    int64_t run; /* or 0 */
    struct wall started, finished;
    int64_t duration_ms;
    char *detail;              /* or NULL */
    struct tree_step *awaited; /* if it was blocked: the last step before it to end a run */
    bool is_critical;
};

struct tree_step {
    char *job;
    struct tree_step **parents, **children;
    size_t parent_count, child_count;

    /* Filled by tree_arrange(): */
    struct tree_step *above;      /* the parent that it hangs from, or NULL */
    struct tree_step *last_below; /* the last step that hangs from it */
    size_t depth, unplaced;       /* `unplaced` counts parents */

    UT_hash_handle hh;
    struct tree_cell cells[]; /* newest first */
};

/* Set `slot_count`, and zero the rest. */
struct tree {
    size_t slot_count;
    struct tree_step *by_job; /* in the order in which they were added */
    struct tree_step **order; /* from tree_arrange() */
    size_t count;
};

void tree_destroy(struct tree *tree);

/* Find the job's step, or add it. */
struct tree_step *tree_step(struct tree *tree, const char *job, bool *is_new);

void tree_link(struct tree_step *parent, struct tree_step *child);

/* Put each step once, below all of its parents and otherwise by name, and mark the critical paths.
 * That of a slot leads back from the run that ended last, always to the parent that ended last. */
void tree_arrange(struct tree *tree);

/* The result of a slot as a whole. */
enum result tree_result(const struct tree *tree, size_t slot);

/* Append the step's branches and its name, styled. */
void tree_label(struct buf *out, const struct style *style, const struct tree_step *step);

/* Append "after a, b" if the branches do not show all of the step's parents. */
void tree_note(struct buf *out, const struct tree_step *step);
