/* retention.h - keep the history within its age and size, in bounded steps.
 *
 * A sweep visits each job. Rows past their age go. While an owner's history is too large, further
 * sweeps cut one part of the history of each of that owner's jobs down to a common level. The level
 * falls until there is room, so the job with the most loses first.
 *
 * The admin's history is measured alone, against the whole limit, so users never cost the admin an
 * entry. The users divide what is left, but together they always have room for one user's share.
 *
 * Output is cut before entries, until it takes up only a quarter of the limit. Without that share,
 * one job with very many entries would cost all the others all their output. Next go the entries or
 * the jobs that were removed, whichever take up more, and last the rest of the output. A job keeps
 * its latest row, last success and last failure. In the end the free pages are given back. */
#pragma once

#include "store/store.h"

struct retention;

/* Rows from before `horizon` are past their age. */
struct retention *retention_new(struct wall horizon, int64_t max_bytes);
void retention_free(struct retention *retention);

/* Take a short step within the open transaction; false when all is done. */
bool retention_step(struct retention *retention, struct store *store);

/* After the last step is committed: shrink the files now, if pages were given back or the journal
 * is too large. */
void retention_finish(const struct retention *retention, struct store *store);
