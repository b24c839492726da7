#include "daemon/reload/stable_read.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/hash.h"
#include "daemon/reload/watcher.h"
#include "sys/file.h"

#define PIECE_BYTES (256 * KIB)

/* NFS and SMB refuse a lease whenever the server has not delegated the file. */
static bool is_remote(int fd)
{
    static const uint32_t remote[] = {0x6969, 0xff534d42, 0xfe534d42};
    struct statfs system;

    for (size_t i = 0; i < ARRAY_SIZE(remote); i++) {
        if (fstatfs(fd, &system) == 0 && (uint32_t)system.f_type == remote[i])
            return true;
    }
    return false;
}

static void finish(struct stable_read *intake, bool ok)
{
    intake->failed = !ok;
    file_close(&intake->fd);
}

static bool still_changing(struct stable_read *intake, struct daemon *daemon)
{
    watcher_check_within(daemon, INTAKE_STILL_MS);
    return error_set(&intake->err, "it is still being written; %s when that has finished",
                     daemon->settings.auto_reload ? "it is read" : "run aectl reload");
}

static bool too_large(struct stable_read *intake)
{
    return error_set(&intake->err, "it is larger than the limit of %s",
                     size_rough((int64_t)intake->limit).text);
}

/* A cut-off command still parses, so only the writer's having closed the file shows that it is
 * whole. A lease is refused while anybody has the file open for writing, and holds off new writers.
 */
static bool check_settled(struct stable_read *intake, struct daemon *daemon)
{
    if (fcntl(intake->fd, F_SETLEASE, F_RDLCK) == 0)
        return fstat(intake->fd, &intake->info) == 0 || error_errno(&intake->err, "cannot read it");
    if (errno == EAGAIN && !is_remote(intake->fd))
        return still_changing(intake, daemon);
    int64_t changed_ms =
        intake->info.st_mtim.tv_sec * SECOND_MS + intake->info.st_mtim.tv_nsec / 1000000;
    if (daemon->engine.phase == ENGINE_LOADING ||
        imaxabs(aeWallNow(daemon->loop).ms - changed_ms) >= INTAKE_STILL_MS)
        return true;
    intake->too_new = true;
    return still_changing(intake, daemon);
}

void stable_read_open(struct stable_read *intake, struct daemon *daemon, const char *path,
                      enum trust trust, size_t limit)
{
    *intake = (struct stable_read){.path = path, .limit = limit};
    intake->fd = trust_open(path, daemon->is_root ? trust : TRUST_ANY, &intake->info, &intake->err);
    intake->absent = intake->fd < 0 && errno == ENOENT;
    if (intake->fd < 0 || !check_settled(intake, daemon))
        finish(intake, false);
    else if ((size_t)intake->info.st_size > limit)
        finish(intake, too_large(intake));
    else
        buf_reserve(&intake->content, (size_t)intake->info.st_size + 1);
}

bool stable_read_step(struct stable_read *intake, struct daemon *daemon)
{
    struct buf *content = &intake->content;
    size_t size = (size_t)intake->info.st_size;
    struct stat now;

    if (intake->fd < 0)
        return false;
    ssize_t got =
        read(intake->fd, content->data + content->len, MIN(size + 1 - content->len, PIECE_BYTES));
    if (got < 0) {
        finish(intake, error_errno(&intake->err, "cannot read it"));
    } else if (got > 0 && content->len + (size_t)got <= size) {
        intake->hash = hash_bytes(intake->hash, content->data + content->len, (size_t)got);
        buf_set_len(content, content->len + (size_t)got);
    } else {
        bool same = got == 0 && content->len == size && fstat(intake->fd, &now) == 0 &&
                    now.st_mtim.tv_sec == intake->info.st_mtim.tv_sec &&
                    now.st_mtim.tv_nsec == intake->info.st_mtim.tv_nsec;
        finish(intake, same || still_changing(intake, daemon));
    }
    return intake->fd >= 0;
}

void stable_read_destroy(struct stable_read *intake)
{
    file_close(&intake->fd);
    buf_destroy(&intake->content);
}
