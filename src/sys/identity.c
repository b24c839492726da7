#include "sys/identity.h"

struct file_identity identity_of_path(const char *path)
{
    struct stat info;

    if (stat(path, &info) < 0)
        return (struct file_identity){0};
    return (struct file_identity){info.st_dev, info.st_ino};
}

struct file_identity identity_of_fd(int fd)
{
    struct stat info;

    if (fstat(fd, &info) < 0)
        return (struct file_identity){0};
    return (struct file_identity){info.st_dev, info.st_ino};
}

bool identity_is_at(struct file_identity identity, const char *path)
{
    struct file_identity found = identity_of_path(path);

    return found.inode && found.inode == identity.inode && found.device == identity.device;
}
