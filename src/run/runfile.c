#include "run/runfile.h"

#include <assert.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/mem.h"
#include "job/def.h"
#include "sys/file.h"

#define MAGIC "aecron1" /* the digit is the version */
#define READ_TRIES 50

/* A read can see half of a write, so each part that changes ends in a seal: see seal_of(). */
struct end_part {
    int64_t ended, ending, started_ms, finished_ms, exit_code, signal;
    int64_t duration_ms, cpu_ms, max_rss_kb;
    struct standing standing;
    char message[768];
    uint64_t seal;
};

struct start_part {
    int64_t started, started_ms;
    uint64_t seal;
};

struct output_part {
    struct capture capture;
    uint64_t seal;
};

/* The name, the slot, the cluster, the definition and the input follow it, and then the output. The
 * daemon writes all of it, so that later changes need no new block of a full disk. The end is
 * written last and read first, so a reader that sees it sees the final output too. */
struct header {
    char magic[8];
    struct end_part end;
    struct start_part start;
    struct output_part output;
    int64_t task, id, attempt, owner;
    int64_t name_size, slot_size, cluster_size, def_size, has_input, input_size;
};

enum result end_cause_result(enum end_cause end_cause)
{
    static const enum result results[END_COUNT] = {
        [END_EXITED] = RESULT_OK,        [END_TIMEOUT] = RESULT_TIMEOUT,
        [END_STOPPED] = RESULT_KILLED,   [END_ERROR] = RESULT_ERROR,
        [END_DECLINED] = RESULT_SKIPPED, [END_UNDECIDED] = RESULT_MISSED,
        [END_DEFERRED] = RESULT_WAITING, [END_UNLEASED] = RESULT_INTERRUPTED,
        [END_REPLACED] = RESULT_KILLED,
    };

    return results[ending];
}

/* Of all but the last word. A part that is still all zeros has the seal 0, and so is valid. */
static uint64_t seal_of(const void *part, size_t size)
{
    const unsigned char *bytes = part;
    uint64_t seal = 0;

    for (size_t i = 0; i < size - sizeof(seal); i++)
        seal = (seal + bytes[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return seal;
}

#define SEAL(part) seal_of(&(part), sizeof(part))

static bool write_at(int fd, const void *data, size_t size, int64_t at)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = pwrite(fd, (const char *)data + done, size - done, at + (off_t)done);
        if (wrote < 0)
            return false;
        done += (size_t)wrote;
    }
    return true;
}

static bool read_at(int fd, size_t size, int64_t at, struct buf *out)
{
    if (pread(fd, buf_reserve(out, size), size, at) != (ssize_t)size) {
        buf_set_len(out, out->len);
        return false;
    }
    buf_set_len(out, out->len + size);
    return true;
}

static bool capture_is_sound(const struct capture *capture)
{
    const struct extent *extent = &capture->extent;
    const int64_t sizes[] = {extent->total,  extent->head,       extent->tail,
                             capture->start, capture->head_room, capture->ring_room};

    /* So that no sum of them overflows. */
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        if (sizes[i] < 0 || sizes[i] > INT64_MAX / (int64_t)ARRAY_SIZE(sizes))
            return false;
    }
    return extent->head <= capture->head_room && extent->tail <= capture->ring_room &&
           extent->head + extent->tail <= extent->total;
}

/* A file that is too short gives a header of zeros. */
static bool read_header(int fd, struct header *header)
{
    for (int tries = 0; tries < READ_TRIES; tries++) {
        ssize_t got = pread(fd, header, sizeof(*header), 0);
        if (got < (ssize_t)sizeof(*header)) {
            *header = (struct header){0};
            return got >= 0;
        }
        if (memcmp(header->magic, MAGIC, sizeof(header->magic)) != 0)
            return false;
        if (header->end.seal == SEAL(header->end) && header->start.seal == SEAL(header->start) &&
            header->output.seal == SEAL(header->output))
            return capture_is_sound(&header->output.capture);
        sched_yield();
    }
    return false;
}

