/* A command that is cut off still parses, so only the writer's having closed a file shows that it
 * is whole. A lease tells that: it is refused while anybody has the file open for writing, and it
 * holds off new writers. Where no lease is to be had, the file's age has to do. */
#include "files/stable_read.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/units.h"
#include "sys/clock.h"
#include "sys/file.h"

#define PIECE_BYTES (256 * KIB)

/* Sleeps and files are timed by different clocks. */
#define WAIT_MARGIN_MS 10

enum read_status {
    READ_OK,
    READ_FAILED, /* see errno and `err` */
    READ_CHANGING,
    READ_TOO_NEW,
};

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

static enum read_status fail(struct stable_read *file)
{
    error_format(&file->err, errno, "cannot read it");
    return READ_FAILED;
}

static enum read_status check_settled(const struct file_worker *worker, struct stable_read *file,
                                      int fd)
{
    if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return fstat(fd, &file->info) == 0 ? READ_OK : fail(file);
    if (errno == EAGAIN && !is_remote(fd))
        return READ_CHANGING;
    int64_t changed_ms =
        file->info.st_mtim.tv_sec * SECOND_MS + file->info.st_mtim.tv_nsec / 1000000;
    bool is_old = imaxabs(clock_wall().ms - changed_ms) >= FILES_STILL_MS;
    return is_old || worker->scan.flags & SCAN_HURRIED ? READ_OK : READ_TOO_NEW;
}

static enum read_status read_whole(struct file_worker *worker, struct stable_read *file, int fd)
{
    size_t size = (size_t)file->info.st_size;
    struct buf *content = &file->content;
    struct stat now;
    ssize_t got;

    if (size > file->limit) {
        error_format(&file->err, 0, "it is larger than the limit of %s",
                     size_rough((int64_t)file->limit).text);
        errno = EFBIG;
        return READ_FAILED;
    }
    buf_clear(content);
    buf_reserve(content, size + 1);
    do {
        watchdog_renew(worker->watchdog, WATCHDOG_READ_MS);
        got = read(fd, content->data + content->len, MIN(size + 1 - content->len, PIECE_BYTES));
        if (got < 0)
            return fail(file);
        buf_set_len(content, content->len + (size_t)got);
    } while (got > 0 && content->len <= size);
    bool same = content->len == size && fstat(fd, &now) == 0 &&
                now.st_mtim.tv_sec == file->info.st_mtim.tv_sec &&
                now.st_mtim.tv_nsec == file->info.st_mtim.tv_nsec;
    return same ? READ_OK : READ_CHANGING;
}

static enum read_status read_once(struct file_worker *worker, struct stable_read *file)
{
    int fd =
        trust_open(file->path, geteuid() == 0 ? file->trust : TRUST_ANY, &file->info, &file->err);
    enum read_status status = fd < 0 ? READ_FAILED : check_settled(worker, file, fd);

    if (status == READ_OK)
        status = read_whole(worker, file, fd);
    file_close(&fd);
    return status;
}

int stable_read(struct file_worker *worker, struct stable_read *file)
{
    enum read_status status = read_once(worker, file);

    /* One wait serves all the files that were written before the scan. */
    if (status == READ_TOO_NEW && !worker->scan.has_waited) {
        worker->scan.has_waited = true;
        watchdog_renew(worker->watchdog, FILES_STILL_MS + WATCHDOG_READ_MS);
        poll(NULL, 0, FILES_STILL_MS + WAIT_MARGIN_MS);
        status = read_once(worker, file);
    }
    if (status == READ_OK || status == READ_FAILED)
        return status == READ_OK ? 0 : errno;
    file_record_put(&worker->answers, &(struct file_record){.kind = TELL_UNSETTLED});
    error_format(&file->err, 0, "it is still being written; %s when that has finished",
                 worker->scan.flags & SCAN_AUTO_RELOAD ? "it is read" : "run aectl reload");
    return EAGAIN;
}
