#include "schedule/field.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "schedule/calendar.h"

#define EXPRESSION_MAX 4096
#define NUMBER_MAX 100000000 /* longer numbers stop growing here, and so cannot overflow */
#define HASHED_DAY_MAX 28    /* every month has this day */

const struct cron_field_info cron_fields[CRON_FIELDS] = {
    [CRON_SECOND] = {"second", 0, 59, "*, 30, 0-29, */15 or 0,30"},
    [CRON_MINUTE] = {"minute", 0, 59, "*, 30, 0-29, */15 or 0,30"},
    [CRON_HOUR] = {"hour", 0, 23, "*, 9, 9-17, */6 or 6,18"},
    [CRON_DAY] = {"day of month", 1, 31, "*, 15, 1-7, */2, 1,15, L, LW or 15W"},
    [CRON_MONTH] = {"month", 1, 12, "*, 6, jun, jan-mar, */3 or 1,7"},
    [CRON_WEEKDAY] = {"weekday", 0, 6, "*, 1, mon, mon-fri, sat,sun, 5L or 5#2"},
    [CRON_YEAR] = {"year", CALENDAR_FIRST_YEAR, CALENDAR_LAST_YEAR, "*, 2031 or 2031-2035"},
};

/* No parsing rule consumes a comma, a blank or a NUL, so `at` stays within the item. */
struct item_reader {
    enum cron_field field;
    const char *at;
    struct cron_item *item;
    struct error *err;
};

bool cron_split(const char *expression, struct cron_text fields[CRON_FIELDS], struct error *err)
{
    struct cron_text words[CRON_FIELDS];
    const char *at = expression;
    int count = 0;

    if (strnlen(expression, EXPRESSION_MAX + 1) > EXPRESSION_MAX)
        return error_set(err, "a cron expression has at most %d bytes; split it into a list",
                         EXPRESSION_MAX);
    for (;; count++) {
        while (cron_is_blank(*at))
            at++;
        const char *start = at;
        while (*at && !cron_is_blank(*at))
            at++;
        if (at == start)
            break;
        if (count < CRON_FIELDS)
            words[count] = (struct cron_text){start, (int)(at - start)};
    }
    if (count < 5 || count > CRON_FIELDS)
        return error_set(err,
                         "\"%.80s\" has %d field%s; write minute, hour, day of month, month and "
                         "weekday, as in \"30 2 * * *\" (six fields add seconds in front, and "
                         "seven a year at the end), or a macro such as @daily",
                         expression, count, count == 1 ? "" : "s");
    fields[CRON_SECOND] = fields[CRON_YEAR] = (struct cron_text){0};
    for (int i = 0; i < count; i++)
        fields[i + (count == 5)] = words[i];
    return true;
}

static bool fail(const struct item_reader *reader, const char *problem, const char *fix)
{
    struct cron_text text = reader->item->text;

    text.len = (int)strcspn(text.start, ", \t\r\n");
    return error_set(reader->err, "%s \"%.*s\" %s; use %s", cron_fields[reader->field].name,
                     cron_quoted_len(text), text.start, problem, fix);
}

static bool fail_syntax(const struct item_reader *reader)
{
    return fail(reader, "is not valid", cron_fields[reader->field].forms);
}

static bool fail_range(const struct item_reader *reader, int value)
{
    const struct cron_field_info *info = &cron_fields[reader->field];
    struct phrase range;
    const char *fix = range.text;

    snprintf(range.text, sizeof(range.text), "%d to %d", info->low, info->high);
    if (reader->field == CRON_WEEKDAY)
        fix = value < CALENDAR_FIRST_YEAR ? "0 to 7, where both are Sunday"
                                          : "seven fields, with seconds first, to give a year";
    return fail(reader, "is out of range", fix);
}

/* Consume `mark` if it comes next. It is punctuation, or a capital letter that matches both
 * cases. */
static bool take(struct item_reader *reader, char mark)
{
    bool found = *reader->at == mark || (mark >= 'A' && mark <= 'Z' && *reader->at == (mark | ' '));

    reader->at += found;
    return found;
}

static bool take_number(struct item_reader *reader, int *number)
{
    const char *start = reader->at;

    for (*number = 0; *reader->at >= '0' && *reader->at <= '9'; reader->at++) {
        if (*number < NUMBER_MAX)
            *number = *number * 10 + (*reader->at - '0');
    }
    return reader->at > start;
}

static bool take_name(struct item_reader *reader, int *value)
{
    size_t len = 0;

    while (isalpha((unsigned char)reader->at[len]))
        len++;
    *value = -1;
    if (reader->field == CRON_MONTH)
        *value = calendar_find_month(reader->at, len);
    if (reader->field == CRON_WEEKDAY) {
        len -= len > 0 && (reader->at[len - 1] | ' ') == 'l'; /* friL; no name ends in L */
        *value = calendar_find_weekday(reader->at, len);
    }
    reader->at += len;
    return *value >= 0;
}

