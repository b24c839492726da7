/* dayset.h - a set of dates, kept as ordered spans. Days count from 1970-01-01. */
#pragma once

#include "base/error.h"
#include "schedule/calendar.h"

#define DAYSET_MAX 500

struct day_span {
    int32_t first, last; /* both are included */
};

struct dayset {
    int added; /* dates and spans, before they were merged */
    int count;
    struct day_span spans[DAYSET_MAX];
};

static inline void dayset_init(struct dayset *set)
{
    set->added = set->count = 0;
}

/* Does the text start as a date does, and so is not the name of a calendar? */
bool dayset_is_date(const char *text);

/* Add dates and spans such as "2031-05-01, 2031-12-20..2032-01-02", with commas or blanks between.
 */
bool dayset_add(struct dayset *set, const char *text, struct error *err);

/* The span that holds `day`, or else the first after it; NULL if there is none. */
const struct day_span *dayset_from(const struct dayset *set, int64_t day);