bool runfile_write_request(int fd, const struct run_request *order)
{
    const char *cluster = order->cluster ? order->cluster : "";
    struct buf file = {0};
    struct header header = {
        .magic = MAGIC,
        .task = order->task,
        .id = order->id,
        .attempt = order->attempt,
        .owner = order->owner,
        .name_size = (int64_t)strlen(order->name) + 1,
        .slot_size = (int64_t)strlen(order->slot) + 1,
        .cluster_size = (int64_t)strlen(cluster) + 1,
        .def_size = (int64_t)def_size(order->def),
        .has_input = order->input != NULL,
        .input_size = order->input ? (int64_t)order->input_size : 0,
    };

    buf_add(&file, &header, sizeof(header));
    buf_add(&file, order->name, (size_t)header.name_size);
    buf_add(&file, order->slot, (size_t)header.slot_size);
    buf_add(&file, cluster, (size_t)header.cluster_size);
    buf_add(&file, order->def, (size_t)header.def_size);
    buf_add(&file, order->input, (size_t)header.input_size);
    bool ok = write_at(fd, file.data, file.len, 0);
    int saved = errno;
    buf_destroy(&file);
    errno = saved;
    return ok;
}

/* The size of what follows the header, or -1 if the file does not hold it. */
static int64_t order_size(int fd, const struct header *header)
{
    const int64_t sizes[] = {header->name_size, header->slot_size, header->cluster_size,
                             header->def_size, header->input_size};
    struct stat info;
    int64_t sum = 0;

    if (fstat(fd, &info) < 0 || !header->name_size || !header->slot_size || !header->cluster_size)
        return -1;
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        if (sizes[i] < 0 || sizes[i] > info.st_size - sum)
            return -1;
        sum += sizes[i];
    }
    return sum;
}

bool runfile_read_request(int fd, struct run_request *order, struct buf *storage)
{
    struct header header;
    int64_t size = read_header(fd, &header) ? order_size(fd, &header) : -1;

    if (size < 0 || !read_at(fd, (size_t)size, sizeof(header), storage))
        return false;
    const char *slot = storage->data + header.name_size, *cluster = slot + header.slot_size;
    const char *def = cluster + header.cluster_size;
    *order = (struct run_request){
        .task = (enum task)header.task,
        .id = header.id,
        .attempt = (int)header.attempt,
        .owner = (uint32_t)header.owner,
        .name = storage->data,
        .slot = slot,
        .cluster = cluster,
        .def = def,
        .input = header.has_input ? def + header.def_size : NULL,
        .input_size = (size_t)header.input_size,
    };
    return !slot[-1] && !cluster[-1] && !def[-1] && def_is_sound(def, (size_t)header.def_size);
}

bool runfile_mark_started(int fd, struct wall started)
{
    struct start_part part = {.started = true, .started_ms = started.ms};

    part.seal = SEAL(part);
    return write_at(fd, &part, sizeof(part), offsetof(struct header, start));
}

void runfile_mark_ended(int fd, const struct run_status *progress)
{
    struct end_part part = {
        .ended = true,
        .end_cause = progress->end_cause,
        .started_ms = progress->started.ms,
        .finished_ms = progress->finished.ms,
        .exit_code = progress->exit_code,
        .signal = progress->signal,
        .duration_ms = progress->duration_ms,
        .cpu_ms = progress->cpu_ms,
        .max_rss_kb = progress->max_rss_kb,
        .standing = progress->standing,
    };

    memcpy(part.message, progress->message, strnlen(progress->message, sizeof(part.message) - 1));
    part.seal = SEAL(part);
    write_at(fd, &part, sizeof(part), offsetof(struct header, end));
}

bool runfile_read_status(int fd, struct run_status *progress)
{
    struct header header;
    const struct end_part *end = &header.end;

    *progress = (struct run_status){.exit_code = -1};
    if (!read_header(fd, &header))
        return false;
    progress->phase = header.start.started ? PHASE_STARTED : PHASE_WAITING;
    progress->started.ms = header.start.started_ms;
    progress->output = header.output.capture.extent;
    if (!end->ended)
        return true;
    progress->phase = PHASE_ENDED;
    progress->end_cause = (enum end_cause)end->end_cause;
    progress->started.ms = end->started_ms;
    progress->finished.ms = end->finished_ms;
    progress->exit_code = (int)end->exit_code;
    progress->signal = (int)end->signal;
    progress->duration_ms = end->duration_ms;
    progress->cpu_ms = end->cpu_ms;
    progress->max_rss_kb = end->max_rss_kb;
    progress->standing = end->standing;
    memcpy(progress->message, end->message, sizeof(progress->message) - 1);
    return true;
}

struct capture runfile_plan_capture(size_t order_size, int64_t max_output)
{
    return (struct capture){
        .start = (int64_t)(sizeof(struct header) + order_size),
        .head_room = max_output / 2,
        .ring_room = max_output - max_output / 2,
    };
}

