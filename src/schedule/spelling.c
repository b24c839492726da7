#include "schedule/spelling.h"

#include <stdio.h>
#include <string.h>

#include "base/instant.h"
#include "base/mem.h"
#include "base/units.h"
#include "schedule/scan.h"

#define TEXT_MAX 200

struct spelling_parser {
    const char *text;
    bool like_at;
    struct spelling *out;
    struct error *err;
    bool refused; /* a part was recognised, and `err` says what is wrong with it */
};

/* Reads one part at `at` into the spelling and returns its end, or returns NULL. */
typedef const char *part_reader(struct spelling_parser *parser, const char *at);

static const char *refuse(struct spelling_parser *parser, const char *problem)
{
    error_format(parser->err, 0, "\"%s\" %s", parser->text, problem);
    parser->refused = true;
    return NULL;
}

static bool has_date(const struct spelling *spelling)
{
    return spelling->date_kind != SPELT_NO_DATE;
}

/* One amount, as in "90 minutes" or "1.5h". */
static bool add_amount(const char **at, int sign, struct spelt_shift *shift)
{
    const char *start = *at, *end;
    struct number count, fraction = {0};
    struct phrase amount;
    struct error ignored;
    int64_t ms;

    scan_blanks(&start);
    end = start;
    if (!scan_number(&end, 1, 9, &count) ||
        (scan_mark(&end, ".") && !scan_number(&end, 1, 3, &fraction)))
        return false;
    bool years = scan_word(&end, "y yr yrs year years");
    if (years || scan_word(&end, "mo month months")) {
        if (fraction.digits)
            return false;
        shift->months += (int64_t)sign * count.value * (years ? 12 : 1);
        *at = end;
        return true;
    }
    scan_blanks(&end);
    const char *unit = end;
    end += scan_letters(end);
    snprintf(amount.text, sizeof(amount.text), "%.*s", (int)(end - start), start);
    if (end == unit || !duration_parse(amount.text, &ms, &ignored))
        return false;
    int64_t days = scan_mark(&unit, "dDwW") ? ms / DAY_MS : 0;
    shift->days += sign * days;
    shift->ms += sign * (ms - days * DAY_MS);
    shift->in_seconds |= scan_mark(&unit, "sS") || ms % MINUTE_MS != 0;
    *at = end;
    return true;
}

static const char *read_shift(struct spelling_parser *parser, const char *at)
{
    struct spelt_shift shift = parser->out->shift;
    bool forward = scan_mark(&at, "+") || scan_word(&at, "in");
    bool back = !forward && scan_mark(&at, "-");
    const char *start = at;

    while (add_amount(&at, forward ? 1 : -1, &shift))
        continue;
    /* In 12h30 the digits after the unit are the minutes of a time. */
    if (at == start || (*at >= '0' && *at <= '9'))
        return NULL;
    shift.bare |= !forward && !back && !scan_word(&at, "ago");
    parser->out->has_shift = true;
    parser->out->shift = shift;
    return at;
}

/* "next friday" is plain "friday", and "next week" is "today + 1 week". */
static const char *read_next(struct spelling_parser *parser, const char *at)
{
    struct spelling *out = parser->out;
    struct phrase amount;
    const char *rest = amount.text;

    if (has_date(out) || !scan_word(&at, "next"))
        return NULL;
    scan_blanks(&at);
    size_t len = scan_letters(at);
    if (calendar_find_weekday(at, len) >= 0)
        return at;
    snprintf(amount.text, sizeof(amount.text), "1%.*s", (int)MIN(len, 20), at);
    if (!add_amount(&rest, 1, &out->shift))
        return NULL;
    out->date_kind = SPELT_DAYS_AHEAD;
    out->has_shift = true;
    return at + len;
}

