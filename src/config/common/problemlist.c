#include "config/common/problemlist.h"

#include <string.h>

#include "base/mem.h"
#include "base/text.h"

static void problem_destroy(struct problem *problem)
{
    free(problem->file);
    free(problem->message);
}

void problems_destroy(struct problems *problems)
{
    for (size_t i = 0; i < problems->count; i++)
        problem_destroy(&problems->items[i]);
    free(problems->items);
    *problems = (struct problems){0};
}

/* The index at which a new problem belongs among those of its file, which end the list. SIZE_MAX
 * for a duplicate, as when one bad value reaches many jobs through an alias or a default. */
static size_t find_position(const struct problems *problems, const struct problem *new)
{
    size_t position = problems->count;

    for (size_t at = position; at > 0; at--) {
        const struct problem *old = &problems->items[at - 1];
        if (old->line < new->line || strcmp(old->file, new->file) != 0)
            break;
        if (old->line > new->line || old->column > new->column)
            position = at - 1;
        else if (old->column == new->column && strcmp(old->message, new->message) == 0)
            return SIZE_MAX;
    }
    return position;
}

static void drop_last_warning(struct problems *problems)
{
    struct problem *end = problems->items + problems->count, *last = end - 1;

    while (last->is_error)
        last--;
    problem_destroy(last);
    memmove(last, last + 1, (size_t)(end - last - 1) * sizeof(*last));
    problems->count--;
}

void problems_add(struct problems *problems, bool is_error, const char *file, uint32_t line,
                  uint32_t column, const char *format, ...)
{
    size_t *counter = is_error ? &problems->errors : &problems->warnings;
    struct buf message = {0};
    va_list args;

    if (problems->count == PROBLEMS_MAX) {
        if (!is_error || problems->errors >= PROBLEMS_MAX) {
            ++*counter;
            return;
        }
        drop_last_warning(problems);
    }
    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);

    struct problem new = {mem_strdup(file), line, column, is_error, buf_take(&message)};
    size_t at = find_position(problems, &new);
    if (at == SIZE_MAX) {
        problem_destroy(&new);
        return;
    }
    problems->items = mem_grow(problems->items, problems->count, sizeof(new));
    memmove(&problems->items[at + 1], &problems->items[at], (problems->count++ - at) * sizeof(new));
    problems->items[at] = new;
    ++*counter;
}

void problems_add_all(struct problems *to, const struct problems *from)
{
    size_t errors = to->errors + from->errors, warnings = to->warnings + from->warnings;

    for (size_t i = 0; i < from->count; i++) {
        const struct problem *problem = &from->items[i];
        problems_add(to, problem->is_error, problem->file, problem->line, problem->column, "%s",
                     problem->message);
    }
    to->errors = errors;
    to->warnings = warnings;
}