static bool read_value(struct item_reader *reader, int *value)
{
    const struct cron_field_info *info = &cron_fields[reader->field];

    if (!take_number(reader, value))
        return take_name(reader, value) || fail_syntax(reader);
    if (*value < info->low || *value > info->high + (reader->field == CRON_WEEKDAY))
        return fail_range(reader, *value);
    return true;
}

static bool read_step(struct item_reader *reader)
{
    if (!take(reader, '/'))
        return true;
    if (!take_number(reader, &reader->item->step))
        return fail(reader, "has no number after the slash", "a step, as in */2");
    return reader->item->step > 0 || fail(reader, "has a step of 0", "1 or more");
}

static bool read_range_end(struct item_reader *reader)
{
    struct cron_item *item = reader->item;

    if (!read_value(reader, &item->high))
        return false;
    if (reader->field == CRON_WEEKDAY && item->high == 0 && item->low > 0 && *reader->at != '/')
        item->high = 7;
    return true;
}

/* Read what follows an H, or a ~ if not `after_h`. */
static bool read_hashed(struct item_reader *reader, bool after_h)
{
    struct cron_item *item = reader->item;
    bool open_ended = after_h ? !take(reader, '(') : !isalnum((unsigned char)*reader->at);

    item->kind = CRON_ITEM_HASHED;
    if (reader->field == CRON_YEAR)
        return fail_syntax(reader);
    if (open_ended) {
        if (reader->field == CRON_DAY && item->low <= HASHED_DAY_MAX)
            item->high = HASHED_DAY_MAX;
        item->high = item->high < item->low ? item->low : item->high;
        return read_step(reader);
    }
    if (after_h && !(read_value(reader, &item->low) && (take(reader, '-') || fail_syntax(reader))))
        return false;
    if (!read_range_end(reader))
        return false;
    if (after_h && !take(reader, ')'))
        return fail(reader, "lacks its closing bracket", "the form H(1-5)");
    if (item->low > item->high)
        return fail(reader, "has no value to pick", "a range with the lower value first");
    return read_step(reader);
}

/* Read what follows a single value: a step, L, W or #N. */
static bool read_suffix(struct item_reader *reader)
{
    struct cron_item *item = reader->item;

    if (*reader->at == '/') {
        item->high = item->high < item->low ? item->low : item->high;
        return read_step(reader);
    }
    item->high = item->low;
    if (reader->field == CRON_DAY && take(reader, 'W')) {
        item->kind = CRON_ITEM_NEAR_WORKDAY;
    } else if (reader->field == CRON_WEEKDAY && take(reader, 'L')) {
        item->kind = CRON_ITEM_LAST_WEEKDAY;
    } else if (reader->field == CRON_WEEKDAY && take(reader, '#')) {
        item->kind = CRON_ITEM_NTH_WEEKDAY;
        if (!take_number(reader, &item->nth) || item->nth < 1 || item->nth > 5)
            return fail(reader, "names no week of the month", "#1 to #5, or 5L for a last Friday");
    }
    return true;
}

static bool read_item(struct item_reader *reader)
{
    struct cron_item *item = reader->item;
    bool is_day = reader->field == CRON_DAY || reader->field == CRON_WEEKDAY;

    if (take(reader, '*') || (is_day && take(reader, '?')))
        return read_step(reader);
    if (take(reader, 'H'))
        return read_hashed(reader, true);
    if (reader->field == CRON_DAY && take(reader, 'L')) {
        item->kind = take(reader, 'W') ? CRON_ITEM_LAST_WORKDAY : CRON_ITEM_LAST_DAY;
        return true;
    }
    if (*reader->at != '~' && !read_value(reader, &item->low))
        return false;
    if (take(reader, '~'))
        return read_hashed(reader, false);
    if (take(reader, '-'))
        return read_range_end(reader) && read_step(reader);
    return read_suffix(reader);
}

bool cron_take_item(enum cron_field field, struct cron_text *list, struct cron_item *item,
                    struct error *err)
{
    const struct cron_field_info *info = &cron_fields[field];
    struct item_reader reader = {field, list->start, item, err};

    *item = (struct cron_item){.text = *list, .low = info->low, .high = info->high};
    if (list->len == 0 || *list->start == ',')
        return error_set(err,
                         "the %s field has an empty item; remove a comma or the space after it",
                         info->name);
    if (!read_item(&reader))
        return false;
    item->text.len = (int)(reader.at - list->start);
    if (item->text.len < list->len && *reader.at != ',')
        return fail_syntax(&reader);
    list->len -= item->text.len + 1;
    list->start = list->len < 0 ? NULL : reader.at + 1;
    return true;
}
