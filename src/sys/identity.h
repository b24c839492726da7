/* identity.h - tell whether a path leads to a certain file. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Zeroed, it is no file. */
struct file_identity {
    dev_t device;
    ino_t inode;
};

/* Each gives no file after a failure. */
struct file_identity identity_of_path(const char *path);
struct file_identity identity_of_fd(int fd);

bool identity_is_at(struct file_identity identity, const char *path);
