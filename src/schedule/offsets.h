/* offsets.h - one zone's offsets from UTC, asked of libc about a year at a time and remembered. */
#pragma once

#include "schedule/calendar.h"

/* No two offsets are further apart. */
#define ZONE_SHIFT_MAX_S (3 * DAY_S)

/* A stretch of Unix seconds with one offset. The next may have the same. */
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
