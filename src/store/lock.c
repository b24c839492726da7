#include "store/lock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/file.h"

#define DAEMON_BYTE 0
#define PROCESS_BYTE 1

static bool set_process_lock(int fd, short type)
{
    struct flock lock = {.l_type = type, .l_start = PROCESS_BYTE, .l_len = 1};

    while (fcntl(fd, F_SETLKW, &lock) < 0) {
        if (errno != EINTR)
            return false;
    }
    return true;
}

static bool check_daemon(int fd, const char *path, pid_t daemon, struct error *err)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = DAEMON_BYTE, .l_len = 1};

    if (fcntl(fd, F_GETLK, &lock) < 0)
        return error_errno(err, "cannot test the lock on %s", path);
    return lock.l_type == F_UNLCK || lock.l_pid == daemon ||
           error_set(err, "another aecrond (pid %d) has locked %s; stop one of the two",
                     (int)lock.l_pid, path);
}

static bool is_at_path(int fd, const char *path)
{
    struct stat held, named;

    return fd >= 0 && fstat(fd, &held) == 0 && lstat(path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

bool store_lock_hold(const char *path, int *fd, pid_t daemon, struct error *err)
{
    if (is_at_path(*fd, path))
        return true;
    file_close(fd);
    *fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (*fd < 0)
        return error_errno(err, "cannot open %s", path);
    /* The first check avoids waiting for the whole life of another daemon's aecron-store. */
    if (check_daemon(*fd, path, daemon, err) &&
        (set_process_lock(*fd, F_WRLCK) || error_errno(err, "cannot lock %s", path)) &&
        check_daemon(*fd, path, daemon, err))
        return true;
    file_close(fd);
    return false;
}

void store_lock_wait(const char *path)
{
    /* This descriptor stays open: closing any descriptor of the file would drop the daemon's lock.
     */
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);

    if (fd >= 0 && set_process_lock(fd, F_WRLCK))
        set_process_lock(fd, F_UNLCK);
}
