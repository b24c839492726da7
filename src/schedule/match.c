#include "schedule/match.h"

#include "schedule/bits.h"

#define SATURDAY 6
#define EACH_WEEK UINT64_C(0x10204081) /* bits 0, 7, 14, 21 and 28 */
#define YEAR_KINDS 14                  /* a year starts on one of 7 weekdays, and is leap or not */

struct month {
    int length;
    int first_weekday;
};

static int nearest_workday(struct month month, int day)
{
    int weekday = (month.first_weekday + day - 1) % 7;

    if (weekday == SATURDAY)
        return day == 1 ? 3 : day - 1;
    if (weekday == 0)
        return day == month.length ? day - 2 : day + 1;
    return day;
}

static uint64_t days_by_date(const struct cron *cron, struct month month)
{
    uint64_t days = cron->days;

    if (cron->last_day)
        days |= bits_one(month.length);
    for (uint64_t back = cron->days_from_end; back; back &= back - 1)
        days |= bits_one(month.length + 1 - bits_first(back));
    if (cron->last_workday)
        days |= bits_one(nearest_workday(month, month.length));
    for (uint64_t near = cron->near_workdays & bits_range(1, month.length); near; near &= near - 1)
        days |= bits_one(nearest_workday(month, bits_first(near)));
    return days;
}

/* The set of the days 1 to 7 of the month whose weekday is in the lowest seven bits of
 * `weekdays`. */
static uint64_t first_week(uint64_t weekdays, struct month month)
{
    weekdays &= bits_range(0, 6);
    return ((weekdays | weekdays << 7) >> month.first_weekday & bits_range(0, 6)) << 1;
}

static uint64_t days_by_weekday(const struct cron *cron, struct month month)
{
    uint64_t days = first_week(cron->weekdays, month) * EACH_WEEK;

    days |= first_week(cron->last_weekdays, month) * EACH_WEEK &
            bits_range(month.length - 6, month.length);
    for (int before = 0; cron->nth_weekdays >> before; before += 7)
        days |= first_week(cron->nth_weekdays >> before, month) << before;
    return days;
}

uint64_t match_days(const struct cron *cron, int year, int month)
{
    if (!bits_has(cron->months, month) || !cron_has_year(cron, year))
        return 0;
    struct month shape = {
        .length = calendar_month_length(year, month),
        .first_weekday = calendar_weekday(calendar_days((struct date){year, month, 1})),
    };
    uint64_t by_date = days_by_date(cron, shape), by_weekday = days_by_weekday(cron, shape);
    uint64_t days = cron->either_day ? by_date | by_weekday : by_date & by_weekday;

    return days & bits_range(1, shape.length);
}

/* Move `date` on to a match in the same year. */
static bool find_in_year(const struct cron *cron, struct date *date)
{
    for (; date->month <= 12; date->month++, date->day = 1) {
        int day = bits_from(match_days(cron, date->year, date->month), date->day);
        if (day > 0) {
            date->day = day;
            return true;
        }
    }
    return false;
}

static int year_kind(int year)
{
    int weekday = calendar_weekday(calendar_days((struct date){year, 1, 1}));

    return calendar_month_length(year, 2) == 29 ? weekday + 7 : weekday;
}

/* Years of one kind have the same calendar, so each kind is searched once. That is how an
 * expression that never matches is found out quickly. */
static bool find_date(const struct cron *cron, struct date *date)
{
    uint64_t untried = bits_range(0, YEAR_KINDS - 1);

    if (find_in_year(cron, date))
        return true;
    for (int year = date->year + 1; year <= CALENDAR_LAST_YEAR && untried; year++) {
        if (!cron_has_year(cron, year) || !bits_has(untried, year_kind(year)))
            continue;
        *date = (struct date){year, 1, 1};
        if (find_in_year(cron, date))
            return true;
        untried &= ~bits_one(year_kind(year));
    }
    return false;
}

/* The first matching second of the day at `time` or later; -1 if the day has no more. */
static int find_time(const struct cron *cron, int time)
{
    int hour = time / 3600, minute = time / 60 % 60;

    if (bits_has(cron->hours, hour)) {
        int second = bits_from(cron->seconds, time % 60);
        if (second >= 0 && bits_has(cron->minutes, minute))
            return hour * 3600 + minute * 60 + second;
        minute = bits_from(cron->minutes, minute + 1);
        if (minute >= 0)
            return hour * 3600 + minute * 60 + bits_first(cron->seconds);
    }
    hour = bits_from(cron->hours, hour + 1);
    return hour < 0 ? -1 : hour * 3600 + bits_first(cron->minutes) * 60 + bits_first(cron->seconds);
}

int64_t match_next(const struct cron *cron, int64_t local)
{
    if (!cron->seconds || !cron->minutes || !cron->hours)
        return MATCH_NONE;
    int64_t today = floor_div(local, DAY_S);
    int time = find_time(cron, (int)(local - today * DAY_S));
    struct date date = calendar_date(today + (time < 0));

    if (!find_date(cron, &date))
        return MATCH_NONE;
    int64_t day = calendar_days(date);
    return day * DAY_S + (day == today ? time : find_time(cron, 0));
}
