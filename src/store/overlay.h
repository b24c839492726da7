/* overlay.h - the runs that the indexes of the table `runs` do not show as they now are.
 *
 * These are the staged rows of `latest_runs` and the pending changes of history_set_pending(). A
 * query merges them with the rows of `runs`, in the order of era, slot and id. Those three never
 * change, so a row of the overlay takes the place of the stored row with which it ties.
 *
 * The overlay is made at the first query of a transaction, and lasts until its end. At first the
 * changes are only sorted by job. A job's are worked out when a query asks for that job, so a
 * request about a few jobs costs little however many changes are pending. */
#pragma once

#include "job/result.h"
#include "store/sql.h"

struct overlay_row {
    struct row row;
    const char *job_name;
    bool dropped; /* it only hides the stored row */
};

/* In ascending order. */
struct overlay_rows {
    struct overlay_row **rows;
    size_t count;
};

/* Those of one job, or with 0 of all. */
struct overlay_rows overlay_rows(struct store *store, uint32_t job_id);

/* The job of a staged or pending row, or 0 if the overlay has no row with this id. */
uint32_t overlay_job_of(struct store *store, int64_t id);

void overlay_forget(struct store *store);

/* Compare by era, slot and id. */
int overlay_order(const struct row *a, const struct row *b);

/* How many of the rows come before `place`, of which only the era, slot and id are read. */
size_t overlay_count_before(struct overlay_rows rows, const struct row *place);
