#include "run/resources.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/mem.h"
#include "job/value.h"

/* Of ioprio_set(2), for which libc has no header. */
#define IOPRIO_OF_PROCESS 1
#define IOPRIO_CLASS_BIT 13

/* A job that asks only to give way, as one of batch(1) does, may stay nicer than it asked. */
static bool set_nice(const struct job *job, struct error *err)
{
    if (job->nice == job_defaults.nice)
        return true;
    return setpriority(PRIO_PROCESS, 0, (int)job->nice) == 0 ||
           (errno == EACCES && job->nice >= 0) ||
           error_errno(err, "cannot set nice to %d (only root can lower it)", (int)job->nice);
}

static bool set_ionice(const struct job *job, struct error *err)
{
    int class, level;

    if (!job->ionice)
        return true;
    if (!value_parse_ionice(job->ionice, &class, &level, err))
        return false;
    return syscall(SYS_ioprio_set, IOPRIO_OF_PROCESS, 0, class << IOPRIO_CLASS_BIT | level) == 0 ||
           error_errno(err, "cannot set ionice to %s", job->ionice);
}

static bool set_limits(const struct job *job, bool only_raise, struct error *err)
{
    const struct {
        enum field_id id;
        int resource;
        int64_t value, spare;
    } limits[] = {
        /* Not RLIMIT_AS: Go and Java reserve far more address space than they use. */
        {FIELD_LIMITS_MEMORY, RLIMIT_DATA, job->limits.memory, 0},
        /* With a second to spare the job gets SIGXCPU, which names the cause, before SIGKILL. */
        {FIELD_LIMITS_CPU_TIME, RLIMIT_CPU, howmany(job->limits.cpu_time_ms, SECOND_MS), 1},
        {FIELD_LIMITS_NOFILE, RLIMIT_NOFILE, job->limits.nofile, 0},
    };

    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        rlim_t value = (rlim_t)limits[i].value;
        struct rlimit limit;
        if (value == 0 || getrlimit(limits[i].resource, &limit) < 0)
            continue;
        if (only_raise) {
            limit.rlim_max = MAX(limit.rlim_max, value);
        } else {
            limit.rlim_cur = value;
            limit.rlim_max = MIN(limit.rlim_max, value + (rlim_t)limits[i].spare);
        }
        if (setrlimit(limits[i].resource, &limit) < 0)
            return error_errno(err, "cannot raise %s above the hard limit",
                               fields[limits[i].id].key);
    }
    return true;
}

bool resources_claim(const struct job *job, struct error *err)
{
    return set_nice(job, err) && set_ionice(job, err) && set_limits(job, true, err);
}

bool resources_limit(const struct job *job, struct error *err)
{
    return set_limits(job, false, err);
}
