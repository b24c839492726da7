/* picture.h - results, durations and timelines as lines of characters. Pure.
 * Each mark differs from the others in shape, so that none needs colour or UTF-8. */
#pragma once

#include "ctl/view/style.h"
#include "job/result.h"
#include "schedule/zone.h"

enum colour picture_colour(enum result result);

/* Append the mark for one of TIMELINE's letters. */
void picture_mark(struct buf *out, const struct style *style, char letter);

/* Append a line that explains the marks. */
void picture_legend(struct buf *out, const struct style *style);

/* Append a bar for each value, scaled from zero to the largest. */
void picture_sparkline(struct buf *out, const struct style *style, const int64_t *values,
                       size_t count);

/* Append a bar with no colour, and "40%" or "12x". `whole` is above 0. */
void picture_progress(struct buf *out, const struct style *style, int64_t done, int64_t whole);

/* A percentile by the nearest-rank method; 0 if there are no values. */
int64_t picture_percentile(const int64_t *values, size_t count, size_t percent);

/* A stretch of time, divided into equal cells. */
struct picture_span {
    struct wall since, until;
    size_t cells;
};

/* Append the time axis as two lines, each after `indent` spaces: the labels, and a rule with
 * their ticks and a mark at `now`. */
void picture_axis(struct buf *out, const struct style *style, const struct picture_span *span,
                  const struct zone *zone, struct wall now, size_t indent);

/* Append a job's cells. The cell at `now` shows a vertical line if it is otherwise empty. */
void picture_cells(struct buf *out, const struct style *style, const struct picture_span *span,
                   const char *letters, struct wall now);
