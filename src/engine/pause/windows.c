#include "engine/pause/windows.h"

#include <fnmatch.h>
#include <string.h>

#include "base/mem.h"
#include "job/def.h"

struct window window_copy(const struct window *window)
{
    struct window copy = *window;

    copy.selector.glob = mem_strdup(window->selector.glob);
    copy.selector.tag = mem_strdup(window->selector.tag);
    copy.selector.lock = mem_strdup(window->selector.lock);
    copy.pause.reason = mem_strdup(window->pause.reason);
    return copy;
}

void window_destroy(struct window *window)
{
    free((char *)window->selector.glob);
    free((char *)window->selector.tag);
    free((char *)window->selector.lock);
    free((char *)window->pause.reason);
}

bool window_selects_name(const struct window *window, uint32_t owner, const char *name)
{
    return window_selects_owner(window, owner) && fnmatch(window->selector.glob, name, 0) == 0;
}

struct job_labels window_find_labels(const char *def, const char *defaults)
{
    return (struct job_labels){def_get_either(def, defaults, FIELD_TAGS),
                               def_get_either(def, defaults, FIELD_LOCK)};
}

bool window_selects_labels(const struct window *window, struct job_labels labels)
{
    const struct window_selector *selector = &window->selector;

    return (!selector->tag || values_include(labels.tags, selector->tag)) &&
           (!selector->lock || values_include(labels.lock, selector->lock));
}

void window_add_labels(struct buf *out, const struct window *window)
{
    if (window->selector.tag)
        buf_printf(out, " --tag %s", window->selector.tag);
    if (window->selector.lock)
        buf_printf(out, " --lock %s", window->selector.lock);
}

static bool is_same_label(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool window_has_selector(const struct window *window, const struct window_selector *selector)
{
    return window->selector.owner == selector->owner &&
           strcmp(window->selector.glob, selector->glob) == 0 &&
           is_same_label(window->selector.tag, selector->tag) &&
           is_same_label(window->selector.lock, selector->lock);
}

enum window_state window_state_at(const struct window *window, struct wall instant)
{
    const struct pause *pause = &window->pause;

    if (pause->until.ms && pause->until.ms <= instant.ms)
        return WINDOW_ENDED;
    return window->state == WINDOW_AHEAD && pause->from.ms <= instant.ms ? WINDOW_OPEN
                                                                         : window->state;
}

void windows_insert(struct windows *windows, const struct window *window)
{
    struct window copy = window_copy(window);
    struct window *place = ARRAY_PUSH(windows->items, windows->count);

    for (; place > windows->items && place[-1].pause.from.ms > copy.pause.from.ms; place--)
        *place = place[-1];
    *place = copy;
}

void windows_drop_ended(struct windows *windows)
{
    size_t kept = 0;

    WINDOWS_EACH (window, windows) {
        if (window->state == WINDOW_ENDED)
            window_destroy(window);
        else
            windows->items[kept++] = *window;
    }
    windows->unsaved |= kept < windows->count;
    windows->count = kept;
}

void windows_destroy(struct windows *windows)
{
    WINDOWS_EACH (window, windows)
        window_destroy(window);
    free(windows->items);
    *windows = (struct windows){0};
}

struct wall windows_next_edge(const struct windows *windows)
{
    struct wall next = {0};

    WINDOWS_EACH (window, windows) {
        struct wall edge = window->state == WINDOW_AHEAD ? window->pause.from : window->pause.until;
        if (window->state != WINDOW_ENDED && edge.ms && (!next.ms || edge.ms < next.ms))
            next = edge;
    }
    return next;
}
