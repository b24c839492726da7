#include "store/stamp.h"

#include <assert.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/hash.h"
#include "sys/file.h"

#define CHECKSUM_SEED 1

struct stamp_file {
    struct stamp stamp;
    uint64_t checksum;
};

static_assert(sizeof(struct stamp_file) == 72, "the released format");

static uint64_t checksum_of(const struct stamp *stamp)
{
    return hash_bytes(CHECKSUM_SEED, stamp, sizeof(*stamp));
}

bool stamp_read(const char *path, struct stamp *stamp, bool *found, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    struct stamp_file file;
    ssize_t got = fd < 0 ? -1 : read(fd, &file, sizeof(file));

    file_close(&fd);
    *found = got == sizeof(file) && file.checksum == checksum_of(&file.stamp);
    *stamp = *found ? file.stamp : (struct stamp){0};
    return got >= 0 || errno == ENOENT || error_errno(err, "cannot read %s", path);
}

bool stamp_write(const char *path, const struct stamp *stamp, bool sync, struct error *err)
{
    struct stamp_file file = {*stamp, checksum_of(stamp)};
    int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    bool absent = fd < 0 && errno == ENOENT;

    if (absent)
        fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    bool ok = fd >= 0 && file_write_fd(fd, &file, sizeof(file)) && (!sync || fdatasync(fd) == 0);
    file_close(&fd);
    if (!ok)
        return error_errno(err, "cannot write %s", path);
    /* Even without `sync`, since a later synced write will not know that the name is new. */
    return !absent || file_sync_parent(path, err);
}
