#include "sys/kernel.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/mem.h"
#include "sys/file.h"

/* Each of these returns a descriptor, or -1 with errno set. */

static int open_own_directory(void)
{
    return open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_own_pidfd(void)
{
    return (int)syscall(SYS_pidfd_open, getpid(), 0);
}

/* Supervisors signal a job's processes through their directories in /proc. */
static int signal_self(void)
{
    int fd = open_own_directory();

    if (syscall(SYS_pidfd_send_signal, fd, 0, NULL, 0) < 0)
        file_close(&fd);
    return fd;
}

static int create_memfd(void)
{
    return memfd_create("check", MFD_CLOEXEC);
}

static const struct {
    const char *name;
    int (*try)(void);
    const char *purpose;
} needs[] = {
    {"/proc", open_own_directory, "find a job's processes"},
    {"pidfd_open(2)", open_own_pidfd, "follow a run"},
    {"pidfd_send_signal(2)", signal_self, "stop a run"},
    {"memfd_create(2)", create_memfd, "start a run"},
};

bool kernel_check(struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
        int fd = needs[i].try();
        if (fd < 0)
            return error_errno(err,
                               "aecrond needs Linux 5.4 or later, with /proc and no seccomp "
                               "filter in the way: it cannot %s without %s",
                               needs[i].purpose, needs[i].name);
        close(fd);
    }
    return true;
}
