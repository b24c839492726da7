#include "daemon/reload/watcher.h"

#include <glob.h>
#include <limits.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "config/directory.h"
#include "daemon/common/events.h"
#include "daemon/reload/reload.h"
#include "sys/file.h"

/* A change is taken up when nothing more has changed for a moment, or at the latest after a while.
 */
#define QUIET_MS 100
#define PATIENCE_MS (2 * SECOND_MS)

/* Editors and deployment tools take a file away before they write the new one. */
#define QUIET_AFTER_REMOVAL_MS SECOND_MS

#define POLL_MS (10 * SECOND_MS)
#define LINKS_MAX 40

#define SELF_EVENTS (IN_MOVE_SELF | IN_DELETE_SELF)
#define REMOVAL_EVENTS (IN_DELETE | IN_MOVED_FROM | SELF_EVENTS)
#define ENTRY_EVENTS (IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | SELF_EVENTS)

/* What a directory is watched for, beside the formats' own numbers. */
#define FOR_ZONES 100
#define FOR_ONE_FILE 101

struct watcher {
    int fd;
    struct index interests; /* purposes, by watch and name; by watch alone for a whole directory */
    int *watches, *old_watches;
    size_t count, old_count;
    struct index watched;
    aeTimeEventId timer;
    struct mono first_event; /* of those that the timer waits out; 0 if none */
    struct error trouble;
};

void watcher_init(struct daemon *daemon)
{
    daemon->watcher = mem_zalloc(sizeof(*daemon->watcher));
    daemon->watcher->fd = -1;
}

void watcher_destroy(struct daemon *daemon)
{
    struct watcher *watcher = daemon->watcher;

    file_close(&watcher->fd);
    index_destroy(&watcher->interests);
    index_destroy(&watcher->watched);
    free(watcher->watches);
    free(watcher->old_watches);
    free(watcher);
}

void watcher_check_zones(struct daemon *daemon)
{
    if (!zones_refresh(daemon->zones))
        return;
    engine_zones_changed(&daemon->engine);
    feed_daemon(daemon, "zone", "the time zones changed; the host's is %s",
                zone_name(daemon_host_zone(daemon)));
}

static int64_t on_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct daemon *daemon = data;
    struct watcher *watcher = daemon->watcher;

    (void)loop, (void)id;
    watcher->timer = 0;
    watcher->first_event.ms = 0;
    reload_request(daemon, RELOAD_NOTICED);
    return AE_NOMORE;
}

static void arm(struct daemon *daemon, int64_t ms)
{
    struct watcher *watcher = daemon->watcher;

    aeDeleteTimeEvent(daemon->loop, watcher->timer);
    watcher->timer = aeCreateTimeEvent(daemon->loop, ms, on_timer, daemon, NULL);
}

void watcher_check_within(struct daemon *daemon, int64_t ms)
{
    aeTimeEventId timer = daemon->watcher->timer;

    if (!timer || aeGetTimeEventDeadline(daemon->loop, timer) > aeMonoNow(daemon->loop).ms + ms)
        arm(daemon, ms);
}

static uint64_t key(int watch, const char *name)
{
    return hash_text((uint64_t)watch, name);
}

static bool matters(const struct watcher *watcher, const struct inotify_event *event)
{
    uint32_t probe = 0, purpose;

    if (event->mask & IN_IGNORED)
        return false;
    if (event->len == 0 ||
        index_next(&watcher->interests, key(event->wd, event->name), &probe, &purpose))
        return true;
    for (probe = 0; index_next(&watcher->interests, key(event->wd, ""), &probe, &purpose);) {
        if (purpose == FOR_ZONES || !directory_why_ignored((enum file_format)purpose, event->name))
            return true;
    }
    return false;
}

static void on_events(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct daemon *daemon = data;
    struct watcher *watcher = daemon->watcher;
    _Alignas(struct inotify_event) char events[16 * KIB];
    ssize_t size = read(fd, events, sizeof(events));
    uint32_t last = 0;

    (void)mask;
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        last = matters(watcher, event) ? event->mask : last;
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    if (!last)
        return;
    struct mono now = aeMonoNow(loop);
    if (!watcher->first_event.ms)
        watcher->first_event = now;
    if (now.ms - watcher->first_event.ms < PATIENCE_MS)
        arm(daemon, last & REMOVAL_EVENTS ? QUIET_AFTER_REMOVAL_MS : QUIET_MS);
}

static bool is_watched(const struct watcher *watcher, int watch)
{
    uint32_t probe = 0, unused;

    return index_next(&watcher->watched, (uint64_t)watch, &probe, &unused);
}

