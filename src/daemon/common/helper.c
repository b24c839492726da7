#include "daemon/common/helper.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sys/file.h"
#include "sys/places.h"

static int spawn(const struct daemon *daemon, char *const argv[], bool with_stdout, int socket)
{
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
    for (int fd = with_stdout ? STDERR_FILENO : STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0);

    getrlimit(RLIMIT_NOFILE, &raised);
    setrlimit(RLIMIT_NOFILE, &daemon->original_nofile);
    int failure = posix_spawn(&pid, argv[0], &actions, &attributes, argv, environ);
    setrlimit(RLIMIT_NOFILE, &raised);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

int helper_start(const struct daemon *daemon, const char *name, const char *argument,
                 bool with_stdout, struct error *err)
{
    char *argv[] = {places_program(name), (char *)argument, NULL};
    int ends[2] = {-1, -1};

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
        (errno = spawn(daemon, argv, with_stdout, ends[1])) != 0) {
        error_format(err, errno, "cannot start %s", argv[0]);
        file_close(&ends[0]);
    }
    file_close(&ends[1]);
    free(argv[0]);
    return ends[0];
}
