#include "config/problem.h"

#include <inttypes.h>

#include "base/text.h"

void problem_text(struct buf *out, const struct problem *problem)
{
    buf_add_str(out, problem->file);
    if (problem->line)
        buf_printf(out, ":%" PRIu32, problem->line);
    if (problem->line && problem->column)
        buf_printf(out, ":%" PRIu32, problem->column);
    buf_printf(out, ": %s: %s", problem->is_error ? "error" : "warning", problem->message);
}

/* Append the first errors, or the first traps, and give their number. */
static size_t add_lines(struct buf *lines, const struct problems *problems, bool traps)
{
    struct buf line = {0};
    size_t shown = 0;

    for (size_t i = 0; i < problems->count && shown < PROBLEMS_SHOWN; i++) {
        if (!(traps ? problems->items[i].is_trap : problems->items[i].is_error))
            continue;
        buf_clear(&line);
        problem_text(&line, &problems->items[i]);
        buf_add_str(lines, shown++ ? "\n" : "");
        text_escape_line(lines, line.data, line.len);
    }
    buf_destroy(&line);
    return shown;
}

char *problems_error_lines(const struct problems *problems)
{
    struct buf lines = {0};
    size_t shown = add_lines(&lines, problems, false);

    if (problems->errors > shown)
        buf_printf(&lines, "%s%s: error: and %zu more", shown ? "\n" : "", problems->items[0].file,
                   problems->errors - shown);
    return lines.data;
}

char *problems_trap_lines(const struct problems *problems)
{
    struct buf lines = {0};

    add_lines(&lines, problems, true);
    return lines.data;
}
