/* mount.h - mounts as descriptors, with the calls of Linux 5.12.
 * A mount is made detached, and attached later. Failure is -1 or false, with errno set. */
#pragma once

#include <linux/mount.h>
#include <stdbool.h>
#include <stdint.h>

/* A new file system of a type such as "tmpfs". `option` and `value` may be NULL. `size` is the most
 * bytes for a tmpfs to hold, or else 0. */
int mount_new(const char *type, const char *option, const char *value, int64_t size,
              unsigned attributes);

/* A copy of what is at `path`, with the mounts below it, and with `attributes` added. */
int mount_copy(const char *path, unsigned attributes);

/* Put `mount`, which may be -1 after a failure, on top of `path`. */
bool mount_attach(int mount, const char *path);

/* Add attributes to one mount, or to all in the namespace. The latter also cuts their ties to the
 * mounts of other namespaces, so that nothing that is mounted later passes either way. */
bool mount_restrict(int mount, unsigned attributes);
bool mount_restrict_all(unsigned attributes);
