#include "engine/judge.h"

enum result judge_exit(const struct job *job, enum result reported, int exit_code, int signal)
{
    if (reported == RESULT_OK && !job_accepts_exit(job, exit_code, signal))
        return RESULT_FAILED;
    return reported;
}

bool judge_allows_retry(const struct job *job, enum result result, int attempt)
{
    return result_is_retried(result) && attempt < job->retry.attempts;
}
