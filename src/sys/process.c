#include "sys/process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The flag of close_range(2), which musl does not define. */
#define RANGE_CLOEXEC 4U

void process_reset_signals(void)
{
    /* glibc's posix_spawn() leaves two signals ignored, and its sigaction() refuses to reset
     * them, so we call the kernel directly. On every architecture, a zeroed structure means the
     * default action. */
    static const unsigned long default_action[8];
    sigset_t none;

    for (int number = 1; number < _NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, _NSIG / 8);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void process_close_from(int first)
{
    syscall(SYS_close_range, first, ~0U, 0U);
}

void process_close_on_exec_from(int first)
{
    syscall(SYS_close_range, first, ~0U, RANGE_CLOEXEC);
}

void process_silence(int fd)
{
    close(fd);
    open("/dev/null", O_RDWR | O_NOCTTY);
}
