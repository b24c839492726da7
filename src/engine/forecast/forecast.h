/* forecast.h - what would start when: the real engine on the simulated clock. */
#pragma once

#include "job/job.h"
#include "job/result.h"

struct forecast_job {
    const char *named; /* see named_def() */
    bool inherits;     /* `defaults` apply: it is not from a crontab */
};

struct forecast_options {
    const struct forecast_job *jobs;
    size_t job_count;
    const char *defaults; /* of the settings, or "" */
    int64_t max_runs;
    struct zones *zones;
    uint64_t host_seed;
    struct wall from, until;
    int64_t duration_ms; /* of each run, which then succeeds unless it has timed out */
    void *context;

    /* May be NULL, for a capacity of one. */
    int64_t (*lock_capacity)(void *context, const char *name);
};

/* Called in order of time: for each start, with RESULT_RUNNING, and for each row that ends in
 * anything but success. Return false to stop. */
typedef bool forecast_report(void *context, const char *name, const struct zone *zone,
                             const struct row *row);

/* Covers what is due from `from` to `until`, both included. Conditions are taken to be met. */
void forecast_run(const struct forecast_options *options, forecast_report *report);
