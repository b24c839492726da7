#include "daemon/server/listener.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "sys/file.h"
#include "sys/unix.h"

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* A helper that was being started when its daemon was killed holds the socket until its exec. */
static bool listener_has_died(int connection)
{
    pid_t pid = unix_peer(connection).pid;

    return pid > 0 && kill(pid, 0) < 0 && errno == ESRCH;
}

bool listener_clear_the_way(const char *path, struct error *err)
{
    struct sockaddr_un address;
    struct stat info;

    if (!unix_address(&address, path, err))
        return false;
    if (lstat(path, &info) < 0)
        return true;
    if (!S_ISSOCK(info.st_mode))
        return error_set(err, "%s exists and is not a socket; give another --socket", path);
    int probe = new_socket();
    bool stale = probe >= 0 && (connect(probe, (struct sockaddr *)&address, sizeof(address)) < 0
                                    ? errno == ECONNREFUSED
                                    : listener_has_died(probe));
    file_close(&probe);
    if (!stale)
        return error_set(err, "another daemon is already listening on %s; give another --socket",
                         path);
    return unlink(path) == 0 || error_errno(err, "cannot remove the old socket %s", path);
}

int listener_open(const char *path, bool shared, struct error *err)
{
    struct sockaddr_un address;
    char *directory = file_parent(path);
    bool ready = unix_address(&address, path, err) &&
                 file_make_directory(directory, shared ? 0755 : 0700, err);

    free(directory);
    if (!ready)
        return -1;

    /* The mode is set at birth, since a chmod could be led elsewhere. */
    int fd = new_socket();
    mode_t mask = umask(shared ? 0111 : 0177);
    bool bound = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
    umask(mask);
    if (!bound || listen(fd, SOMAXCONN) < 0) {
        error_format(err, errno, "cannot listen on %s", path);
        file_close(&fd);
    }
    return fd;
}
