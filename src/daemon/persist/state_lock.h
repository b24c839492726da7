/* state_lock.h - the lock that makes a daemon the only one of its state directory.
 *
 * A lock belongs to a file, not to a path. If the file is removed or replaced, a second daemon can
 * lock the new one, and both would run every slot. So the daemon asks state_lock_holds() before
 * each start and each commit, and does neither until it has the lock at that path again. */
#pragma once

#include "base/error.h"
#include "sys/identity.h"

struct state_lock {
    const char *state_dir;
    char *path;
    int fd;
    struct file_identity identity;
    bool is_lost; /* as last seen */
};

void state_lock_init(struct state_lock *lock, const char *state_dir);
void state_lock_destroy(struct state_lock *lock);

/* Lock the file that is at the path now. errno is EAGAIN if another daemon has it. */
bool state_lock_take(struct state_lock *lock, struct error *err);

bool state_lock_holds(struct state_lock *lock);
