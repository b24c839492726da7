/* file.h - read whole files up to a limit, and replace them atomically. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/* Append what remains of `fd`, or fail with errno EFBIG if that is more than `limit` bytes.
 * `name` is for the message. */
bool file_read_fd(int fd, const char *name, size_t limit, struct buf *out, struct error *err);

/* Like file_read_fd(), but for a path. After a failure errno says why. */
bool file_read(const char *path, size_t limit, struct buf *out, struct error *err);

/* The first line of a small file, as in /proc and /sys; false if it cannot be read. */
bool file_read_line(const char *path, char *line, size_t size);

/* Write all the data, or fail with errno set. */
bool file_write_fd(int fd, const void *data, size_t size);

struct file_owner {
    mode_t mode;
    uid_t uid; /* -1 for the caller's */
    gid_t gid; /* -1 for the caller's */
};

/* Replace `path` in one step that survives a power cut. A link at `path` is not followed. */
bool file_replace(const char *path, const void *data, size_t size, struct file_owner owner,
                  struct error *err);

/* Make a directory with exactly `mode` unless it exists, and its missing parents with 0755. */
bool file_make_directory(const char *path, mode_t mode, struct error *err);

/* Make a change to the entries of the directory that holds `path` durable. */
bool file_sync_parent(const char *path, struct error *err);

/* The directory that holds `path`; the caller frees it. */
char *file_parent(const char *path);

/* The absolute form of `path`, without "." or extra slashes. Links are not resolved. The caller
 * frees the result. */
char *file_absolute(const char *path);

/* Close `*fd` unless it is -1, and make it -1. Keeps errno. */
void file_close(int *fd);
