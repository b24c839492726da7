#include "daemon/common/helper.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mem.h"
#include "sys/file.h"
#include "sys/places.h"

struct live_helper {
    pid_t pid;
    const char *name;
};

void helpers_destroy(struct helpers *helpers)
{
    free(helpers->live);
}

/* Gives 0 or an errno. */
static int spawn(struct helpers *helpers, const struct helper_command *command, char *const argv[],
                 int socket, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    struct rlimit raised;
    sigset_t none, all;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    for (int fd = command->with_stdout ? STDERR_FILENO : STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0);

    getrlimit(RLIMIT_NOFILE, &raised);
    setrlimit(RLIMIT_NOFILE, &helpers->nofile);
    int failure = posix_spawn(pid, argv[0], &actions, &attributes, argv, environ);
    setrlimit(RLIMIT_NOFILE, &raised);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

int helpers_start(struct helpers *helpers, const struct helper_command *command, pid_t *pid,
                  struct error *err)
{
    char *program = places_program(command->name), **argv = NULL;
    int ends[2] = {-1, -1};
    size_t count = 0;
    pid_t child = 0;

    *ARRAY_PUSH(argv, count) = program;
    for (char *const *argument = command->arguments; argument && *argument; argument++)
        *ARRAY_PUSH(argv, count) = *argument;
    *ARRAY_PUSH(argv, count) = NULL;
    if (socketpair(AF_UNIX, command->socket_type | SOCK_CLOEXEC, 0, ends) < 0 ||
        (errno = spawn(helpers, command, argv, ends[1], &child)) != 0) {
        error_format(err, errno, "cannot start %s", program);
        file_close(&ends[0]);
    } else {
        *ARRAY_PUSH(helpers->live, helpers->count) = (struct live_helper){child, command->name};
    }
    if (pid)
        *pid = child;
    file_close(&ends[1]);
    free(program);
    free(argv);
    return ends[0];
}

static struct live_helper *find(const struct helpers *helpers, pid_t pid)
{
    for (size_t i = 0; i < helpers->count; i++) {
        if (helpers->live[i].pid == pid)
            return &helpers->live[i];
    }
    return NULL;
}

void helpers_kill(const struct helpers *helpers, pid_t pid)
{
    if (find(helpers, pid))
        kill(pid, SIGKILL);
}

/* As process 1 the daemon also gets orphans. No job's status is among them, since each job's
 * supervisor is its parent. */
void helpers_reap(struct helpers *helpers)
{
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        struct live_helper *helper = find(helpers, pid);
        if (helper && WIFSTOPPED(status)) {
            log_warning("%s was stopped by a signal, and is replaced", helper->name);
            kill(pid, SIGKILL);
        } else if (helper) {
            *helper = helpers->live[--helpers->count];
        }
    }
}
