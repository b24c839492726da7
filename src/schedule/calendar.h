/* calendar.h - the Gregorian calendar, with no zones. Days count from 1970-01-01. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MINUTE_S INT64_C(60)
#define HOUR_S (60 * MINUTE_S)
#define DAY_S (24 * HOUR_S)

/* Slots and typed dates lie within these years. */
#define CALENDAR_FIRST_YEAR 1970
#define CALENDAR_LAST_YEAR 2399
#define CALENDAR_END_S (157054 * DAY_S) /* the start of the year after the last */

struct date {
    int year, month, day; /* months and days count from 1 */
};

/* Division by a positive number, rounded down also before 1970. */
static inline int64_t floor_div(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

static inline int64_t floor_mod(int64_t number, int64_t divisor)
{
    return number % divisor + (number % divisor < 0 ? divisor : 0);
}

/* Days since the epoch. A month or a day outside its range carries into the next or previous
 * one. */
int64_t calendar_days(struct date date);

/* The date of a day, for the years 1 to 1,000,000. */
struct date calendar_date(int64_t days);

/* Sunday is 0. */
int calendar_weekday(int64_t days);

int calendar_month_length(int year, int month);
bool calendar_has_date(struct date date);

const char *calendar_month_name(int month);
const char *calendar_weekday_name(int weekday);

/* Find a month or a weekday by its full name or first three letters, in any case; -1 if there is
 * none. */
int calendar_find_month(const char *word, size_t len);
int calendar_find_weekday(const char *word, size_t len);