static const char *read_named_day(struct spelling_parser *parser, const char *at)
{
    static const char *const names[] = {"yesterday", "today", "tomorrow"};
    struct spelling *out = parser->out;

    for (int i = 0; i < (int)ARRAY_SIZE(names) && !has_date(out); i++) {
        if (scan_word(&at, names[i])) {
            out->date_kind = SPELT_DAYS_AHEAD;
            out->days_ahead = i - 1;
            return at;
        }
    }
    if (out->has_weekday || (out->weekday = scan_name(&at, calendar_find_weekday)) < 0)
        return NULL;
    out->has_weekday = true;
    return at;
}

static const char *set_date(struct spelling_parser *parser, const char *end, struct number year,
                            int month, int day)
{
    if (year.digits <= 2 && !parser->like_at)
        return refuse(parser, "needs a year of four digits, as in 2031-03-01");
    if (year.digits <= 2)
        year.value += year.value < 70 ? 2000 : 1900;
    parser->out->date_kind = SPELT_FULL_DATE;
    parser->out->date = (struct date){year.value, month, day};
    return end;
}

/* With the year last, the day comes first in some countries and the month in others. */
static const char *set_unordered_date(struct spelling_parser *parser, const char *end,
                                      struct number year, int a, int b)
{
    struct error problem;

    if (a == b || MAX(a, b) > 12 || MIN(a, b) == 0 || year.digits < 4)
        return set_date(parser, end, year, MIN(a, b), MAX(a, b));
    error_format(&problem, 0, "could be %d %s or %d %s; write %d-%02d-%02d or %d-%02d-%02d", a,
                 calendar_month_name(b), b, calendar_month_name(a), year.value, b, a, year.value, a,
                 b);
    return refuse(parser, problem.text);
}

/* 2031-03-01, 31-03-01, 2031/03/01, 01.03.2031 or 03/01/2031. */
static const char *read_numeric_date(struct spelling_parser *parser, const char *at)
{
    struct number a, b, c;

    if (has_date(parser->out) || !scan_number(&at, 1, 6, &a) || a.digits == 3)
        return NULL;
    const char mark[] = {*at, '\0'};
    if (!scan_mark(&at, "-/.") || !scan_number(&at, 1, 2, &b) || !scan_mark(&at, mark) ||
        !scan_number(&at, 1, a.digits > 2 ? 2 : 4, &c) || c.digits == 3)
        return NULL;
    /* Consume the T of RFC 3339 here, which saves trying every other reader on it. */
    if (at[0] == 'T' && at[1] >= '0' && at[1] <= '9')
        at++;
    if (a.digits > 2 || (*mark == '-' && c.digits <= 2))
        return set_date(parser, at, a, b.value, c.value);
    if (*mark == '.')
        return set_date(parser, at, c, b.value, a.value);
    /* at(1) puts the month first. With a short year, 22/1/23 could also start with the year. */
    if (*mark == '/' && parser->like_at && (a.value <= 12 || c.digits < 4))
        return set_date(parser, at, c, a.value, b.value);
    return set_unordered_date(parser, at, c, a.value, b.value);
}

/* CCYYMMDD, or at(1)'s MMDD[CC]YY. Our centuries are all above 12, so they cannot be taken for a
 * month. */
static const char *read_packed_date(struct spelling_parser *parser, const char *at)
{
    struct number all;

    if (has_date(parser->out) || !scan_number(&at, 5, 8, &all))
        return NULL;
    if (all.value / 1000000 > 12)
        return set_date(parser, at, (struct number){all.value / 10000, 4}, all.value / 100 % 100,
                        all.value % 100);
    int scale = all.digits > 6 ? 10000 : 100, rest = all.value / scale;
    struct number year = {all.value % scale, all.digits > 6 ? 4 : 2};
    if (!parser->like_at)
        return set_unordered_date(parser, at, year, rest / 100, rest % 100);
    return set_date(parser, at, year, rest / 100, rest % 100);
}

static bool scan_day(const char **at, struct number *day)
{
    scan_blanks(at);
    if (!scan_number(at, 1, 2, day))
        return false;
    scan_word(at, "st nd rd th");
    return true;
}

/* "March 1", "1 March", "1st of March" or "1-Mar-2031". A year that stands apart is its own part.
 */
