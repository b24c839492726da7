#include "daemon/exec/output_watch.h"

#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "sys/file.h"

struct watched_run {
    int descriptor; /* inotify's */
    int64_t id;
};

void output_watch_destroy(struct output_watch *watch)
{
    file_close(&watch->inotify);
    free(watch->runs);
}

/* Each watch ends with its first event, or with its file. After an overflow any may have ended. */
static void end_watches(struct output_watch *watch, const struct inotify_event *event)
{
    for (size_t i = watch->count; i-- > 0;) {
        struct watched_run run = watch->runs[i];
        if (run.descriptor != event->wd && !(event->mask & IN_Q_OVERFLOW))
            continue;
        watch->runs[i] = watch->runs[--watch->count];
        events_raise(watch->events, &(struct event){.kind = EVENT_PROGRESS, .number = run.id});
    }
}

static void on_events(aeEventLoop *loop, int fd, void *data, int mask)
{
    _Alignas(struct inotify_event) char events[4 * KIB];
    ssize_t size = read(fd, events, sizeof(events));

    (void)loop, (void)mask;
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        end_watches(data, event);
        at += (ssize_t)(sizeof(*event) + event->len);
    }
}

static bool start(struct output_watch *watch)
{
    watch->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watch->inotify >= 0 &&
        aeCreateFileEvent(watch->loop, watch->inotify, AE_READABLE, on_events, watch) == AE_ERR)
        file_close(&watch->inotify);
    return watch->inotify >= 0;
}

bool output_watch_add(struct output_watch *watch, int64_t run_id, int file)
{
    char path[32];

    if (watch->inotify < 0 && !start(watch))
        return false;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    int descriptor = inotify_add_watch(watch->inotify, path, IN_MODIFY | IN_ONESHOT);
    for (size_t i = 0; i < watch->count; i++) {
        if (watch->runs[i].descriptor == descriptor)
            return true;
    }
    if (descriptor >= 0)
        *ARRAY_PUSH(watch->runs, watch->count) = (struct watched_run){descriptor, run_id};
    return descriptor >= 0;
}
