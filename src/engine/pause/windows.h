/* windows.h - pauses that apply to whichever jobs match, and not to one job.
 *
 * A window is stored once, and no job holds a copy. It therefore costs nothing for each job, covers
 * jobs that appear later, and leaves each job's own pause alone. A window that has ended stays in
 * the list until a sweep has dealt with the slots that it held back; see engine.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/instant.h"

#define WINDOW_ANY_OWNER UINT32_MAX

struct pause {
    struct wall from, until; /* `until` is 0 if only a resume ends the pause */
    const char *reason;      /* or NULL */
    uint32_t set_by;
};

/* The jobs that a window covers. */
struct window_selector {
    uint32_t owner; /* or WINDOW_ANY_OWNER */
    const char *glob;
    const char *tag, *lock; /* what a job must also have, or NULL */
};

/* The numbers are stored. A state never goes back, however the clock is set. */
enum window_state {
    WINDOW_AHEAD,
    WINDOW_OPEN,
    WINDOW_ENDED,
};

struct window {
    struct window_selector selector;
    struct pause pause;
    enum window_state state;
    int64_t opened_tick; /* a row id, or 0 while the window is ahead */
};

/* Zeroed, it is empty. */
struct windows {
    struct window *items; /* in the order of their beginnings */
    size_t count;
    bool unsaved, saving; /* the next commit saves them all; the commit in flight does */
};

#define WINDOWS_EACH(item, list)                                                                   \
    for (struct window *item = (list)->items; item && item < (list)->items + (list)->count; item++)

/* The copy has texts of its own, which window_destroy() frees. */
struct window window_copy(const struct window *window);
void window_destroy(struct window *window);

static inline bool window_selects_owner(const struct window *window, uint32_t owner)
{
    return window->selector.owner == WINDOW_ANY_OWNER || window->selector.owner == owner;
}

bool window_selects_name(const struct window *window, uint32_t owner, const char *name);

/* Does the window depend on jobs' definitions, so that an edit can move a job in or out? */
static inline bool window_has_labels(const struct window *window)
{
    return window->selector.tag || window->selector.lock;
}

/* A job's first tag and its lock, or NULL. They point into its definition or its defaults. */
struct job_labels {
    const char *tags, *lock;
};

struct job_labels window_find_labels(const char *def, const char *defaults);
bool window_selects_labels(const struct window *window, struct job_labels labels);

/* Append the window's --tag and --lock as aectl takes them, with a space before each. */
void window_add_labels(struct buf *out, const struct window *window);

bool window_has_selector(const struct window *window, const struct window_selector *selector);

/* The state that the window will have at `instant`, unless a resume ends it earlier. */
enum window_state window_state_at(const struct window *window, struct wall instant);

/* Add a copy of `window`. This moves the other windows. */
void windows_insert(struct windows *windows, const struct window *window);
void windows_drop_ended(struct windows *windows);
void windows_destroy(struct windows *windows);

/* When a window next opens or ends, or 0. */
struct wall windows_next_edge(const struct windows *windows);
