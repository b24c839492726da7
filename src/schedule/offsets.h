/* offsets.h - one zone's offsets from UTC.
 *
 * libc can tell the offset at an instant, but not when the offset changes. So this module
 * samples libc every few days and bisects each change. It does that for about a year at a time,
 * on first use, and caches the resulting spans. */
#pragma once

#include "schedule/calendar.h"

/* An upper bound on the difference between any two offsets. */
#define ZONE_SHIFT_MAX_S (3 * DAY_S)

/* A range of Unix seconds with one offset. The next span may have the same offset. */
struct zone_span {
    int64_t start, end; /* `end` is not included */
    int offset;
    int shift; /* how far the clocks went forward at `start` */
};

struct offsets;

/* `source` is the absolute path of a zone file, or any other value for TZ. */
struct offsets *offsets_new(const char *source);
void offsets_free(struct offsets *offsets);

/* Beyond the calendar's years, the nearest offset holds. */
struct zone_span offsets_find(struct offsets *offsets, int64_t second);
