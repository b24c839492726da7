#include "ctl/client/endpoint.h"

#include <spawn.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/mem.h"
#include "sys/file.h"
#include "sys/places.h"
#include "sys/unix.h"

#define CONNECT_TIMEOUT_S 10

struct socket_candidate {
    char *path;
    bool check_peer; /* someone else might have been able to listen there */
};

static const char *given(const char *option, const char *variable)
{
    const char *value = option ? option : getenv(variable);

    return option || (value && *value) ? value : NULL;
}

const char *endpoint_named_socket(const struct endpoint *endpoint)
{
    return given(endpoint->socket, "AECRON_SOCKET");
}

static bool connect_fd(int fd, const struct socket_candidate *place, struct error *err)
{
    struct sockaddr_un address;
    struct timeval patience = {.tv_sec = CONNECT_TIMEOUT_S};

    if (!unix_address(&address, place->path, err))
        return false;
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return error_errno(err, "cannot connect to %s", place->path);
    if (!place->check_peer)
        return true;
    uid_t uid = unix_peer(fd).uid;
    errno = EPERM;
    if (uid != 0 && uid != geteuid())
        return error_set(
            err, "%s is served by uid %u, not by you or root; to use it, name it with --socket",
            place->path, (unsigned)uid);
    return true;
}

/* A container's daemon listens in its state directory if it can write nowhere else. */
static char *socket_in_state(const struct endpoint *endpoint)
{
    const char *named = given(endpoint->state_dir, "AECRON_STATE_DIR");
    char *state = named ? mem_strdup(named) : places_state_directory(true);
    char *path = mem_printf("%s/control.sock", state);

    free(state);
    return path;
}

static size_t list_places(const struct endpoint *endpoint, struct socket_candidate *places)
{
    const char *named = endpoint_named_socket(endpoint);
    size_t count = 0;

    if (named) {
        places[count++] = (struct socket_candidate){mem_strdup(named), false};
        return count;
    }
    if (!endpoint->user)
        places[count++] = (struct socket_candidate){places_socket(true), false};
    places[count++] = (struct socket_candidate){places_socket(false), true};
    places[count++] = (struct socket_candidate){places_socket_without_session(), true};
    places[count++] = (struct socket_candidate){places_container_socket(), true};
    if (!endpoint->user)
        places[count++] = (struct socket_candidate){socket_in_state(endpoint), true};
    return count;
}

static void explain_absence(const struct endpoint *endpoint, const struct socket_candidate *places,
                            size_t count, struct error *err)
{
    const char *path = places[0].path;

    if (count == 1)
        error_format(err, 0, "no daemon is listening at %s; start one with: aecrond --socket %s",
                     path, path);
    else if (endpoint->user)
        error_format(err, 0,
                     "no daemon is listening at %s; start one with \"systemctl --user start "
                     "aecron\" or \"aecrond --daemon\"",
                     path);
    else
        error_format(err, 0,
                     "no daemon is listening at %s or %s; start one with \"systemctl start "
                     "aecron\" or \"aecrond --daemon\"",
                     path, places[1].path);
}

int endpoint_connect(const struct endpoint *endpoint, char **path, bool *down, struct error *err)
{
    struct socket_candidate places[5];
    size_t count = list_places(endpoint, places);
    int fd = -1;

    *down = true;
    for (size_t i = 0; i < count && fd < 0; i++) {
        struct error cause;
        fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd < 0 ? error_errno(&cause, "cannot make a socket")
                   : connect_fd(fd, &places[i], &cause)) {
            *path = mem_strdup(places[i].path);
            continue;
        }
        file_close(&fd);
        /* After su, the environment may name another user's directories, which we cannot enter. */
        bool absent = errno == ENOENT || errno == ECONNREFUSED || errno == ENOTDIR ||
                      (places[i].check_peer && (errno == EACCES || errno == ENAMETOOLONG));
        if (*down && !absent)
            *err = cause;
        *down &= absent;
    }
    *down &= fd < 0;
    if (*down)
        explain_absence(endpoint, places, count, err);
    for (size_t i = 0; i < count; i++)
        free(places[i].path);
    return fd;
}

/* Give `directory` back if it holds a database; otherwise free it and give NULL. */
static char *with_database(char *directory)
{
    char *database = mem_printf("%s/" PLACES_DATABASE, directory);
    bool present = access(database, F_OK) == 0;

    free(database);
    if (present)
        return directory;
    free(directory);
    return NULL;
}

char *endpoint_state(const struct endpoint *endpoint)
{
    const char *named = given(endpoint->state_dir, "AECRON_STATE_DIR");
    const char *socket_path = endpoint_named_socket(endpoint);

    if (named)
        return with_database(mem_strdup(named));
    if (!socket_path)
        return with_database(places_state_directory(geteuid() == 0 && !endpoint->user));
    char *parent = file_parent(socket_path);
    char *state = with_database(mem_strdup(parent));
    if (!state)
        state = with_database(mem_printf("%s/state", parent));
    free(parent);
    return state;
}

int endpoint_inspect(const char *state, pid_t *child, struct error *err)
{
    posix_spawn_file_actions_t actions;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        error_format(err, errno, "cannot make a socket");
        return -1;
    }
    char *program = places_program("aecrond");
    char *argv[] = {program, "--inspect", "--state-dir", (char *)state, NULL};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    int failure = posix_spawn(child, program, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    file_close(&ends[1]);
    if (failure) {
        error_format(err, failure, "cannot run %s to read the state", program);
        file_close(&ends[0]);
    }
    free(program);
    return ends[0];
}

bool endpoint_is_callers(const struct endpoint *endpoint)
{
    struct error ignored;
    char *path = NULL;
    bool down;

    int fd = geteuid() == 0 ? -1 : endpoint_connect(endpoint, &path, &down, &ignored);
    bool is_callers = fd >= 0 && unix_peer(fd).uid == geteuid();
    file_close(&fd);
    free(path);
    return is_callers;
}
