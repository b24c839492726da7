#include "cluster/limiter.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/hash.h"

#define MAX_CLAIMS 32

static bool lock_byte(int fd, int command, off_t byte)
{
    return fcntl(fd, command, &(struct flock){.l_type = F_WRLCK, .l_start = byte, .l_len = 1}) == 0;
}

static void end_wait(int number)
{
    (void)number;
}

bool limiter_await_byte(int fd, off_t byte, unsigned patience_s)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_wait}, NULL);
    alarm(patience_s);
    bool is_locked = lock_byte(fd, F_SETLKW, byte);
    alarm(0);
    return is_locked;
}

bool limiter_enter(int fd, unsigned patience_s)
{
    if (fd < 0)
        return true;
    for (off_t byte = 0; byte < MAX_CLAIMS; byte++) {
        if (lock_byte(fd, F_SETLK, byte))
            return true;
    }
    return patience_s > 0 &&
           limiter_await_byte(fd, (off_t)(hash_number(0, (uint64_t)getpid()) % MAX_CLAIMS),
                              patience_s);
}

void limiter_leave(int fd)
{
    fcntl(fd, F_SETLK, &(struct flock){.l_type = F_UNLCK});
}
