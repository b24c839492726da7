#include "cluster/lanes.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/hash.h"

#define LANES 32

static bool lock_lane(int fd, int command, off_t lane)
{
    return fcntl(fd, command, &(struct flock){.l_type = F_WRLCK, .l_start = lane, .l_len = 1}) == 0;
}

static void end_wait(int number)
{
    (void)number;
}

bool lanes_enter(int fd, unsigned patience_s)
{
    if (fd < 0)
        return true;
    for (off_t lane = 0; lane < LANES; lane++) {
        if (lock_lane(fd, F_SETLK, lane))
            return true;
    }
    if (patience_s == 0)
        return false;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_wait}, NULL);
    alarm(patience_s);
    bool entered = lock_lane(fd, F_SETLKW, (off_t)(hash_number(0, (uint64_t)getpid()) % LANES));
    alarm(0);
    return entered;
}

void lanes_leave(int fd)
{
    fcntl(fd, F_SETLK, &(struct flock){.l_type = F_UNLCK});
}
