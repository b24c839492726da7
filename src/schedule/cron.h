/* cron.h - one cron expression, as sets of values. */
#pragma once

#include <stdint.h>

#include "schedule/calendar.h"
#include "schedule/field.h"

#define CRON_YEAR_WORDS ((CALENDAR_LAST_YEAR - CALENDAR_FIRST_YEAR) / 64 + 1)

#define CRON_FRACTIONS_MAX 4

/* From `first` up to `last`, in steps. */
struct cron_series {
    int first, last, step;
};

struct zone;

/* Bit N of a set stands for the value N. Sunday is 0. */
struct cron {
    uint64_t seconds, minutes, hours, days, months, weekdays;
    uint64_t near_workdays;          /* 15W */
    uint64_t nth_weekdays;           /* 5#2: seven bits for each week of the month */
    uint64_t last_weekdays;          /* 5L */
    bool last_day, last_workday;     /* L, LW */
    bool either_day;                 /* one of the two day fields is enough */
    bool fixed_time;                 /* neither minute nor hour starts with a star */
    bool any_year;                   /* else ask cron_has_year() */
    uint64_t years[CRON_YEAR_WORDS]; /* bit 0 is CALENDAR_FIRST_YEAR */

    /* Only a calendar event has these. */
    uint64_t days_from_end;  /* 1 is the last day of the month */
    const struct zone *zone; /* NULL for the schedule's */
    int fraction_count;      /* if not 0, `seconds` holds only 0, and these are the real ones */
    struct cron_series fractions[CRON_FRACTIONS_MAX]; /* in microseconds of a minute */
};

/* Parse the fields that cron_split() found. `seed` decides the values of H and ~. */
bool cron_parse(struct cron *cron, const struct cron_text fields[CRON_FIELDS], uint64_t seed,
                struct error *err);

bool cron_has_year(const struct cron *cron, int year);
