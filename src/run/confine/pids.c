/* Process 1 of a pid namespace ignores any signal for which it has no handler, and its exit kills
 * all the others. So that part goes to a process of ours, and the job is process 2. Both are the
 * supervisor's children, and so the job's exit status reaches the supervisor in the usual way.
 *
 * Process 1 exits when a pipe from the supervisor closes: at the end of the run, or when the
 * supervisor dies. It keeps its capabilities, so the job can neither trace it nor follow its links
 * in /proc, which lead to the host's own view of the files. */
#include "run/confine/pids.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/instant.h"
#include "base/mem.h"
#include "run/confine/control_file.h"
#include "sys/file.h"
#include "sys/process.h"

#define LOOK_AGAIN_MS 10

/* A supervisor that stops a run sends SIGTERM to all its descendants, and waits until none is left.
 * From then on this process stays only for as long as another does, so as not to cut short their
 * kill_grace, nor to use it up. */
static _Noreturn void be_init(int lifeline)
{
    sigset_t term;

    dup2(lifeline, STDIN_FILENO);
    process_close_from(STDOUT_FILENO);
    signal(SIGCHLD, SIG_IGN);
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);

    struct pollfd fds[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                           {.fd = signalfd(-1, &term, 0), .events = POLLIN}};
    poll(fds, ARRAY_SIZE(fds), -1);
    while (kill(-1, 0) == 0 && poll(fds, 1, LOOK_AGAIN_MS) == 0)
        continue;
    _exit(EXIT_SUCCESS);
}

/* Only the caller's own ids exist in the new namespace. */
static bool enter_user_namespace(void)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();

    return unshare(CLONE_NEWUSER) == 0 &&
           control_file_write(AT_FDCWD, "/proc/self/setgroups", "deny") &&
           control_file_write(AT_FDCWD, "/proc/self/gid_map", "%u %u 1", gid, gid) &&
           control_file_write(AT_FDCWD, "/proc/self/uid_map", "%u %u 1", uid, uid);
}

static bool make_namespace(struct error *err)
{
    if (unshare(CLONE_NEWPID) == 0)
        return true;
    if (errno == EPERM && !enter_user_namespace())
        return error_errno(err, "aecrond lacks CAP_SYS_ADMIN, and cannot make a user namespace");
    return unshare(CLONE_NEWPID) == 0 || error_errno(err, "cannot make a pid namespace");
}

bool pids_open(struct pid_namespace *pids, struct error *err)
{
    int ends[2];

    *pids = (struct pid_namespace){open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC), -1, -1};
    if (!make_namespace(err))
        return false;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    pid_t init = fork();
    if (init == 0)
        be_init(ends[0]);
    file_close(&ends[0]);
    pids->lifeline = ends[1];
    return (init > 0 && (pids->init = (int)syscall(SYS_pidfd_open, init, 0)) >= 0) ||
           error_errno(err, "cannot start its first process");
}

/* From a user namespace there is no way back, but such a supervisor has no PAM session either. */
void pids_step_back(struct pid_namespace *pids)
{
    if (pids->outer >= 0)
        setns(pids->outer, CLONE_NEWPID);
    file_close(&pids->outer);
}

void pids_let_go(struct pid_namespace *pids)
{
    file_close(&pids->outer);
    file_close(&pids->lifeline);
    file_close(&pids->init);
}

void pids_close(struct pid_namespace *pids)
{
    pids_step_back(pids);
    file_close(&pids->lifeline);
    if (pids->init >= 0)
        poll(&(struct pollfd){.fd = pids->init, .events = POLLIN}, 1, (int)SECOND_MS);
    waitpid(-1, NULL, WNOHANG);
    file_close(&pids->init);
}
