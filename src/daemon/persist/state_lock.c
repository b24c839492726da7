#include "daemon/persist/state_lock.h"

#include <fcntl.h>

#include "base/mem.h"
#include "store/writer.h"
#include "sys/file.h"

void state_lock_init(struct state_lock *lock, const char *state_dir)
{
    *lock = (struct state_lock){
        .state_dir = state_dir, .path = mem_printf("%s/" WRITER_LOCK_FILE, state_dir), .fd = -1};
}

void state_lock_destroy(struct state_lock *lock)
{
    file_close(&lock->fd);
    free(lock->path);
}

/* A POSIX lock, since no child inherits one. */
static bool lock_first_byte(const struct state_lock *lock, int fd, struct error *err)
{
    struct flock range = {.l_type = F_WRLCK, .l_len = 1};

    if (fcntl(fd, F_SETLK, &range) == 0)
        return true;
    if ((errno != EAGAIN && errno != EACCES) || fcntl(fd, F_GETLK, &range) < 0)
        return error_errno(err, "cannot lock %s", lock->state_dir);
    error_format(err, 0, "another aecrond (pid %d) is already running on %s", (int)range.l_pid,
                 lock->state_dir);
    errno = EAGAIN;
    return false;
}

bool state_lock_take(struct state_lock *lock, struct error *err)
{
    /* Closing a second descriptor of the same file would give up the lock. */
    if (state_lock_holds(lock))
        return true;
    int fd = open(lock->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return error_errno(err, "cannot open %s", lock->path);
    if (!lock_first_byte(lock, fd, err)) {
        file_close(&fd);
        return false;
    }
    file_close(&lock->fd);
    lock->fd = fd;
    lock->identity = identity_of_fd(fd);
    lock->is_lost = false;
    return true;
}

bool state_lock_holds(struct state_lock *lock)
{
    lock->is_lost = !identity_is_at(lock->identity, lock->path);
    return !lock->is_lost;
}
