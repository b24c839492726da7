/* spelling.h - the parts of a time spec as they were written, before a clock gives them meaning. */
#pragma once

#include "base/error.h"
#include "schedule/calendar.h"

enum spelt_date {
    SPELT_NO_DATE,
    SPELT_FULL_DATE,
    SPELT_MONTH_AND_DAY,
    SPELT_DAYS_AHEAD, /* today, tomorrow, yesterday, or the today that "next week" starts from */
};

/* Months and days follow the calendar; `ms` is elapsed time. */
struct spelt_shift {
    int64_t months, days, ms;
    bool bare;       /* "2h" with no sign or "ago"; it is read as in the past */
    bool in_seconds; /* the shift uses a unit that is finer than at(1)'s */
};

struct spelling {
    bool now;
    enum spelt_date date_kind;
    struct date date;
    int days_ahead;
    bool has_weekday;
    int weekday;
    bool has_time;
    int64_t time_ms; /* of the day */
    bool has_offset;
    int offset; /* seconds east of UTC */
    bool has_shift;
    struct spelt_shift shift;
};

/* With `like_at`, 03/04/10 is 4 March 2010 and 23:60 is midnight; otherwise both are refused.
 * The caller must still check that a date exists. */
bool spelling_parse(const char *text, bool like_at, struct spelling *spelling, struct error *err);
