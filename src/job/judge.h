/* judge.h - what an exit means for a job. A supervisor in a cluster has to tell the other hosts
 * before the engine has heard of the exit, so these need no engine. */
#pragma once

#include "job/job.h"
#include "job/result.h"

/* `reported` is RESULT_OK for any exit of the command's own, which success_codes then judge.
 * It is RESULT_SKIPPED, with an exit code, if the command ended at its leading guard.
 * `signal` is 0 after an exit. */
enum result judge_exit(const struct job *job, enum result reported, int exit_code, int signal);

enum probe_verdict {
    PROBE_MET,
    PROBE_UNMET,
    PROBE_TAKEN,  /* a systemd timer has the slot, so there is nothing to wait for */
    PROBE_LEFT,   /* a systemd timer has yet to make this run, and may be stopped first */
    PROBE_BROKEN, /* require.command could not run, so the condition would never come true */
};

enum probe_verdict judge_probe(enum result reported, int exit_code);

/* Do the job's retry keys allow another attempt after this one? */
bool judge_allows_retry(const struct job *job, enum result result, int exit_code, int attempt);
