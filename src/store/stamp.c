#include "store/stamp.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/hash.h"
#include "sys/file.h"

#define CHECKSUM_SEED 1
#define COUNTS_ATTRIBUTE "user.counts"

struct stamp_file {
    struct stamp stamp;
    uint64_t checksum;
};

static_assert(sizeof(struct stamp_file) == 72, "the released format");

/* The checksum is that of the whole stamp, so the counts fit no file with another time or boot. */
struct stamp_counts {
    int64_t commits, next_row_id;
    uint64_t checksum;
};

static uint64_t checksum_of(const struct stamp *stamp)
{
    return hash_bytes(CHECKSUM_SEED, stamp, sizeof(*stamp));
}

/* The file's stamp with the counts in place of its own. False if they do not belong together. */
static bool join_counts(const struct stamp_file *file, const struct stamp_counts *counts,
                        struct stamp *joined)
{
    *joined = file->stamp;
    joined->commits = counts->commits;
    joined->next_row_id = counts->next_row_id;
    return file->checksum == checksum_of(&file->stamp) && counts->checksum == checksum_of(joined) &&
           counts->commits > file->stamp.commits;
}

bool stamp_read(const char *path, struct stamp *stamp, bool *found, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    struct stamp_file file;
    struct stamp_counts counts;
    bool has_counts =
        fd >= 0 && fgetxattr(fd, COUNTS_ATTRIBUTE, &counts, sizeof(counts)) == sizeof(counts);
    ssize_t got = fd < 0 ? -1 : read(fd, &file, sizeof(file));

    file_close(&fd);
    *found = got == sizeof(file) && file.checksum == checksum_of(&file.stamp);
    if (!*found || !has_counts || !join_counts(&file, &counts, stamp))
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
    bool ok = fd >= 0 && file_write_fd(fd, &file, sizeof(file));
    if (ok)
        fremovexattr(fd, COUNTS_ATTRIBUTE);
    ok = ok && (!sync || fdatasync(fd) == 0);
    file_close(&fd);
    if (!ok)
        return error_errno(err, "cannot write %s", path);
    /* Even without `sync`, since a later synced write will not know that the name is new. */
    return !absent || file_sync_parent(path, err);
}

void stamp_advance(const char *path, const struct stamp *stamp)
{
    struct stamp_counts counts = {stamp->commits, stamp->next_row_id, checksum_of(stamp)};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NOATIME);
    struct stamp_file file;
    struct stamp joined;
    struct error ignored;
    bool done = fd >= 0 && read(fd, &file, sizeof(file)) == sizeof(file) &&
                join_counts(&file, &counts, &joined) &&
                fsetxattr(fd, COUNTS_ATTRIBUTE, &counts, sizeof(counts), 0) == 0;

    file_close(&fd);
    if (!done)
        stamp_write(path, stamp, false, &ignored);
}