static const char *read_worded_date(struct spelling_parser *parser, const char *at)
{
    struct number day, year;
    int month = scan_name(&at, calendar_find_month);

    if (month > 0)
        scan_mark(&at, ".");
    if (has_date(parser->out) || !scan_day(&at, &day))
        return NULL;
    if (month < 0) {
        scan_word(&at, "of");
        bool hyphens = scan_mark(&at, "-");
        if (!hyphens)
            scan_mark(&at, ".");
        if ((month = scan_name(&at, calendar_find_month)) < 0)
            return NULL;
        if (hyphens && scan_mark(&at, "-"))
            return scan_number(&at, 2, 4, &year) ? set_date(parser, at, year, month, day.value)
                                                 : NULL;
    }
    parser->out->date_kind = SPELT_MONTH_AND_DAY;
    parser->out->date = (struct date){0, month, day.value};
    return at;
}

static const char *read_year(struct spelling_parser *parser, const char *at)
{
    struct date date = parser->out->date;
    struct number year;

    if (parser->out->date_kind != SPELT_MONTH_AND_DAY || !scan_number(&at, 2, 4, &year) ||
        year.digits == 3)
        return NULL;
    const char *after = at;
    if (scan_mark(&after, ":.'hH") || scan_word(&after, "am pm"))
        return NULL;
    return set_date(parser, at, year, date.month, date.day);
}

struct spelt_clock {
    int hour, minute, second, ms;
};

static void scan_fraction(const char **at, int *ms)
{
    const char *rest = *at;

    if (!scan_mark(&rest, ".,") || *rest < '0' || *rest > '9')
        return;
    for (int place = 100; *rest >= '0' && *rest <= '9'; place /= 10, rest++)
        *ms += (*rest - '0') * place;
    *at = rest;
}

/* H:MM[:SS], HHMM[SS] or H; the last is only a time if am or pm follows. */
static bool scan_clock(const char **at, struct spelt_clock *clock, bool *hour_only)
{
    struct number first, minute = {0}, second = {0};

    if (!scan_number(at, 1, 6, &first) || first.digits == 3 || first.digits == 5)
        return false;
    if (first.digits > 2) {
        int all = first.digits == 4 ? first.value * 100 : first.value;
        *clock = (struct spelt_clock){all / 10000, all / 100 % 100, all % 100, 0};
    } else {
        *hour_only = !scan_mark(at, ":.,'hH");
        if (!*hour_only && !scan_number(at, 2, 2, &minute))
            return false;
        if (scan_mark(at, ":") && !scan_number(at, 2, 2, &second))
            return false;
        *clock = (struct spelt_clock){first.value, minute.value, second.value, 0};
    }
    if (second.digits || first.digits == 6)
        scan_fraction(at, &clock->ms);
    return true;
}

static const char *set_time(struct spelling_parser *parser, const char *end,
                            struct spelt_clock clock)
{
    int64_t ms = clock.hour * HOUR_MS + clock.minute * MINUTE_MS + clock.second * SECOND_MS;
    bool in_range = parser->like_at ? clock.hour <= 24 && clock.minute <= 60
                                    : ms <= DAY_MS && clock.minute < 60;

    if (!in_range || clock.second > 60)
        return refuse(parser, "has a time that no clock shows; use 00:00 to 23:59");
    parser->out->has_time = true;
    parser->out->time_ms = ms + clock.ms;
    return end;
}

static const char *read_time(struct spelling_parser *parser, const char *at)
{
    static const struct {
        const char *name;
        int hour;
    } named[] = {{"midnight", 0}, {"noon", 12}, {"teatime", 16}};
    struct spelt_clock clock;
    bool hour_only = false;

    if (parser->out->has_time)
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
        if (scan_word(&at, named[i].name))
            return set_time(parser, at, (struct spelt_clock){.hour = named[i].hour});
    }
    if (!scan_clock(&at, &clock, &hour_only))
        return NULL;
    bool pm = scan_word(&at, "pm");
    if (!pm && !scan_word(&at, "am"))
        return hour_only ? NULL : set_time(parser, at, clock);
    if (clock.hour > 12)
        return refuse(parser, "has an hour above 12; leave out the am or pm");
    clock.hour = clock.hour % 12 + (pm ? 12 : 0);
    return set_time(parser, at, clock);
}

