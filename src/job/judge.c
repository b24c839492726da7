#include "job/judge.h"

#include "job/guard.h"

#define TEST_IS_FALSE 1
#define EXIT_NOT_EXECUTABLE 126
#define EXIT_NOT_FOUND 127

/* Any other code means that the test itself is broken. */
static bool guard_was_false(const struct job *job, int exit_code)
{
    struct command_guard guard;

    return exit_code == TEST_IS_FALSE ||
           (exit_code == EXIT_NOT_FOUND && guard_find(job, &guard) && guard.false_is_127);
}

enum result judge_exit(const struct job *job, enum result reported, int exit_code, int signal)
{
    /* systemd has judged the exit of a unit. */
    if (job->unit)
        return reported;
    if (reported == RESULT_SKIPPED && exit_code > 0) {
        if (job_accepts_exit(job, exit_code, signal))
            return RESULT_OK;
        return guard_was_false(job, exit_code) ? RESULT_SKIPPED : RESULT_FAILED;
    }
    if (reported == RESULT_OK && !job_accepts_exit(job, exit_code, signal))
        return RESULT_FAILED;
    return reported;
}

enum probe_verdict judge_probe(enum result reported, int exit_code)
{
    if (reported == RESULT_SKIPPED)
        return PROBE_TAKEN;
    if (reported == RESULT_WAITING)
        return PROBE_LEFT;
    if (reported == RESULT_TIMEOUT || reported == RESULT_ERROR ||
        exit_code == EXIT_NOT_EXECUTABLE || exit_code == EXIT_NOT_FOUND)
        return PROBE_BROKEN;
    return reported == RESULT_OK && exit_code == 0 ? PROBE_MET : PROBE_UNMET;
}

/* A run that timed out or died of a signal has no exit code of its own. */
static bool is_retried_code(const struct job *job, enum result result, int exit_code)
{
    VALUES_EACH (code, job->retry.codes) {
        if (result == RESULT_FAILED && field_number(FIELD_RETRY_CODES, code) == exit_code)
            return true;
    }
    return job->retry.codes.count == 0;
}

bool judge_allows_retry(const struct job *job, enum result result, int exit_code, int attempt)
{
    return result_is_retried(result) && attempt < job->retry.attempts &&
           is_retried_code(job, result, exit_code);
}
