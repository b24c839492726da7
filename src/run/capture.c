/* The first half of max_output holds the head of the output, and the second half is a ring for the
 * tail. The daemon reads the ring while the supervisor writes it, with no lock. The writer takes
 * bytes out of the published extent before it overwrites them, and the reader checks the extent
 * again after its read. */
#include "run/capture.h"

#include <assert.h>
#include <unistd.h>

#include "base/mem.h"
#include "run/runfile-v2.h"

struct capture capture_plan(size_t start, int64_t max_output)
{
    return (struct capture){
        .start = (int64_t)start,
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

/* Returns how many of the bytes were written or dropped. */
static int64_t add_piece(int fd, struct capture *capture, const char *data, int64_t size)
{
    struct extent *extent = &capture->extent;
    bool in_head = extent->head == extent->total && extent->total < capture->head_room;

    if (!in_head && size > capture->ring_room) {
        extent->tail = 0;
        extent->total += size - capture->ring_room;
        runfile_mark_output(fd, capture);
        return size - capture->ring_room;
    }
    int64_t at = place(capture, extent->total, &size);
    if (!in_head && extent->tail + size > capture->ring_room) {
        extent->tail = capture->ring_room - size;
        runfile_mark_output(fd, capture);
    }
    if (!runfile_write_at(fd, data, (size_t)size, at))
        extent->tail = 0;
    else if (in_head)
        extent->head += size;
    else
        extent->tail += size;
    extent->total += size;
    return size;
}

void capture_add(int fd, struct capture *capture, const char *data, size_t size)
{
    for (int64_t done = 0; done < (int64_t)size;)
        done += add_piece(fd, capture, data + done, (int64_t)size - done);
    runfile_mark_output(fd, capture);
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
        if (pread(fd, buf_reserve(out, (size_t)size), (size_t)size, at) != size)
            return false;
        buf_set_len(out, out->len + (size_t)size);
    }
    return true;
}

void runfile_read_output(int fd, int64_t *offset, size_t limit, struct buf *out)
{
    struct run_status status;
    struct capture capture;
    size_t start = out->len;

    if (!runfile_read_header(fd, &status, &capture))
        return;
    int64_t size = find_kept(&capture.extent, offset);
    size = (int64_t)MIN((uint64_t)size, limit);
    if (!read_span(fd, &capture, *offset, size, out) ||
        !runfile_read_header(fd, &status, &capture)) {
        buf_set_len(out, start);
        return;
    }
    /* The ring may have moved on meanwhile: hand over only what is still kept. */
    int64_t from = *offset, kept = find_kept(&capture.extent, offset);
    int64_t stale = MIN(*offset - from, size);
    size = MIN(size - stale, kept);
    if (size > 0)
        memmove(out->data + start, out->data + start + stale, (size_t)size);
    buf_set_len(out, start + (size_t)size);
}
