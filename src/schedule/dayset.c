#include "schedule/dayset.h"

#include <string.h>

#include "base/mem.h"
#include "schedule/scan.h"

bool dayset_is_date(const char *text)
{
    struct number number;

    return scan_number(&text, 1, 4, &number) && scan_mark(&text, "-./") &&
           scan_number(&text, 1, 4, &number);
}

static bool is_separator(char byte)
{
    return byte == ',' || byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static bool read_day(const char **at, int32_t *day)
{
    struct number year, month, in_month;

    if (!scan_number(at, 4, 4, &year) || !scan_mark(at, "-") || !scan_number(at, 1, 2, &month) ||
        !scan_mark(at, "-") || !scan_number(at, 1, 2, &in_month))
        return false;
    struct date date = {year.value, month.value, in_month.value};
    *day = (int32_t)calendar_days(date);
    return date.year >= CALENDAR_FIRST_YEAR && date.year <= CALENDAR_LAST_YEAR &&
           calendar_has_date(date);
}

static bool read_span(const char **at, struct day_span *span)
{
    if (!read_day(at, &span->first))
        return false;
    const char *rest = *at;
    span->last = span->first;
    scan_blanks(&rest);
    if (strncmp(rest, "..", 2) == 0) {
        *at = rest + 2;
        scan_blanks(at);
        if (!read_day(at, &span->last))
            return false;
    }
    return !**at || is_separator(**at);
}

const struct day_span *dayset_from(const struct dayset *set, int64_t day)
{
    int low = 0, high = set->count;

    while (low < high) {
        int middle = (low + high) / 2;
        if (set->spans[middle].last < day)
            low = middle + 1;
        else
            high = middle;
    }
    return low < set->count ? &set->spans[low] : NULL;
}

/* The span takes the place of all those that it overlaps or touches. */
static void insert(struct dayset *set, struct day_span span)
{
    /* Most lists are in order. */
    if (set->count == 0 || set->spans[set->count - 1].last + 1 < span.first) {
        set->spans[set->count++] = span;
        return;
    }
    const struct day_span *touched = dayset_from(set, span.first - 1);
    int at = touched ? (int)(touched - set->spans) : set->count, end = at;

    for (; end < set->count && set->spans[end].first <= span.last + 1; end++) {
        span.first = MIN(span.first, set->spans[end].first);
        span.last = MAX(span.last, set->spans[end].last);
    }
    memmove(set->spans + at + 1, set->spans + end, (size_t)(set->count - end) * sizeof(span));
    set->spans[at] = span;
    set->count += at + 1 - end;
}

static const char *skip_separators(const char *text)
{
    while (is_separator(*text))
        text++;
    return text;
}

/* How much of an item a message quotes. */
static int quoted_size(const char *item)
{
    int size = 0;

    while (size < 60 && item[size] && !is_separator(item[size]))
        size++;
    return size;
}

bool dayset_add(struct dayset *set, const char *text, struct error *err)
{
    struct day_span span;

    while (*(text = skip_separators(text))) {
        const char *start = text;
        if (!read_span(&text, &span))
            return error_set(err,
                             "\"%.*s\" is not a date such as 2031-12-25, or a span such as "
                             "2031-12-20..2032-01-02",
                             quoted_size(start), start);
        if (span.last < span.first)
            return error_set(err, "\"%.*s\" ends before it begins", quoted_size(start), start);
        if (set->added == DAYSET_MAX)
            return error_set(err, "the dates and spans exceed the maximum of %d; remove past ones",
                             DAYSET_MAX);
        set->added++;
        insert(set, span);
    }
    return true;
}