/* Z, UTC, +02:00, +0200, -5 or UTC+2. */
static const char *read_offset(struct spelling_parser *parser, const char *at)
{
    struct number hours = {0}, minutes = {0};
    struct spelt_shift ignored = {0};

    if (!parser->out->has_time || parser->out->has_offset)
        return NULL;
    bool utc = scan_word(&at, "z utc gmt"), west = *at == '-';
    const char *rest = at + (*at != '\0');
    bool is_shift = add_amount(&rest, 1, &ignored);
    if (!is_shift && scan_mark(&at, "+-")) {
        if (!scan_number(&at, 1, 4, &hours) || hours.digits == 3)
            return NULL;
        if (hours.digits == 4) {
            minutes.value = hours.value % 100;
            hours.value /= 100;
        } else if (scan_mark(&at, ":") && !scan_number(&at, 2, 2, &minutes)) {
            return NULL;
        }
    } else if (!utc) {
        return NULL;
    }
    if (hours.value > 23 || minutes.value > 59)
        return refuse(parser, "has an offset beyond 23:59; write it like +02:00, or add a unit");
    parser->out->has_offset = true;
    parser->out->offset = (west ? -60 : 60) * (hours.value * 60 + minutes.value);
    return at;
}

static const char *read_filler(struct spelling_parser *parser, const char *at)
{
    const char *start = at;

    if (scan_word(&at, "now"))
        parser->out->now = true;
    else if (!scan_mark(&at, ",") && !scan_word(&at, "at on") && has_date(parser->out))
        scan_word(&at, "t");
    return at > start ? at : NULL;
}

static const char *read_part(struct spelling_parser *parser, const char *at)
{
    /* Where two parts can start alike, the reader of the longer part comes first. */
    static part_reader *const readers[] = {
        read_numeric_date, read_packed_date, read_shift,     read_worded_date, read_year,
        read_time,         read_offset,      read_named_day, read_next,        read_filler,
    };

    for (size_t i = 0; i < ARRAY_SIZE(readers) && !parser->refused; i++) {
        const char *end = readers[i](parser, at);
        if (end)
            return end;
    }
    return NULL;
}

bool spelling_parse(const char *text, bool like_at, struct spelling *spelling, struct error *err)
{
    struct spelling_parser parser = {text, like_at, spelling, err, false};
    const char *at = text;

    *spelling = (struct spelling){0};
    if (strnlen(text, TEXT_MAX + 1) > TEXT_MAX)
        return error_set(err, "\"%.40s...\" is too long for a time", text);
    for (scan_blanks(&at); *at; scan_blanks(&at)) {
        const char *end = read_part(&parser, at);
        if (parser.refused)
            return false;
        if (!end)
            break;
        at = end;
    }
    bool names_moment = has_date(spelling) || spelling->has_weekday || spelling->has_time;
    /* "2031-03-01 9h" must not pass for nine hours before that day. */
    if (!*at && names_moment && spelling->shift.bare)
        return error_set(
            err, "\"%s\" needs a + before its amount, as in +90m; write a time of day like 09:00",
            text);
    if (!*at && (spelling->now ? !names_moment : names_moment || spelling->has_shift))
        return true;
    const char *examples = like_at ? "17:00, \"noon tomorrow\", \"2031-03-01 09:00\" or +90m"
                                   : "\"2031-03-01 09:00\" or 2031-03-01T09:00:00+01:00";
    if (*at && at > text)
        return error_set(err, "cannot read \"%s\" in \"%s\"; write a time like %s", at, text,
                         examples);
    return error_set(err, "\"%s\" is not a time; write one like %s", text, examples);
}
