#include "daemon/reload/watcher.h"

#include <sys/inotify.h>
#include <unistd.h>

#include "base/hash.h"
#include "config/directory.h"
#include "daemon/common/alarm.h"
#include "sys/file.h"

/* A change is taken up after a quiet moment, or at the latest after PATIENCE_MS. */
#define QUIET_MS 100
#define PATIENCE_MS (2 * SECOND_MS)

/* Editors and deployment tools take a file away before they write the new one. */
#define QUIET_AFTER_REMOVAL_MS SECOND_MS

#define REMOVAL_EVENTS (IN_DELETE | IN_MOVED_FROM | IN_MOVE_SELF | IN_DELETE_SELF)

/* In `interests`, where otherwise there is the format whose files matter. */
#define ANY_NAME 100

struct watch_set {
    struct index interests; /* by watch and name; by watch alone for a whole directory */
    struct index by_watch;
    int *watches;
    size_t count;
    struct error failure; /* about the first directory that could not be watched; or empty */
};

struct watcher {
    aeEventLoop *loop;
    struct notices *notices;
    void (*noticed)(void *context);
    void *context;
    int fd;
    struct watch_set present, coming;
    struct alarm alarm;
    struct mono first_event; /* of those that the alarm waits out; 0 if none */
};

static void watch_set_destroy(struct watch_set *set)
{
    index_destroy(&set->interests);
    index_destroy(&set->by_watch);
    free(set->watches);
    *set = (struct watch_set){0};
}

static bool watch_set_has(const struct watch_set *set, int watch)
{
    uint32_t probe = 0, unused;

    return index_next(&set->by_watch, (uint64_t)watch, &probe, &unused);
}

static uint64_t interest_key(int watch, const char *name)
{
    return hash_text((uint64_t)watch, name);
}

static void watch_set_add(struct watch_set *set, const struct file_record *answer)
{
    int watch = (int)answer->number;
    uint64_t key = interest_key(watch, answer->name);
    uint32_t interest = answer->flags & WATCH_FORMAT ? answer->format : ANY_NAME;

    if (!watch_set_has(set, watch)) {
        index_add(&set->by_watch, (uint64_t)watch, 0);
        *ARRAY_PUSH(set->watches, set->count) = watch;
    }
    for (uint32_t probe = 0, known; index_next(&set->interests, key, &probe, &known);) {
        if (known == interest)
            return;
    }
    if (answer->flags)
        index_add(&set->interests, key, interest);
}

static bool matters(const struct watch_set *set, const struct inotify_event *event)
{
    uint32_t probe = 0, interest;

    if (event->mask & IN_IGNORED)
        return false;
    if (event->len == 0 ||
        index_next(&set->interests, interest_key(event->wd, event->name), &probe, &interest))
        return true;
    for (probe = 0; index_next(&set->interests, interest_key(event->wd, ""), &probe, &interest);) {
        if (interest == ANY_NAME || !directory_why_ignored((enum file_format)interest, event->name))
            return true;
    }
    return false;
}

static void on_events(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct watcher *watcher = data;
    _Alignas(struct inotify_event) char events[16 * KIB];
    ssize_t size = read(fd, events, sizeof(events));
    uint32_t last = 0;

    (void)mask;
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        last = matters(&watcher->present, event) ? event->mask : last;
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    if (!last)
        return;
    struct mono now = aeMonoNow(loop);
    if (!watcher->first_event.ms)
        watcher->first_event = now;
    if (now.ms - watcher->first_event.ms < PATIENCE_MS) {
        alarm_cancel(&watcher->alarm);
        alarm_within(&watcher->alarm, last & REMOVAL_EVENTS ? QUIET_AFTER_REMOVAL_MS : QUIET_MS);
    }
}

static void on_alarm(void *context)
{
    struct watcher *watcher = context;

    watcher->first_event.ms = 0;
    watcher->noticed(watcher->context);
}

struct watcher *watcher_new(aeEventLoop *loop, struct notices *notices,
                            void (*noticed)(void *context), void *context)
{
    struct watcher *watcher = mem_zalloc(sizeof(*watcher));

    *watcher = (struct watcher){
        loop,    notices,  noticed,
        context, .fd = -1, .alarm = {.loop = loop, .ring = on_alarm, .context = watcher}};
    return watcher;
}

static void stop_reading(struct watcher *watcher)
{
    if (watcher->fd >= 0)
        aeDeleteFileEvent(watcher->loop, watcher->fd, AE_READABLE);
}

static bool start_reading(struct watcher *watcher)
{
    return watcher->fd >= 0 &&
           aeCreateFileEvent(watcher->loop, watcher->fd, AE_READABLE, on_events, watcher) == AE_OK;
}

void watcher_free(struct watcher *watcher)
{
    stop_reading(watcher);
    file_close(&watcher->fd);
    alarm_cancel(&watcher->alarm);
    watch_set_destroy(&watcher->present);
    watch_set_destroy(&watcher->coming);
    free(watcher);
}

static void note_failure(struct watch_set *set, const char *what, int error)
{
    if (!set->failure.text[0])
        error_format(&set->failure, error,
                     "files are checked only every %s, since %s cannot be watched",
                     duration_text(WATCHER_POLL_MS).text, what);
}

int watcher_begin(struct watcher *watcher)
{
    stop_reading(watcher);
    watch_set_destroy(&watcher->coming);
    if (watcher->fd < 0)
        watcher->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watcher->fd < 0)
        note_failure(&watcher->coming, "directories", errno);
    return watcher->fd;
}

void watcher_take(struct watcher *watcher, const struct file_record *answer)
{
    if (answer->kind == TELL_WATCH)
        watch_set_add(&watcher->coming, answer);
    else if (answer->kind == TELL_UNWATCHED)
        note_failure(&watcher->coming, answer->name, answer->error);
    else
        alarm_within(&watcher->alarm, FILES_STILL_MS);
}

void watcher_poll(struct watcher *watcher)
{
    alarm_within(&watcher->alarm, WATCHER_POLL_MS);
}

void watcher_end(struct watcher *watcher)
{
    struct watch_set *present = &watcher->present;

    for (size_t i = 0; i < present->count; i++) {
        if (!watch_set_has(&watcher->coming, present->watches[i]))
            inotify_rm_watch(watcher->fd, present->watches[i]);
    }
    watch_set_destroy(present);
    *present = watcher->coming;
    watcher->coming = (struct watch_set){0};
    if (!start_reading(watcher))
        note_failure(present, "directories", errno);
    notices_set(watcher->notices, NOTICE_WATCHER,
                present->failure.text[0] ? present->failure.text : NULL);
    if (present->failure.text[0])
        watcher_poll(watcher);
}

void watcher_give_up(struct watcher *watcher)
{
    start_reading(watcher);
    watcher_poll(watcher);
}
