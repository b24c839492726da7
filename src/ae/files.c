#include "ae/files.h"

#include <string.h>

#include "ae/loop.h"
#include "base/mem.h"

#define BOTH (AE_READABLE | AE_WRITABLE)

struct file_event {
    int mask;
    /* The events that were found ready and are not yet served. Deleting an event clears its bit,
     * so a descriptor that is closed and reopened gets no stale events. */
    int ready;
    aeFileProc *read_proc, *write_proc;
    void *data;
};

void files_init(struct files *files, int setsize)
{
    *files = (struct files){.count = (size_t)MAX(setsize, 1)};
    files->events = mem_zalloc(files->count * sizeof(*files->events));
}

void files_destroy(struct files *files)
{
    free(files->events);
}

static void make_room(struct files *files, size_t fd)
{
    size_t old = files->count;

    if (fd < old)
        return;
    files->count = MAX(fd + 1, old * 2);
    files->events = mem_resize(files->events, files->count, sizeof(*files->events));
    memset(&files->events[old], 0, (files->count - old) * sizeof(*files->events));
}

int aeGetFileEvents(aeEventLoop *loop, int fd)
{
    return fd >= 0 && (size_t)fd < loop->files.count ? loop->files.events[fd].mask : AE_NONE;
}

int aeCreateFileEvent(aeEventLoop *loop, int fd, int mask, aeFileProc *proc, void *clientData)
{
    int old = aeGetFileEvents(loop, fd);

    if (fd < 0 || mask == AE_NONE || mask & ~BOTH) {
        errno = fd < 0 ? EBADF : EINVAL;
        return AE_ERR;
    }
    if (mask & ~old && !loop->backend->watch(loop->state, fd, old, old | mask))
        return AE_ERR;
    make_room(&loop->files, (size_t)fd);

    struct file_event *event = &loop->files.events[fd];
    event->mask |= mask;
    event->data = clientData;
    if (mask & AE_READABLE)
        event->read_proc = proc;
    if (mask & AE_WRITABLE)
        event->write_proc = proc;
    return AE_OK;
}

void aeDeleteFileEvent(aeEventLoop *loop, int fd, int mask)
{
    int old = aeGetFileEvents(loop, fd);

    if (!(old & mask))
        return;
    loop->backend->watch(loop->state, fd, old, old & ~mask);
    loop->files.events[fd].mask &= ~mask;
    loop->files.events[fd].ready &= ~mask;
}

void files_accept(struct files *files, int count)
{
    files->queued = count;
    files->served = 0;
    for (int i = 0; i < count; i++) {
        struct file_event *event = &files->events[files->queue[i].fd];
        event->ready = files->queue[i].mask & event->mask;
    }
}

/* Reading goes first. A proc that has both directions is called once. */
static void serve(aeEventLoop *loop, int fd)
{
    /* A proc may move the table or change any entry. */
    for (struct file_event *event; (event = &loop->files.events[fd])->ready;) {
        int mask = event->ready;
        if (mask == BOTH && event->read_proc != event->write_proc)
            mask = AE_READABLE;
        event->ready &= ~mask;
        (mask & AE_READABLE ? event->read_proc : event->write_proc)(loop, fd, event->data, mask);
    }
}

int files_serve(aeEventLoop *loop)
{
    struct files *files = &loop->files;
    int handled = 0;

    while (files_pending(files) && (handled == 0 || !aeSliceIsOver(loop))) {
        int fd = files->queue[files->served++].fd;
        handled += files->events[fd].ready != AE_NONE;
        serve(loop, fd);
    }
    return handled;
}
