/* aecron-run: the template, which forks a supervisor for each run. See template.h. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run/supervisor.h"
#include "run/template.h"
#include "sys/file.h"
#include "sys/process.h"
#include "sys/unix.h"

/* Reap the supervisors that have exited, and continue any that was stopped, since it could not
 * enforce a timeout. A child keeps its pid until it is reaped here. */
static void tend_supervisors(int number)
{
    int saved = errno, status;
    pid_t pid;

    (void)number;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
        if (WIFSTOPPED(status))
            kill(pid, SIGCONT);
    }
    errno = saved;
}

static void settle_signals(void)
{
    struct sigaction on_child = {.sa_handler = tend_supervisors, .sa_flags = SA_RESTART};
    sigset_t blocked;

    process_reset_signals();
    sigfillset(&blocked);
    sigdelset(&blocked, SIGTERM);
    sigdelset(&blocked, SIGCHLD);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    sigaction(SIGCHLD, &on_child, NULL);
}

/* A terminal can stall like a pipe. The daemon leaves its own descriptor blocking, since a shell
 * may share that. */
static void reopen_terminal(void)
{
    int fd = open("/proc/self/fd/1", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd >= 0)
        dup2(fd, STDOUT_FILENO);
    file_close(&fd);
}

/* Supervisors outlive the daemon, and must not keep its terminal, pipes or directory in use. */
static bool detach(bool container)
{
    setsid();
    process_close_from(STDERR_FILENO + 1);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (!container || fcntl(fd, F_GETFD) < 0)
            process_silence(fd);
    }
    if (isatty(STDOUT_FILENO))
        reopen_terminal();
    return fcntl(STDIN_FILENO, F_SETFL, 0) == 0 && chdir("/") == 0;
}

int main(int argc, char **argv)
{
    bool container = argc == 2 && strcmp(argv[1], "--container") == 0;
    int request_fd, control_fd;

    if (argc > 1 + container || unix_socket_type(STDIN_FILENO) != SOCK_SEQPACKET) {
        fputs("aecron-run: only aecrond starts this; to run a job now, use: aectl run JOB\n",
              stderr);
        return 2;
    }
    struct title title = title_reserve(argv);
    settle_signals();
    if (!detach(container))
        return EXIT_FAILURE;
    /* If the fork fails, the daemon sees the control socket close, and tries again. */
    while (template_receive(STDIN_FILENO, &request_fd, &control_fd)) {
        if (request_fd >= 0 && fork() == 0) {
            supervisor_main(request_fd, control_fd, container, title);
            _exit(EXIT_SUCCESS);
        }
        file_close(&request_fd);
        file_close(&control_fd);
    }
    return EXIT_SUCCESS;
}
