#include "daemon/reload/paused_lines.h"

#include "base/hash.h"
#include "base/log.h"

/* What may stay the same when a line is edited. All but the numbers are hashes. */
struct line_traits {
    uint32_t source, line;
    uint64_t command, schedule, program;
};

struct paused_line {
    struct line_traits traits;
    struct pause pause;
};

struct windowed_line {
    struct line_traits traits;
    struct window window;
};

static struct line_traits traits_of(const struct entry *entry)
{
    const char *name = entry_name(entry), *dash = strrchr(name, '-'), *def = entry_def(entry);
    const char *command = def_get(def, FIELD_COMMAND);

    return (struct line_traits){
        .source = entry->source,
        .line = entry->line,
        .command = hash_text(0, command ? command : name),
        .schedule = def_hash(def, FIELD_TIMING),
        .program = hash_bytes(0, name, dash ? (size_t)(dash - name) : strlen(name)),
    };
}

static bool is_same_line(const struct line_traits *old, const struct line_traits *new)
{
    int alike = (old->schedule == new->schedule) + (old->program == new->program) +
                (old->line == new->line);

    return old->source == new->source && (old->command == new->command || alike >= 2);
}

static void note_windows(struct paused_lines *lines, const struct entry *entry)
{
    WINDOWS_EACH (window, &engine_of(entry)->windows) {
        if (window->state != WINDOW_ENDED &&
            strcmp(window->selector.glob, entry_name(entry)) == 0 &&
            entry_is_in_window(entry, window))
            *ARRAY_PUSH(lines->windowed, lines->windowed_count) =
                (struct windowed_line){traits_of(entry), window_copy(window)};
    }
}

void paused_lines_note(struct paused_lines *lines, const struct entry *entry)
{
    note_windows(lines, entry);
    if (!entry_has_own_pause(entry))
        return;
    struct pause pause = entry_pause(entry);
    pause.reason = mem_strdup(pause.reason);
    *ARRAY_PUSH(lines->items, lines->count) = (struct paused_line){traits_of(entry), pause};
}

const struct pause *paused_lines_find(const struct paused_lines *lines, const struct entry *entry)
{
    if (lines->count == 0)
        return NULL;
    struct line_traits traits = traits_of(entry);
    for (size_t i = 0; i < lines->count; i++) {
        if (is_same_line(&lines->items[i].traits, &traits))
            return &lines->items[i].pause;
    }
    return NULL;
}

static void move_window(struct engine *engine, const struct window *old, const char *name)
{
    struct window moved = *old;

    moved.selector.glob = name;
    if (window_state_at(old, engine_now(engine)) == WINDOW_ENDED)
        return;
    if (!engine_add_window(engine, &moved)) {
        log_warning(
            "the window on %s does not cover its edited line, %s: there are too many windows",
            old->selector.glob, name);
        return;
    }
    WINDOWS_EACH (window, &engine->windows) {
        if (window->state != WINDOW_ENDED && window_has_selector(window, &old->selector) &&
            window->pause.set_by == old->pause.set_by &&
            window->pause.from.ms == old->pause.from.ms &&
            window->pause.until.ms == old->pause.until.ms)
            engine_end_window(engine, window);
    }
}

void paused_lines_move_windows(const struct paused_lines *lines, const struct entry *entry)
{
    if (lines->windowed_count == 0)
        return;
    struct line_traits traits = traits_of(entry);
    for (size_t i = 0; i < lines->windowed_count; i++) {
        if (is_same_line(&lines->windowed[i].traits, &traits))
            move_window(engine_of(entry), &lines->windowed[i].window, entry_name(entry));
    }
}

void paused_lines_destroy(struct paused_lines *lines)
{
    for (size_t i = 0; i < lines->windowed_count; i++)
        window_destroy(&lines->windowed[i].window);
    free(lines->windowed);
    for (size_t i = 0; i < lines->count; i++)
        free((char *)lines->items[i].pause.reason);
    free(lines->items);
    *lines = (struct paused_lines){0};
}
