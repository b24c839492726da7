#include "sys/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The flag of close_range(2), which musl does not define. */
#define RANGE_CLOEXEC 4U

void process_unblock_signals(void)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void process_reset_signals(void)
{
    /* glibc's posix_spawn() leaves two signals ignored, and its sigaction() refuses to reset
     * them, so we call the kernel directly. On every architecture, a zeroed structure means the
     * default action. */
    static const unsigned long default_action[8];

    for (int number = 1; number < _NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, _NSIG / 8);
    process_unblock_signals();
}

void process_discard_signals(int kept)
{
    sigset_t unwanted;

    sigfillset(&unwanted);
    if (kept)
        sigdelset(&unwanted, kept);
    while (sigtimedwait(&unwanted, NULL, &(struct timespec){0}) > 0)
        continue;
}

/* close_range(2) came with Linux 5.9, and its flag with 5.11. Before that, /proc lists what is
 * open. */
static bool close_range_from(int first, unsigned flags)
{
    if (syscall(SYS_close_range, first, ~0U, flags) == 0)
        return true;
    DIR *open_now = opendir("/proc/self/fd");
    if (!open_now)
        return false;
    for (const struct dirent *entry; (entry = readdir(open_now));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd < first || fd == dirfd(open_now))
            continue;
        if (flags & RANGE_CLOEXEC)
            fcntl(fd, F_SETFD, FD_CLOEXEC);
        else
            close(fd);
    }
    closedir(open_now);
    return true;
}

void process_close_from(int first)
{
    /* This frees a descriptor with which to list the others. */
    close(first);
    close_range_from(first, 0);
}

bool process_close_on_exec_from(int first)
{
    return close_range_from(first, RANGE_CLOEXEC);
}

void process_silence(int fd)
{
    close(fd);
    open("/dev/null", O_RDWR | O_NOCTTY);
}