/* A NULL name watches only the directory itself, which wakes nobody in the ordinary way. */
static void watch_directory(struct watcher *watcher, const char *directory, const char *name,
                            uint32_t purpose)
{
    int watch = inotify_add_watch(watcher->fd, *directory ? directory : "/",
                                  (name ? ENTRY_EVENTS : SELF_EVENTS) | IN_MASK_ADD | IN_ONLYDIR);
    uint32_t probe = 0, known;

    if (watch < 0 && name && errno != ENOENT && errno != ENOTDIR && !watcher->trouble.text[0])
        error_format(&watcher->trouble, errno,
                     "files are checked only every %s, since %s cannot be watched",
                     duration_text(POLL_MS).text, *directory ? directory : "/");
    if (watch < 0)
        return;
    if (!is_watched(watcher, watch)) {
        index_add(&watcher->watched, (uint64_t)watch, 0);
        *ARRAY_PUSH(watcher->watches, watcher->count) = watch;
    }
    if (name &&
        !(index_next(&watcher->interests, key(watch, name), &probe, &known) && known == purpose))
        index_add(&watcher->interests, key(watch, name), purpose);
}

/* Take the first name of `rest` beyond `directory`; false when the way ends. */
static bool walk_one(struct watcher *watcher, struct buf *directory, struct buf *rest, int *links)
{
    size_t skipped = strspn(rest->data, "/"), len = strcspn(rest->data + skipped, "/");
    char *name = mem_copy(rest->data + skipped, len), *parent = mem_strdup(buf_str(directory));
    char target[PATH_MAX];
    struct stat info;

    buf_consume(rest, skipped + len);
    buf_printf(directory, "/%s", name);
    bool is_directory = lstat(directory->data, &info) == 0 && S_ISDIR(info.st_mode);
    watch_directory(watcher, parent, is_directory ? NULL : name, FOR_ONE_FILE);
    ssize_t target_len = is_directory ? -1 : readlink(directory->data, target, sizeof(target));
    if (target_len > 0) {
        char *remainder = buf_take(rest);
        buf_printf(rest, "%.*s%s", (int)target_len, target, remainder);
        buf_set_len(directory, target[0] == '/' ? 0 : strlen(parent));
        free(remainder);
    }
    /* It may have appeared before its parent was watched. */
    is_directory |= target_len < 0 && lstat(directory->data, &info) == 0 && S_ISDIR(info.st_mode);
    free(name);
    free(parent);
    return is_directory || (target_len > 0 && ++*links < LINKS_MAX);
}

static void watch_path(struct watcher *watcher, const char *path, uint32_t purpose)
{
    struct buf directory = {0}, rest = {0};
    bool going = true;

    buf_add_str(&rest, path);
    for (int links = 0; going && rest.data[strspn(rest.data, "/")];)
        going = walk_one(watcher, &directory, &rest, &links);
    if (going)
        watch_directory(watcher, buf_str(&directory), "", purpose);
    buf_destroy(&directory);
    buf_destroy(&rest);
}

/* Zones lie up to two directories down. Those in lower case, posix and right, hold only copies. */
static void watch_zones(struct watcher *watcher)
{
    static const char *const patterns[] = {"[A-Z]*/", "[A-Z]*/[A-Z]*/"};

    watch_path(watcher, "/etc/localtime", FOR_ZONES);
    watch_path(watcher, zones_directory(), FOR_ZONES);
    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
        char *pattern = mem_printf("%s/%s", zones_directory(), patterns[i]);
        glob_t found = {0};
        glob(pattern, GLOB_NOSORT, NULL, &found);
        for (size_t at = 0; at < found.gl_pathc; at++)
            watch_directory(watcher, found.gl_pathv[at], "", FOR_ZONES);
        globfree(&found);
        free(pattern);
    }
}

void watcher_add(struct daemon *daemon, const char *path, enum file_format format)
{
    if (daemon->settings.auto_reload)
        watch_path(daemon->watcher, path, format);
}

void watcher_begin(struct daemon *daemon)
{
    struct watcher *watcher = daemon->watcher;

    if (watcher->fd < 0) {
        watcher->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        if (watcher->fd >= 0 &&
            aeCreateFileEvent(daemon->loop, watcher->fd, AE_READABLE, on_events, daemon) == AE_ERR)
            file_close(&watcher->fd);
    }
    watcher->trouble.text[0] = '\0';
    index_destroy(&watcher->interests);
    index_destroy(&watcher->watched);
    free(watcher->old_watches);
    watcher->old_watches = watcher->watches;
    watcher->old_count = watcher->count;
    watcher->watches = NULL;
    watcher->count = 0;
    watch_zones(watcher);
}

void watcher_end(struct daemon *daemon)
{
    struct watcher *watcher = daemon->watcher;

    for (size_t i = 0; i < watcher->old_count; i++) {
        if (!is_watched(watcher, watcher->old_watches[i]))
            inotify_rm_watch(watcher->fd, watcher->old_watches[i]);
    }
    if (watcher->trouble.text[0])
        watcher_check_within(daemon, POLL_MS);
}

const char *watcher_trouble(const struct daemon *daemon)
{
    return daemon->watcher->trouble.text[0] ? daemon->watcher->trouble.text : NULL;
}
