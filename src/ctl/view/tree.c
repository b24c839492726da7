#include "ctl/view/tree.h"

#include <string.h>

#include "base/mem.h"

/* Deeper steps are not indented further, or a long chain would take quadratic room. */
#define DEPTH_MAX 8
#define PARENTS_NAMED 4

void tree_destroy(struct tree *tree)
{
    for (struct tree_step *step = tree->by_job; step; step = step->hh.next) {
        for (size_t i = 0; i < tree->slot_count; i++)
            free(step->cells[i].detail);
        free(step->job);
        free(step->parents);
        free(step->children);
    }
    HASH_RELEASE_ALL(tree->by_job, free);
    free(tree->order);
}

struct tree_step *tree_step(struct tree *tree, const char *job, bool *is_new)
{
    struct tree_step *step;

    HASH_FIND_STR(tree->by_job, job, step);
    *is_new = !step;
    if (!step) {
        step = mem_zalloc(sizeof(*step) + tree->slot_count * sizeof(*step->cells));
        step->job = mem_strdup(job);
        HASH_ADD_KEYPTR(hh, tree->by_job, step->job, strlen(job), step);
    }
    return step;
}

void tree_link(struct tree_step *parent, struct tree_step *child)
{
    *ARRAY_PUSH(parent->children, parent->child_count) = child;
    *ARRAY_PUSH(child->parents, child->parent_count) = parent;
    child->unplaced++;
}

static int compare_backwards(const void *a, const void *b)
{
    return strverscmp((*(struct tree_step *const *)b)->job, (*(struct tree_step *const *)a)->job);
}

static void place(struct tree *tree, struct tree_step *step)
{
    tree->order[tree->count++] = step;
    if (step->above) {
        step->depth = MIN(step->above->depth, DEPTH_MAX) + 1;
        step->above->last_below = step;
    }
}

/* A search in depth, in which a step waits for its last parent. */
static void place_all(struct tree *tree, struct tree_step **stack)
{
    size_t height = 0, sorted = 0;

    for (struct tree_step *step = tree->by_job; step; step = step->hh.next) {
        if (step->unplaced == 0)
            stack[height++] = step;
    }
    while (height > 0) {
        qsort(stack + sorted, height - sorted, sizeof(*stack), compare_backwards);
        struct tree_step *step = stack[sorted = --height];
        place(tree, step);
        for (size_t i = 0; i < step->child_count; i++) {
            if (--step->children[i]->unplaced == 0) {
                step->children[i]->above = step;
                stack[height++] = step->children[i];
            }
        }
    }
    /* An edit between two requests can make the links seem to form a cycle. */
    for (struct tree_step *step = tree->by_job; step; step = step->hh.next) {
        if (step->unplaced > 0)
            place(tree, step);
    }
}

/* Of those that started in the slot. On a tie the later one wins, as a child does over its parent.
 * A blocked step stands for the run that it waited for. */
static struct tree_step *last_to_end(struct tree_step *const *steps, size_t count, size_t slot)
{
    struct tree_step *last = NULL;
    int64_t last_ms = 0;

    for (size_t i = 0; i < count; i++) {
        struct tree_step *step =
            steps[i]->cells[slot].awaited ? steps[i]->cells[slot].awaited : steps[i];
        const struct tree_cell *cell = &step->cells[slot];
        int64_t end_ms = cell->started.ms + cell->duration_ms;
        if (cell->started.ms && !cell->is_critical && end_ms >= last_ms) {
            last = step;
            last_ms = end_ms;
        }
    }
    return last;
}

void tree_arrange(struct tree *tree)
{
    size_t count = HASH_COUNT(tree->by_job);
    struct tree_step **stack = mem_resize(NULL, count + 1, sizeof(*stack));

    tree->order = mem_resize(NULL, count + 1, sizeof(*tree->order));
    place_all(tree, stack);
    free(stack);
    for (size_t slot = 0; slot < tree->slot_count; slot++) {
        for (size_t i = 0; i < tree->count; i++) {
            struct tree_step *step = tree->order[i];
            if (step->cells[slot].result == RESULT_BLOCKED)
                step->cells[slot].awaited = last_to_end(step->parents, step->parent_count, slot);
        }
        for (struct tree_step *step = last_to_end(tree->order, tree->count, slot); step;
             step = last_to_end(step->parents, step->parent_count, slot))
            step->cells[slot].is_critical = true;
    }
}

/* Was the step skipped although it had work to do? A false guard has started, and found none. */
static bool has_lost_run(const struct tree_cell *cell)
{
    return cell->result == RESULT_SKIPPED && !cell->started.ms && cell->detail &&
           !reason_is_needless(cell->detail);
}

enum result tree_result(const struct tree *tree, size_t slot)
{
    /* Least pressing first. L is a lost run. Any other skip, as by run_if: failure, spoils no
     * slot, and neither do the steps after a failure step. */
    static const char ranking[] = ".SOLNBKMFR";
    enum result whole = RESULT_NONE;
    const char *highest = ranking;

    for (size_t i = 0; i < tree->count; i++) {
        const struct tree_cell *cell = &tree->order[i]->cells[slot];
        enum result result = cell->result;
        if (result == RESULT_BLOCKED && !result_needs_mending(result, cell->detail))
            continue;
        const char *rank = strchr(ranking, result == RESULT_KILLED ? 'K'
                                           : has_lost_run(cell)    ? 'L'
                                                                   : result_letter(result));
        if (rank > highest) {
            highest = rank;
            whole = result_is_failure(result) ? RESULT_FAILED : result;
        }
    }
    return whole;
}

void tree_label(struct buf *out, const struct style *style, const struct tree_step *step)
{
    const char *parts[DEPTH_MAX];
    size_t count = 0;

    if (step->depth > DEPTH_MAX) {
        style_pad(out, 3 * (DEPTH_MAX - 1));
        buf_add_str(out, style->utf8 ? "┆  " : ":  ");
    }
    for (const struct tree_step *at = step; at->above && step->depth <= DEPTH_MAX; at = at->above) {
        bool is_last = at->above->last_below == at;
        if (at != step)
            parts[count++] = is_last ? "   " : style->utf8 ? "│  " : "|  ";
        else if (style->utf8)
            parts[count++] = is_last ? "└─ " : "├─ ";
        else
            parts[count++] = is_last ? "`- " : "|- ";
    }
    while (count > 0)
        buf_add_str(out, parts[--count]);
    style_add(out, style, COLOUR_NONE, step->job);
}

void tree_note(struct buf *out, const struct tree_step *step)
{
    if (step->parent_count == 1 && step->above && step->depth <= DEPTH_MAX)
        return;
    for (size_t i = 0; i < MIN(step->parent_count, PARENTS_NAMED); i++)
        buf_printf(out, "%s%s", i ? ", " : "after ", step->parents[i]->job);
    if (step->parent_count > PARENTS_NAMED)
        buf_printf(out, " and %zu more", step->parent_count - PARENTS_NAMED);
}
