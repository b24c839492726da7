#include "daemon/forker.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "run/template.h"
#include "sys/file.h"
#include "sys/places.h"

static void disconnect(struct forker *forker)
{
    if (forker->socket >= 0)
        aeDeleteFileEvent(forker->daemon->loop, forker->socket, AE_READABLE | AE_WRITABLE);
    file_close(&forker->socket);
    forker->full = false;
}

static void on_writable(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct forker *forker = data;

    (void)mask;
    aeDeleteFileEvent(loop, fd, AE_WRITABLE);
    forker->full = false;
}

/* Supervisors outlive us, so they get none of our descriptors but a container's stdout. */
static int spawn(const struct forker *forker, int socket)
{
    const struct daemon *daemon = forker->daemon;
    char *argv[] = {forker->program, daemon->options.container ? "--container" : NULL, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    struct rlimit raised;
    sigset_t none, all;
    pid_t pid;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    for (int fd = daemon->options.container ? STDERR_FILENO : STDOUT_FILENO; fd <= STDERR_FILENO;
         fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0);

    getrlimit(RLIMIT_NOFILE, &raised);
    setrlimit(RLIMIT_NOFILE, &daemon->original_nofile);
    int failure = posix_spawn(&pid, forker->program, &actions, &attributes, argv, environ);
    setrlimit(RLIMIT_NOFILE, &raised);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static bool connect_template(struct forker *forker, struct error *err)
{
    int ends[2];

    disconnect(forker);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot make a socket for %s", forker->program);
    errno = spawn(forker, ends[1]);
    file_close(&ends[1]);
    if (errno != 0) {
        file_close(&ends[0]);
        return error_errno(err, "cannot start %s", forker->program);
    }
    forker->socket = ends[0];
    return true;
}

bool forker_start(struct forker *forker, struct daemon *daemon, struct error *err)
{
    *forker = (struct forker){daemon, places_program("aecron-run"), -1, false};
    return connect_template(forker, err);
}

void forker_stop(struct forker *forker)
{
    if (!forker->daemon)
        return;
    disconnect(forker);
    free(forker->program);
}

bool forker_send(struct forker *forker, int run_fd, int control_fd, struct error *err)
{
    if (template_send(forker->socket, run_fd, control_fd))
        return true;
    if (errno == EPIPE || errno == ECONNRESET || errno == EBADF) {
        if (!connect_template(forker, err))
            return false;
        if (template_send(forker->socket, run_fd, control_fd))
            return true;
    }
    if (errno == EAGAIN)
        forker->full = aeCreateFileEvent(forker->daemon->loop, forker->socket, AE_WRITABLE,
                                         on_writable, forker) == AE_OK;
    return error_errno(err, "cannot reach %s", forker->program);
}
