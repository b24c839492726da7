/* runview.h - the runs that are going or waiting, as `ps` and `top` show them. */
#pragma once

#include <jansson.h>

#include "ctl/client/pager.h"
#include "ctl/common/ctl.h"
#include "ctl/common/usage.h"
#include "ctl/view/table.h"

struct live_run {
    int64_t id, attempt, supervisor, usual_ms;
    char *job, *slot, *started; /* `started` is NULL while the run waits */
    char *waiting_for, *stopping;
    struct wall since; /* its start, or else its slot */
    struct run_usage usage;
};

/* Zeroed, it is empty. */
struct live_runs {
    struct live_run *items;
    size_t count;
};

/* Fill `runs` from a pager of RUN.LIST, and finish that. Running runs come first, oldest first.
 * `measures` fills each `usage` too, while the daemon makes the next page. */
bool runview_fetch(struct ctl *ctl, struct pager *pager, bool measures, struct live_runs *runs);
void runview_destroy(struct live_runs *runs);

#define RUNVIEW_COLUMNS(job_kind)                                                                  \
    {"JOB", job_kind}, {"RUN", COLUMN_RIGHT}, {"PID", COLUMN_RIGHT}, {"CPU", COLUMN_RIGHT},        \
        {"MEM", COLUMN_RIGHT}, {"AGE", COLUMN_RIGHT}, {"USUAL", COLUMN_RIGHT},                     \
        {"STATE", COLUMN_PROSE},

void runview_add_row(const struct ctl *ctl, struct text_table *table, const struct live_run *run);
json_t *runview_json(const struct live_run *run);
