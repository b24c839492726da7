/* A command whose supervisor was killed would have no timeout, and the job's next run would start
 * beside it. PR_SET_PDEATHSIG would end the shell but not its children, and the daemon may be down.
 *
 * So the supervisor alone holds both ends of a pipe that is never written. Each end is set up for
 * signal-driven I/O, with the job's process group as its owner and SIGKILL as its signal. When the
 * supervisor dies, the kernel closes one end first, and the other end sends the signal. The kernel
 * refers to the group itself and not to its number, so a reused pid is never signalled. */
#include "run/deadman.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/mem.h"
#include "sys/file.h"

bool deadman_open(struct deadman *deadman, struct error *err)
{
    return pipe2(deadman->ends, O_CLOEXEC) == 0 ||
           error_errno(err, "cannot make a pipe to tie the job to its supervisor");
}

bool deadman_arm(const struct deadman *deadman, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(deadman->ends); i++) {
        int end = deadman->ends[i];
        if (fcntl(end, F_SETOWN, -getpid()) < 0 || fcntl(end, F_SETSIG, SIGKILL) < 0 ||
            fcntl(end, F_SETFL, O_ASYNC) < 0)
            return error_errno(err, "cannot tie the job to its supervisor");
        close(end);
    }
    return true;
}

void deadman_disarm(struct deadman *deadman)
{
    /* Closing one end would set off the other, so both are disarmed first. */
    for (size_t i = 0; i < ARRAY_SIZE(deadman->ends); i++)
        fcntl(deadman->ends[i], F_SETFL, 0);
    for (size_t i = 0; i < ARRAY_SIZE(deadman->ends); i++)
        file_close(&deadman->ends[i]);
}
