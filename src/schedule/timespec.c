#include "schedule/timespec.h"

#include "schedule/scan.h"
#include "schedule/spelling.h"

/* The calendar's years, with a day's room for any offset. */
#define EARLIEST_MS (-DAY_MS)
#define LATEST_MS (CALENDAR_END_S * SECOND_MS + DAY_MS)
#define MONTHS_MAX ((CALENDAR_LAST_YEAR - CALENDAR_FIRST_YEAR + 1) * 12)

struct timespec_query {
    const char *text;
    const struct zone *zone;
    struct error *err;
    struct spelling spelt;
    struct wall now;
    bool keeps_time; /* a date with no time takes the time of `now`, not midnight */
};

static bool fail_out_of_range(const struct timespec_query *query)
{
    return error_set(query->err, "\"%s\" is outside the years %d to %d", query->text,
                     CALENDAR_FIRST_YEAR, CALENDAR_LAST_YEAR);
}

static int64_t local_ms(const struct zone *zone, struct wall instant)
{
    return instant.ms + zone_offset(zone, instant) * SECOND_MS;
}

static int64_t local_day(const struct zone *zone, struct wall instant)
{
    return floor_div(local_ms(zone, instant), DAY_MS);
}

static bool check_date(const struct timespec_query *query, struct date date)
{
    /* Allow one more year at each end, and check the instant later: in some zones the epoch
     * falls in 1969. */
    if (date.year < CALENDAR_FIRST_YEAR - 1 || date.year > CALENDAR_LAST_YEAR + 1)
        return fail_out_of_range(query);
    if (date.month < 1 || date.month > 12)
        return error_set(query->err, "\"%s\" has month %d; write year, month, day: 2031-03-25",
                         query->text, date.month);
    if (!calendar_has_date(date))
        return error_set(query->err, "\"%s\" does not exist: %s %d has days 1 to %d", query->text,
                         calendar_month_name(date.month), date.year,
                         calendar_month_length(date.year, date.month));
    return true;
}

/* The day that the spec names before its shift. A date with no year gets `year`. */
static bool find_day(const struct timespec_query *query, int year, int64_t *day)
{
    const struct spelling *spelt = &query->spelt;
    struct date date = spelt->date;

    if (spelt->date_kind == SPELT_FULL_DATE || spelt->date_kind == SPELT_MONTH_AND_DAY) {
        if (spelt->date_kind == SPELT_MONTH_AND_DAY)
            date.year = year;
        if (!check_date(query, date))
            return false;
        *day = calendar_days(date);
    } else {
        *day = local_day(query->zone, query->now) + spelt->days_ahead;
    }
    if (spelt->has_weekday && spelt->date_kind == SPELT_NO_DATE)
        *day += 1 + floor_mod(spelt->weekday - calendar_weekday(*day + 1), 7);
    if (spelt->has_weekday && calendar_weekday(*day) != spelt->weekday)
        return error_set(query->err, "\"%s\" falls on a %s; correct the date or the weekday",
                         query->text, calendar_weekday_name(calendar_weekday(*day)));
    return true;
}

/* The day that the spec's months and days lead to. */
static int64_t shift_day(const struct spelt_shift *shift, int64_t day)
{
    struct date date = calendar_date(day);

    date.month += (int)shift->months;
    return calendar_days(date) + shift->days;
}

static bool resolve_on(const struct timespec_query *query, int64_t day, struct wall *instant)
{
    const struct spelling *spelt = &query->spelt;
    int64_t local_now = local_ms(query->zone, query->now);
    bool keeps_time = query->keeps_time && !spelt->has_time;

    if (spelt->shift.months < -MONTHS_MAX || spelt->shift.months > MONTHS_MAX)
        return fail_out_of_range(query);
    int64_t local = shift_day(&spelt->shift, day) * DAY_MS +
                    (keeps_time ? floor_mod(local_now, DAY_MS) : spelt->time_ms);
    if (spelt->has_offset)
        instant->ms = local - spelt->offset * SECOND_MS;
    /* In a repeated hour, `now` may be the second pass. */
    else if (keeps_time && local == local_now)
        *instant = query->now;
    else
        *instant = zone_instant(query->zone, local);
    instant->ms += spelt->shift.ms;
    return (instant->ms >= EARLIEST_MS && instant->ms < LATEST_MS) || fail_out_of_range(query);
}

static bool resolve(const struct timespec_query *query, int year, struct wall *instant)
{
    int64_t day;

    return find_day(query, year, &day) && resolve_on(query, day, instant);
}

static int this_year(const struct timespec_query *query)
{
    return calendar_date(local_day(query->zone, query->now)).year;
}

static bool names_day(const struct spelling *spelt)
{
    return spelt->date_kind != SPELT_NO_DATE || spelt->has_weekday;
}

/* "@1767225600", with any fraction. */
static bool parse_epoch(const struct timespec_query *query, struct wall *instant)
{
    if (!decimal_parse(query->text + 1, &instant->ms, query->err))
        return error_set(query->err, "\"%.60s\" is not a Unix time such as @1767225600",
                         query->text);
    return instant->ms < LATEST_MS || fail_out_of_range(query);
}

bool timespec_parse_absolute(const char *text, const struct zone *zone, struct wall *instant,
                             struct error *err)
{
    struct timespec_query query = {.text = text, .zone = zone, .err = err};
    int64_t day;

