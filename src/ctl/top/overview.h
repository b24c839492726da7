/* overview.h - what top knows of the daemon, as one list of items in three sections.
 * Its size does not depend on the number of jobs. */
#pragma once

#include "ctl/common/runview.h"

#define OVERVIEW_MAX_JOBS 200 /* in each section of jobs */

enum overview_section {
    SECTION_TROUBLE,
    SECTION_RUNS,
    SECTION_NEXT,
    SECTION_COUNT,
};

struct overview_item {
    enum overview_section section;
    const char *name;           /* of the job */
    struct reply *job;          /* NULL for a run */
    const struct live_run *run; /* NULL for a job */
    int64_t order;              /* within the section, before the name */
};

/* Zeroed, it is empty. */
struct overview {
    struct reply *status;
    struct live_runs runs;
    struct overview_item *items;
    size_t count;
    bool is_cut[SECTION_COUNT]; /* the section may have more jobs than are listed */
    struct wall next_start;     /* the first that is still to come, or 0 */
};

/* Fill an empty overview with the jobs that the command line selects. A `filter` that is not ""
 * replaces the names and globs of the command line. */
bool overview_fetch(struct overview *overview, struct ctl *ctl, const char *filter);
void overview_destroy(struct overview *overview);

/* The place of an item of another overview: that of the same run, or else of the same job, or else
 * SIZE_MAX. */
size_t overview_find(const struct overview *overview, const struct overview_item *item);
