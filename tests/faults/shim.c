/* A library for LD_PRELOAD that fails or delays chosen system calls, or kills their caller first.
 *
 * The plan is in the file that AECRON_FAULT_PLAN names. All of a daemon's processes map it, so a
 * test can change it while they run. system/injector.py has the same layout and numbers. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum role {
    ROLE_NONE = 0,
    ROLE_DAEMON = 1,
    ROLE_TEMPLATE = 2,
    ROLE_SUPERVISOR = 4,
    ROLE_CHILD = 8,
    ROLE_STORE = 16,
    ROLE_FILES = 32,
};

enum kind {
    KIND_WRITE = 1,
    KIND_SYNC = 2,
    KIND_FORK = 4,
    KIND_PIPE = 8,
    KIND_OPEN = 16,
    KIND_OTHER = 32, /* a step between the others */
    KIND_PWRITE = 64,
};

struct plan {
    _Atomic int32_t roles; /* 0 while the plan is disarmed */
    int32_t kinds;
    int32_t first, last; /* the calls that are hit, from 1 */
    int32_t error;       /* or 0 to kill */
    int32_t delay_ms;    /* unless negative, the call is delayed and does not fail */
    _Atomic int32_t calls;
};

static struct {
    struct plan *plan;
    enum role role;
    pid_t cloned_by; /* the supervisor whose child shares this memory; or 0 */
} self;

