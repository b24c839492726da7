/* retention.h - keep the history within its age and size, in bounded steps.
 *
 * A sweep visits each job. Rows past their age go. While the history or a user's share of it is too
 * large, further sweeps cut every job down to a common level, which falls until there is room, so
 * the noisiest lose first. A job keeps its latest row, last success and last failure; those lose
 * their output only if it takes up over a quarter of the limit, or nothing else is left. Then the
 * free pages are given back. */
#pragma once

#include "store/store.h"

struct retention;

/* Rows from before `horizon` are past their age. */
struct retention *retention_new(struct wall horizon, int64_t max_bytes);
void retention_free(struct retention *retention);

/* Take a short step within the open transaction; false when all is done. */
bool retention_step(struct retention *retention, struct store *store);

/* After the last step is committed: shrink the files now, if pages were given back. */
void retention_finish(const struct retention *retention, struct store *store);
