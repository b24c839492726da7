#include "run/guard_pipe.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/mem.h"
#include "job/guard.h"

/* The highest descriptor that every shell can name. */
#define GUARD_FD 9

/* A shell needs descriptors from 10 up to redirect anything. */
#define REDIRECT_NOFILE_MIN 16

bool guard_pipe_open(struct guard_pipe *guard, const struct job *job, struct error *err)
{
    struct command_guard found;

    if (!guard_find(job, &found) ||
        (job->limits.nofile > 0 && job->limits.nofile < REDIRECT_NOFILE_MIN))
        return true;
    if (pipe2(guard->ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_errno(err, "cannot make a pipe for the command's guard");
    guard->command = mem_printf("%.*s|| { set -- $?; echo >&%d; exit $1; }; exec %d>&-; %s",
                                (int)found.len, job->command, GUARD_FD, GUARD_FD, found.rest);
    return true;
}

bool guard_pipe_pass_on(const struct guard_pipe *guard, struct error *err)
{
    return !guard->command ||
           (dup2(guard->ends[1], GUARD_FD) == GUARD_FD && fcntl(GUARD_FD, F_SETFD, 0) == 0) ||
           error_errno(err, "cannot pass on the pipe for the command's guard");
}

bool guard_pipe_was_written(const struct guard_pipe *guard)
{
    char byte;

    return guard->command && read(guard->ends[0], &byte, 1) == 1;
}