__attribute__((constructor)) static void map_plan(void)
{
    const char *path = getenv("AECRON_FAULT_PLAN");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;

    self.plan = mmap(NULL, sizeof(*self.plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (self.plan == MAP_FAILED)
        abort();
    close(fd);
    if (strcmp(program_invocation_short_name, "aecrond") == 0)
        self.role = ROLE_DAEMON;
    else if (strcmp(program_invocation_short_name, "aecron-run") == 0)
        self.role = ROLE_TEMPLATE;
    else if (strcmp(program_invocation_short_name, "aecron-store") == 0)
        self.role = ROLE_STORE;
    else if (strcmp(program_invocation_short_name, "aecron-files") == 0)
        self.role = ROLE_FILES;
}

static enum role role_after_fork(enum role parent)
{
    switch (parent) {
    case ROLE_TEMPLATE:
        return ROLE_SUPERVISOR;
    case ROLE_SUPERVISOR:
        return ROLE_CHILD;
    default:
        return parent;
    }
}

/* The sleep is cut into steps so that disarming the plan ends it. */
static void delay(const struct plan *plan)
{
    const int32_t step_ms = 10;

    for (int32_t left_ms = plan->delay_ms; left_ms > 0 && plan->roles; left_ms -= step_ms) {
        struct timespec step = {.tv_nsec = (left_ms < step_ms ? left_ms : step_ms) * 1000000L};
        while (nanosleep(&step, &step) != 0)
            continue;
    }
}

/* Apply the plan to one call. True if the call must fail, with errno set. */
static bool is_hit(enum kind kind)
{
    struct plan *plan = self.plan;
    enum role role = self.cloned_by && getpid() != self.cloned_by ? ROLE_CHILD : self.role;

    if (role == ROLE_NONE || !(plan->roles & role) || !(plan->kinds & kind))
        return false;
    int32_t call = ++plan->calls;
    if (call < plan->first || call > plan->last)
        return false;
    if (plan->delay_ms >= 0) {
        delay(plan);
        return false;
    }
    if (!plan->error)
        raise(SIGKILL);
    errno = plan->error;
    return true;
}

/* musl makes these other names for the plain calls. */
#undef open64
#undef openat64
#undef pwrite64

/* The label gives the wrapper its name without a clash with the C library's declaration. */
#define WRAP_AS(kind, failure, type, name, parameters, arguments)                                  \
    type wrap_##name parameters __asm__(#name);                                                    \
    type wrap_##name parameters                                                                    \
    {                                                                                              \
        type(*real) parameters = dlsym(RTLD_NEXT, #name);                                          \
        return is_hit(kind) ? (failure) : real arguments;                                          \
    }

#define WRAP(kind, ...) WRAP_AS(kind, -1, __VA_ARGS__)

WRAP(KIND_WRITE, ssize_t, write, (int fd, void *data, size_t size), (fd, data, size))
WRAP(KIND_PWRITE, ssize_t, pwrite, (int fd, void *data, size_t size, off_t at),
     (fd, data, size, at))
WRAP(KIND_PWRITE, ssize_t, pwrite64, (int fd, void *data, size_t size, int64_t at),
     (fd, data, size, at))
WRAP(KIND_WRITE, ssize_t, sendmsg, (int fd, void *message, int flags), (fd, message, flags))
WRAP(KIND_SYNC, int, fsync, (int fd), (fd))
WRAP(KIND_SYNC, int, fdatasync, (int fd), (fd))
WRAP_AS(KIND_FORK, errno, int, posix_spawn,
        (pid_t * pid, char *path, void *actions, void *attributes, char **argv, char **envp),
        (pid, path, actions, attributes, argv, envp))
WRAP(KIND_PIPE, int, pipe2, (int *ends, int flags), (ends, flags))
WRAP(KIND_PIPE, int, socketpair, (int domain, int type, int protocol, int *ends),
     (domain, type, protocol, ends))
WRAP(KIND_OPEN, int, open, (char *path, int flags, mode_t mode), (path, flags, mode))
WRAP(KIND_OPEN, int, open64, (char *path, int flags, mode_t mode), (path, flags, mode))
WRAP(KIND_OPEN, int, openat, (int at, char *path, int flags, mode_t mode), (at, path, flags, mode))
WRAP(KIND_OPEN, int, openat64, (int at, char *path, int flags, mode_t mode),
     (at, path, flags, mode))
WRAP(KIND_OPEN, int, memfd_create, (char *name, unsigned flags), (name, flags))
WRAP(KIND_OPEN, int, signalfd, (int fd, void *set, int flags), (fd, set, flags))
WRAP(KIND_OPEN, int, timerfd_create, (int clock, int flags), (clock, flags))
WRAP(KIND_OPEN, int, accept4, (int fd, void *address, void *size, int flags),
     (fd, address, size, flags))
WRAP(KIND_OTHER, ssize_t, send, (int fd, void *data, size_t size, int flags),
     (fd, data, size, flags))
WRAP(KIND_OTHER, ssize_t, recvmsg, (int fd, void *message, int flags), (fd, message, flags))
WRAP(KIND_OTHER, int, poll, (void *fds, unsigned long count, int ms), (fds, count, ms))
WRAP(KIND_OTHER, int, close, (int fd), (fd))
WRAP(KIND_OTHER, int, unlinkat, (int at, char *path, int flags), (at, path, flags))
WRAP(KIND_OTHER, int, rename, (char *from, char *to), (from, to))
WRAP(KIND_OTHER, int, execvp, (char *program, char **argv), (program, argv))

int wrap_clone(int (*body)(void *), void *stack, int flags, void *argument) __asm__("clone");
int wrap_clone(int (*body)(void *), void *stack, int flags, void *argument)
{
    int (*real)(int (*)(void *), void *, int, void *, ...) = dlsym(RTLD_NEXT, "clone");

    self.cloned_by = getpid();
    return is_hit(KIND_FORK) ? -1 : real(body, stack, flags, argument);
}

pid_t wrap_fork(void) __asm__("fork");
pid_t wrap_fork(void)
{
    pid_t (*real)(void) = dlsym(RTLD_NEXT, "fork");
    pid_t pid = is_hit(KIND_FORK) ? -1 : real();

    if (pid == 0) {
        self.role = role_after_fork(self.role);
        self.cloned_by = 0;
    }
    return pid;
}
