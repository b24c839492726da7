#include "schedule/lint.h"

#include <stdio.h>
#include <string.h>

#include "schedule/bits.h"
#include "schedule/match.h"

struct linter {
    struct cron_text fields[CRON_FIELDS];
    struct cron cron;
    lint_report *report;
    void *context;
};

/* False for an expression that does not parse, and for a macro. */
static bool parse(struct linter *linter, const char *expression)
{
    struct error ignored;

    return expression[strspn(expression, " \t")] != '@' &&
           cron_split(expression, linter->fields, &ignored) &&
           cron_parse(&linter->cron, linter->fields, 0, &ignored);
}

static bool next_item(enum cron_field field, struct cron_text *list, struct cron_item *item)
{
    struct error ignored;

    return list->start && cron_take_item(field, list, item, &ignored);
}

PRINTF_LIKE(3, 4)
static void warn(const struct linter *linter, enum lint_kind kind, const char *format, ...)
{
    struct error message;
    va_list args;

    va_start(args, format);
    vsnprintf(message.text, sizeof(message.text), format, args);
    va_end(args);
    linter->report(linter->context, kind, message.text);
}

static void add_range(struct buf *out, int low, int high, int step)
{
    buf_printf(out, "%s%d", out->len ? "," : "", low);
    if (high - low >= step)
        buf_printf(out, step > 1 ? "-%d/%d" : "-%d", high, step);
}

/* Suggest two ranges that wrap around the end of the field, and continue the step across it. */
static void warn_reversed(const struct linter *linter, enum cron_field field,
                          const struct cron_item *item)
{
    const struct cron_field_info *info = &cron_fields[field];
    int step = item->step ? item->step : 1;
    struct buf fix = {0};

    if (field == CRON_YEAR) {
        add_range(&fix, item->high, item->low, step);
    } else if (item->low > info->high) { /* Sunday as 7 */
        add_range(&fix, 0, item->high, step);
    } else {
        int resumed = info->low + step - 1 - (info->high - item->low) % step;
        add_range(&fix, item->low, info->high, step);
        if (resumed <= item->high)
            add_range(&fix, resumed, item->high, step);
    }
    warn(linter, LINT_REVERSED,
         "%s \"%.*s\" is a reversed range, which matches nothing; use \"%s\"", info->name,
         cron_quoted_len(item->text), item->text.start, buf_str(&fix));
    buf_destroy(&fix);
}

/* Does a step across the whole field leave a last interval that is plainly not the step? */
static bool is_uneven(enum cron_field field, int step, int cycle)
{
    int rest = cycle % step;

    if (rest == 0 || field >= CRON_WEEKDAY)
        return false;
    return step * 2 > cycle || (field <= CRON_HOUR && step * 4 >= cycle && rest * 2 <= step);
}

static void check_step(const struct linter *linter, enum cron_field field,
                       const struct cron_item *item)
{
    static const struct {
        const char *unit, *cycle;
        int size; /* the field's unit, measured in the duration's unit */
    } words[CRON_FIELDS] = {
        [CRON_SECOND] = {"s", "minute", 1}, [CRON_MINUTE] = {"m", "hour", 1},
        [CRON_HOUR] = {"h", "day", 1},      [CRON_DAY] = {"d", "month", 1},
        [CRON_MONTH] = {"d", "year", 30},   [CRON_WEEKDAY] = {"d", "week", 1},
        [CRON_YEAR] = {"d", "", 365},
    };
    const struct cron_field_info *info = &cron_fields[field];
    int cycle = info->high - info->low + 1, width = item->high - item->low + 1;
    struct error cause;

    /* A step of one whole cycle, such as 60 minutes, does what it says. */
    if (item->step > width && item->step != cycle)
        error_format(&cause, 0, "has a step wider than its range, so it matches one value only");
    else if (width == cycle && is_uneven(field, item->step, cycle))
        error_format(&cause, 0, "starts again each %s, so the runs are not evenly spaced",
                     words[field].cycle);
    else
        return;
    warn(linter, LINT_STEP, "%s \"%.*s\" %s; for a steady interval use \"every: %lld%s\"",
         info->name, cron_quoted_len(item->text), item->text.start, cause.text,
         (long long)item->step * words[field].size, words[field].unit);
}

static void check_items(const struct linter *linter, enum cron_field field)
{
    struct cron_text list = linter->fields[field];
    struct cron_item item;

    /* No range and no step is shorter than three characters. */
    if (list.len < 3)
        return;
    while (next_item(field, &list, &item)) {
        if (item.low > item.high)
            warn_reversed(linter, field, &item);
        else if (item.step)
            check_step(linter, field, &item);
    }
}

