/* results.h - how a run ends: its result, and a retry. */
#pragma once

#include "engine/run.h"

struct run_result {
    /* RESULT_OK stands for any exit of the command's own, which success_codes then judge, and
     * RESULT_KILLED for any stop on request. For RESULT_LOST the engine gives the reason, by
     * whether `started` is known. RESULT_SKIPPED with `started` is an exit at the command's guard.
     *
     * A cluster may refuse the start: with RESULT_SKIPPED, RESULT_MISSED, or RESULT_WAITING if the
     * slot is won (`fence`) but no lease is free yet. `message` then says why. */
    enum result result;
    int exit_code, signal;
    struct wall started, finished; /* 0 if unknown */
    int64_t duration_ms, cpu_ms, max_rss_kb;
    int64_t output_bytes, dropped_bytes;
    const char *message;   /* or NULL */
    const char *variables; /* what a success has given, as a stored set; or NULL */
    struct wall unit_ran;  /* from a probe: when systemd last ran the job's unit; or 0 */

    /* If the run had its slot from a cluster, the token, and what the cluster knew of the job. */
    int64_t fence, cluster_failures;
    bool cluster_stale;
};

/* The host's answer to start(). The run is freed, or becomes the next attempt. */
void results_report(struct run *run, const struct run_result *reported);

/* The host's answer to probe(), from how the probe ended. A probe that could not run is an error of
 * the attempt. `message` must be set. */
void results_probed(struct run *run, const struct run_result *reported);

/* The host's answer if the run provably did not start, for a `cause` that may pass. The start is
 * tried again a few times. */
void runs_unstarted(struct run *run, const char *cause);

/* Within the engine: */

/* The wait before `attempt`, which is 2 or more. */
int64_t results_retry_delay(const struct job *job, int attempt);
