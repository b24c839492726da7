/* lock.h - keep aecron-store from writing beside another daemon.
 *
 * A daemon locks byte 0 of the file `lock`, and its aecron-store locks byte 1. aecron-store takes
 * its lock and then checks that its daemon is still there. A new daemon takes its lock and then
 * waits for byte 1 to be free. Whichever comes first, the two never write at once. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* For aecron-store: hold byte 1 of the file that is at `path` now, in `*fd`, which starts as -1.
 * Fails if a process other than `daemon` holds byte 0. */
bool store_lock_hold(const char *path, int *fd, pid_t daemon, struct error *err);

/* As writer_wait_gone(). */
void store_lock_wait(const char *path);