/* `larger` holds the values of the next larger field. Consecutive values there suggest that a
 * window was intended, and get no warning. */
static void check_in_a_row(const struct linter *linter, enum cron_field field, uint64_t larger)
{
    struct cron_text text = linter->fields[field];
    const char *name = cron_fields[field].name;

    if (text.len == 1 && *text.start == '*' && larger && !(larger & larger >> 1))
        warn(linter, LINT_IN_A_ROW,
             "%s \"*\" fires 60 times in a row, once a %s, in each chosen %s; "
             "use \"0\" to fire once, or \"0-59\" if that is meant",
             name, name, cron_fields[field + 1].name);
}

static void check_days(const struct linter *linter)
{
    const struct cron *cron = &linter->cron;
    struct cron_text day = linter->fields[CRON_DAY], weekday = linter->fields[CRON_WEEKDAY];

    if (cron_is_starred(weekday) || cron->weekdays == bits_range(0, 6))
        return;
    /* A few dates together with a weekday are probably intended. A whole week of dates is
     * usually an attempt at "the first Monday". */
    if (cron->either_day && bits_are_run(cron->days) && bits_count(cron->days) >= 7)
        warn(linter, LINT_EITHER_DAY,
             "it fires on each day of month \"%.*s\" and also on each weekday \"%.*s\"; to need "
             "both, test the weekday in the command, or in a YAML job use the form \"mon#1\"",
             cron_quoted_len(day), day.start, cron_quoted_len(weekday), weekday.start);
    if (!cron->either_day && cron->days != bits_range(1, 31) && cron->days != bits_one(1))
        warn(linter, LINT_EITHER_DAY,
             "day of month \"%.*s\" starts with a star, so a day must match both it and weekday "
             "\"%.*s\"; for either of them, write the star as 1-31",
             cron_quoted_len(day), day.start, cron_quoted_len(weekday), weekday.start);
}

static bool never_fires(const struct cron *cron)
{
    return match_next(cron, 0) == MATCH_NONE;
}

void lint_expression(const char *expression, lint_report *report, void *context)
{
    struct linter linter;

    if (!parse(&linter, expression))
        return;
    linter.report = report;
    linter.context = context;
    for (enum cron_field field = CRON_SECOND; field < CRON_FIELDS; field++)
        check_items(&linter, field);
    if (never_fires(&linter.cron)) {
        warn(&linter, LINT_NEVER,
             "\"%.80s\" never fires, as no date and time match it; correct it, or use @manual "
             "for a job that only runs by hand",
             expression);
        return;
    }
    check_in_a_row(&linter, CRON_SECOND, linter.cron.minutes);
    check_in_a_row(&linter, CRON_MINUTE, linter.cron.hours);
    check_days(&linter);
}

/* Append the items that are not reversed, and say whether there were any that are. */
static bool add_without_reversed(struct buf *out, enum cron_field field, struct cron_text list)
{
    size_t start = out->len;
    bool dropped = false;
    struct cron_item item;

    while (next_item(field, &list, &item)) {
        if (item.low > item.high) {
            dropped = true;
            continue;
        }
        if (out->len > start) {
            buf_add_char(out, ',');
        } else if (dropped && cron_is_starred(item.text)) {
            /* Spell a star as its range: at the front of the field, it would change how cron
             * reads the field. */
            buf_printf(out, "%d-%d", item.low, item.high);
            item.text.start++;
            item.text.len--;
        }
        buf_add(out, item.text.start, (size_t)item.text.len);
    }
    /* If the schedule still fires, the emptied field is one of the two day fields. A star in it
     * leaves the choice of days to the other. */
    if (out->len == start)
        buf_add_char(out, '*');
    return dropped;
}

void lint_drop_reversed(struct buf *out, const char *expression)
{
    struct linter linter;
    struct buf kept = {0};
    bool valid = parse(&linter, expression), dropped = false;

    for (enum cron_field field = CRON_SECOND; valid && field < CRON_FIELDS; field++) {
        if (!linter.fields[field].start)
            continue;
        if (kept.len)
            buf_add_char(&kept, ' ');
        dropped |= add_without_reversed(&kept, field, linter.fields[field]);
    }
    if (dropped)
        expression = never_fires(&linter.cron) ? "@manual" : buf_str(&kept);
    buf_add_str(out, expression);
    buf_destroy(&kept);
}
