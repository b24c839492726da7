#include "job/judge.h"

#include "job/guard.h"

#define TEST_IS_FALSE 1
#define NOT_FOUND 127

/* Any other code means that the test itself is broken. */
static bool guard_was_false(const struct job *job, int exit_code)
{
    struct command_guard guard;

    return exit_code == TEST_IS_FALSE ||
           (exit_code == NOT_FOUND && guard_find(job, &guard) && guard.false_is_127);
}

#define EXIT_NOT_EXECUTABLE 126
#define EXIT_NOT_FOUND 127

enum result judge_exit(const struct job *job, enum result reported, int exit_code, int signal)
{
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
    if (reported == RESULT_TIMEOUT || reported == RESULT_ERROR ||
        exit_code == EXIT_NOT_EXECUTABLE || exit_code == EXIT_NOT_FOUND)
        return PROBE_BROKEN;
    return reported == RESULT_OK && exit_code == 0 ? PROBE_MET : PROBE_UNMET;
}

bool judge_allows_retry(const struct job *job, enum result result, int attempt)
{
    return result_is_retried(result) && attempt < job->retry.attempts;
}