    if (*text == '@')
        return parse_epoch(&query, instant);
    if (!spelling_parse(text, false, &query.spelt, err))
        return false;
    if (query.spelt.date_kind != SPELT_FULL_DATE)
        return error_set(err,
                         "\"%s\" depends on when it is read; a full date is needed here, as in "
                         "\"2031-03-01 09:00\"",
                         text);
    return find_day(&query, 0, &day) && resolve_on(&query, day, instant);
}

/* As in at(1), the shift counts before the choice of day: at 12:47, "12:00 + 2 hours" is today. */
static bool resolve_bare_time(const struct timespec_query *query, struct wall *instant)
{
    int64_t today = local_day(query->zone, query->now);

    /* With an offset that is far from the zone's, tomorrow's may have passed too. */
    for (int ahead = 0; ahead <= (query->spelt.has_offset ? 2 : 1); ahead++) {
        if (!resolve_on(query, today + ahead, instant))
            return false;
        if (instant->ms > query->now.ms)
            break;
    }
    return true;
}

/* As in at(1), the shift is applied before the year is chosen. */
static bool resolve_yearless(const struct timespec_query *query, struct wall *instant)
{
    const struct spelling *spelt = &query->spelt;
    struct date date = {this_year(query), spelt->date.month, spelt->date.day};
    int64_t day = shift_day(&spelt->shift, calendar_days(date));

    day += floor_div(spelt->time_ms + spelt->shift.ms, DAY_MS) * spelt->has_time;
    return resolve(query, date.year + (day < local_day(query->zone, query->now)), instant);
}

static bool resolve_future(struct timespec_query *query, struct wall minute, struct wall *instant)
{
    const struct spelling *spelt = &query->spelt;
    bool only_shift = !spelt->now && !spelt->has_time && !names_day(spelt);

    if (spelt->shift.bare)
        return error_set(query->err, "\"%s\" needs a + before its amount, as in +90m", query->text);
    if (!only_shift && !spelt->shift.in_seconds && !spelt->has_time)
        query->now = minute;
    if (spelt->date_kind == SPELT_MONTH_AND_DAY)
        return resolve_yearless(query, instant);
    if (spelt->has_time && !names_day(spelt) && !spelt->shift.months && !spelt->shift.days)
        return resolve_bare_time(query, instant);
    return resolve(query, 0, instant);
}

bool timespec_parse_future(const char *text, const struct zone *zone, struct wall now,
                           struct wall *instant, struct error *err)
{
    struct timespec_query query = {
        .text = text, .zone = zone, .err = err, .now = now, .keeps_time = true};
    struct wall minute = {now.ms - floor_mod(now.ms, MINUTE_MS)};
    bool found = *text == '@' ? parse_epoch(&query, instant)
                              : spelling_parse(text, true, &query.spelt, err) &&
                                    resolve_future(&query, minute, instant);

    if (found && instant->ms < minute.ms)
        return error_set(err, "\"%s\" is in the past (%s, %s); give a later time", text,
                         zone_plain(zone, *instant).text, zone_name(zone));
    return found;
}

bool timespec_parse_any(const char *text, const struct zone *zone, struct wall now,
                        struct wall *instant, struct error *err)
{
    struct timespec_query query = {.text = text, .zone = zone, .err = err, .now = now};

    if (*text == '@')
        return parse_epoch(&query, instant);
    if (!spelling_parse(text, false, &query.spelt, err))
        return false;
    if (query.spelt.has_weekday && query.spelt.date_kind == SPELT_NO_DATE)
        return error_set(
            err, "\"%s\" could be last week's or next week's; give a date, or \"3d ago\"", text);
    query.keeps_time = !names_day(&query.spelt);
    return resolve(&query, this_year(&query), instant);
}

/* Two digits that are known to be there. */
static int pair(const char *digits)
{
    return (digits[0] - '0') * 10 + (digits[1] - '0');
}

bool timespec_parse_touch(const char *text, const struct zone *zone, struct wall now,
                          struct wall *instant, struct error *err)
{
    struct timespec_query query = {.text = text, .zone = zone, .err = err, .now = now};
    struct number all, second = {0};
    const char *end = text;

    if (!scan_number(&end, 8, 12, &all) || all.digits % 2 ||
        (scan_mark(&end, ".") && !scan_number(&end, 2, 2, &second)) || *end)
        return error_set(err, "\"%.60s\" is not [[CC]YY]MMDDhhmm[.ss], as in 203103010900", text);
    const char *rest = text + all.digits - 8;
    struct date date = {this_year(&query), pair(rest), pair(rest + 2)};
    int hour = pair(rest + 4), minute = pair(rest + 6);

    if (all.digits == 12)
        date.year = pair(text) * 100 + pair(text + 2);
    if (all.digits == 10)
        date.year = pair(text) + (pair(text) < 69 ? 2000 : 1900);
    if (hour > 23 || minute > 59 || second.value > 60)
        return error_set(err, "\"%s\" has a time that no clock shows; use 0000 to 2359", text);
    /* at(1) drops the seconds here too. */
    query.spelt.time_ms = hour * HOUR_MS + minute * MINUTE_MS;
    return check_date(&query, date) && resolve_on(&query, calendar_days(date), instant);
}
