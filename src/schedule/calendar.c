#include "schedule/calendar.h"

#include <strings.h>

/* The arithmetic below starts the year in March, so that a leap day is the last day of its year. */
#define DAYS_BEFORE_EPOCH 719468 /* since 1 March of the year 0 */
#define DAYS_IN_400_YEARS 146097
#define DAYS_IN_4_YEARS 1461
#define DAYS_IN_5_MONTHS 153 /* lengths repeat from March and from August */

static const char *const month_names[] = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December",
};

static const char *const weekday_names[] = {
    "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday",
};

int64_t calendar_days(struct date date)
{
    int64_t year = date.year + floor_div(date.month - 3, 12);
    int64_t month = floor_mod(date.month - 3, 12);
    int64_t leap_days = year / 4 - year / 100 + year / 400;

    return year * 365 + leap_days + (month * DAYS_IN_5_MONTHS + 2) / 5 + date.day - 1 -
           DAYS_BEFORE_EPOCH;
}

struct date calendar_date(int64_t days)
{
    uint32_t quarters = (uint32_t)(days + DAYS_BEFORE_EPOCH) * 4 + 3;
    uint32_t in_century = quarters % DAYS_IN_400_YEARS | 3;
    int year = (int)(quarters / DAYS_IN_400_YEARS * 100 + in_century / DAYS_IN_4_YEARS);
    int fifths = (int)(in_century % DAYS_IN_4_YEARS / 4) * 5 + 2;
    int month = fifths / DAYS_IN_5_MONTHS;

    return (struct date){
        .year = year + (month >= 10),
        .month = month >= 10 ? month - 9 : month + 3,
        .day = fifths % DAYS_IN_5_MONTHS / 5 + 1,
    };
}

int calendar_weekday(int64_t days)
{
    return (int)floor_mod(days + 4, 7);
}

int calendar_month_length(int year, int month)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

    return lengths[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 || year % 400 == 0));
}

bool calendar_has_date(struct date date)
{
    return date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           date.day <= calendar_month_length(date.year, date.month);
}

const char *calendar_month_name(int month)
{
    return month_names[month - 1];
}

const char *calendar_weekday_name(int weekday)
{
    return weekday_names[weekday];
}

static int find_name(const char *const *names, int count, const char *word, size_t len)
{
    for (int i = 0; i < count && len >= 3; i++) {
        if ((*word | ' ') == (*names[i] | ' ') && strncasecmp(word, names[i], len) == 0 &&
            (len == 3 || names[i][len] == '\0'))
            return i;
    }
    return -1;
}

int calendar_find_month(const char *word, size_t len)
{
    int found = find_name(month_names, 12, word, len);

    return found < 0 ? -1 : found + 1;
}

int calendar_find_weekday(const char *word, size_t len)
{
    return find_name(weekday_names, 7, word, len);
}
