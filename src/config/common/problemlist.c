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

/* The list keeps copies of the problem's texts. */
static void insert(struct problems *problems, struct problem new)
{
    size_t *counter = new.is_error ? &problems->errors : &problems->warnings;

    if (problems->count == PROBLEMS_MAX) {
        if (!new.is_error || problems->errors >= PROBLEMS_MAX) {
            ++*counter;
            return;
        }
        drop_last_warning(problems);
    }
    size_t at = find_position(problems, &new);
    if (at == SIZE_MAX)
        return;
    new.file = mem_strdup(new.file);
    new.message = mem_strdup(new.message);
    problems->items = mem_grow(problems->items, problems->count, sizeof(new));
    memmove(&problems->items[at + 1], &problems->items[at], (problems->count++ - at) * sizeof(new));
    problems->items[at] = new;
    ++*counter;
}

void problems_add(struct problems *problems, bool is_error, const char *file, uint32_t line,
                  uint32_t column, const char *format, ...)
{
    struct buf message = {0};
    va_list args;

    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);
    insert(problems, (struct problem){(char *)file, line, column, is_error, message.data, false});
    buf_destroy(&message);
}

void problems_add_trap(struct problems *problems, const char *file, uint32_t line, uint32_t column,
                       const char *message)
{
    insert(problems, (struct problem){(char *)file, line, column, false, (char *)message, true});
}

void problems_add_all(struct problems *to, const struct problems *from)
{
    size_t errors = to->errors + from->errors, warnings = to->warnings + from->warnings;

    for (size_t i = 0; i < from->count; i++)
        insert(to, from->items[i]);
    to->errors = errors;
    to->warnings = warnings;
}

static bool has_same(const struct problems *problems, const struct problem *problem)
{
    for (size_t i = 0; i < problems->count; i++) {
        const struct problem *other = &problems->items[i];
        if (other->line == problem->line && strcmp(other->file, problem->file) == 0 &&
            strcmp(other->message, problem->message) == 0)
            return true;
    }
    return false;
}

void problems_subtract(struct problems *problems, const struct problems *known, const char *except)
{
    size_t kept = 0;

    for (size_t i = 0; i < problems->count; i++) {
        struct problem *problem = &problems->items[i];
        if (strcmp(problem->file, except) == 0 || !has_same(known, problem)) {
            problems->items[kept++] = *problem;
            continue;
        }
        --*(problem->is_error ? &problems->errors : &problems->warnings);
        problem_destroy(problem);
    }
    problems->count = kept;
}