/* Where in the file the output's byte `offset` goes. Cuts `*size` to what can follow it there. */
static int64_t place(const struct capture *capture, int64_t offset, int64_t *size)
{
    if (offset < capture->head_room) {
        *size = MIN(*size, capture->head_room - offset);
        return capture->start + offset;
    }
    assert(capture->ring_room > 0);
    int64_t in_ring = (offset - capture->head_room) % capture->ring_room;
    *size = MIN(*size, capture->ring_room - in_ring);
    return capture->start + capture->head_room + in_ring;
}

static void publish(int fd, const struct capture *capture)
{
    struct output_part part = {.capture = *capture};

    part.seal = SEAL(part);
    write_at(fd, &part, sizeof(part), offsetof(struct header, output));
}

/* Returns how many of the bytes it has dealt with. */
static int64_t add_piece(int fd, struct capture *capture, const char *data, int64_t size)
{
    struct extent *extent = &capture->extent;
    bool in_head = extent->head == extent->total && extent->total < capture->head_room;

    if (!in_head && size > capture->ring_room) {
        extent->tail = 0;
        extent->total += size - capture->ring_room;
        publish(fd, capture);
        return size - capture->ring_room;
    }
    int64_t at = place(capture, extent->total, &size);
    /* Old bytes leave the extent before they are overwritten, so that a reader can tell. */
    if (!in_head && extent->tail + size > capture->ring_room) {
        extent->tail = capture->ring_room - size;
        publish(fd, capture);
    }
    if (!write_at(fd, data, (size_t)size, at))
        extent->tail = 0;
    else if (in_head)
        extent->head += size;
    else
        extent->tail += size;
    extent->total += size;
    return size;
}

void runfile_add_output(int fd, struct capture *capture, const char *data, size_t size)
{
    for (int64_t done = 0; done < (int64_t)size;)
        done += add_piece(fd, capture, data + done, (int64_t)size - done);
    publish(fd, capture);
}

/* Move `*offset` to the first kept byte from there on; returns how many follow it with no gap. */
static int64_t find_kept(const struct extent *extent, int64_t *offset)
{
    int64_t tail_start = extent->total - extent->tail;

    if (*offset < extent->head && extent->head < tail_start)
        return extent->head - *offset;
    if (*offset >= extent->head)
        *offset = MAX(*offset, tail_start);
    return MAX(extent->total - *offset, 0);
}

static bool read_span(int fd, const struct capture *capture, int64_t offset, int64_t size,
                      struct buf *out)
{
    for (int64_t end = offset + size; offset < end; offset += size) {
        size = end - offset;
        int64_t at = place(capture, offset, &size);
        if (!read_at(fd, (size_t)size, at, out))
            return false;
    }
    return true;
}

void runfile_read_output(int fd, int64_t *offset, size_t limit, struct buf *out)
{
    struct header header;
    const struct capture *capture = &header.output.capture;
    size_t start = out->len;

    if (!read_header(fd, &header))
        return;
    int64_t size = find_kept(&capture->extent, offset);
    size = (int64_t)MIN((uint64_t)size, limit);
    if (!read_span(fd, capture, *offset, size, out) || !read_header(fd, &header)) {
        buf_set_len(out, start);
        return;
    }
    /* The ring may have moved on meanwhile: hand over only what is still kept. */
    int64_t from = *offset, kept = find_kept(&capture->extent, offset);
    int64_t stale = MIN(*offset - from, size);
    size = MIN(size - stale, kept);
    if (size > 0)
        memmove(out->data + start, out->data + start + stale, (size_t)size);
    buf_set_len(out, start + (size_t)size);
}

bool runfile_lock(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

    return fcntl(fd, F_SETLK, &lock) == 0;
}

static pid_t lock_holder(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : -1;
}

bool runfile_is_supervised(int fd)
{
    return lock_holder(fd) != -1;
}

bool runfile_is_locked_by(int fd, pid_t pid)
{
    return lock_holder(fd) == pid;
}

int runfile_open_supervisor(int fd)
{
    pid_t pid = lock_holder(fd);
    int pidfd = pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;

    /* If it holds the lock still, the number did not pass to another process in between. */
    if (pidfd >= 0 && !runfile_is_locked_by(fd, pid))
        file_close(&pidfd);
    return pidfd;
}
