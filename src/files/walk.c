#include "files/walk.h"

#include <glob.h>
#include <limits.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "schedule/zone.h"
#include "sys/file.h"

#define LINKS_MAX 40

#define SELF_EVENTS (IN_MOVE_SELF | IN_DELETE_SELF)
#define ENTRY_EVENTS (IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | SELF_EVENTS)

struct guarded_walk {
    struct file_worker *worker;
    bool watches;
    struct buf done; /* with no links in it; empty at the root */
    struct buf rest;
    int links;
    enum {
        WALK_IN_DIRECTORY,
        WALK_ENDED,
        WALK_AVOIDED
    } state;
};

/* With no `flags`, only the directory's own move or removal is watched for, so ordinary changes
 * within it wake nobody. */
static void watch_directory(struct file_worker *worker, const char *directory,
                            struct file_record watch)
{
    const char *path = *directory ? directory : "/";
    uint32_t events = watch.flags ? ENTRY_EVENTS : SELF_EVENTS;
    int number = inotify_add_watch(worker->inotify, path, events | IN_MASK_ADD | IN_ONLYDIR);

    watch.kind = TELL_WATCH;
    watch.number = (uint64_t)number;
    if (number >= 0)
        file_record_put(&worker->answers, &watch);
    else if (watch.flags && errno != ENOENT && errno != ENOTDIR)
        file_record_put(
            &worker->answers,
            &(struct file_record){.kind = TELL_UNWATCHED, .name = path, .error = errno});
}

bool walk_enter(struct file_worker *worker, const char *resolved, struct error *err)
{
    for (size_t i = 0; i < worker->avoided_count; i++) {
        if (strcmp(worker->avoided[i], resolved) == 0) {
            error_format(err, 0, FILES_SILENT_FORMAT, resolved);
            errno = FILES_ERROR_SILENT;
            return false;
        }
    }
    watchdog_touch(worker->watchdog, resolved, WATCHDOG_READ_MS);
    return true;
}

static bool is_directory(const char *path)
{
    struct stat info;

    return lstat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* `done` ends in a name that is not a directory's, and was `parent_len` long before. */
static void follow_link(struct guarded_walk *walk, size_t parent_len)
{
    char target[PATH_MAX];
    ssize_t len = readlink(walk->done.data, target, sizeof(target));

    if (len <= 0 || ++walk->links > LINKS_MAX) {
        /* A directory may have appeared there before its parent was watched. */
        walk->state = is_directory(walk->done.data) ? WALK_IN_DIRECTORY : WALK_ENDED;
        return;
    }
    char *remainder = buf_take(&walk->rest);
    buf_printf(&walk->rest, "%.*s%s", (int)len, target, remainder);
    buf_set_len(&walk->done, target[0] == '/' ? 0 : parent_len);
    free(remainder);
}

static void enter_name(struct guarded_walk *walk, const char *name, struct error *err)
{
    char *parent = mem_strdup(buf_str(&walk->done));

    buf_printf(&walk->done, "/%s", name);
    if (walk_enter(walk->worker, walk->done.data, err)) {
        bool passes = is_directory(walk->done.data);
        if (walk->watches)
            watch_directory(walk->worker, parent,
                            passes ? (struct file_record){0}
                                   : (struct file_record){.flags = WATCH_ENTRY, .name = name});
        if (!passes)
            follow_link(walk, strlen(parent));
    } else {
        walk->state = WALK_AVOIDED;
    }
    free(parent);
}

static void take_name(struct guarded_walk *walk, struct error *err)
{
    size_t skipped = strspn(walk->rest.data, "/"), len = strcspn(walk->rest.data + skipped, "/");
    char *name = mem_copy(walk->rest.data + skipped, len);
    const char *slash = strrchr(buf_str(&walk->done), '/');

    buf_consume(&walk->rest, skipped + len);
    if (strcmp(name, "..") == 0 && slash)
        buf_set_len(&walk->done, (size_t)(slash - walk->done.data));
    else if (strcmp(name, "..") != 0 && strcmp(name, ".") != 0)
        enter_name(walk, name, err);
    free(name);
}

char *walk_path(struct file_worker *worker, const char *path, struct walk_interest interest,
                struct error *err)
{
    struct guarded_walk walk = {.worker = worker, .watches = interest.flags != 0};
    char *absolute = file_absolute(path);

    buf_add_str(&walk.rest, absolute);
    free(absolute);
    while (walk.state == WALK_IN_DIRECTORY && walk.rest.data[strspn(walk.rest.data, "/")])
        take_name(&walk, err);
    if (walk.state == WALK_IN_DIRECTORY && interest.flags & (WATCH_FORMAT | WATCH_ALL))
        watch_directory(worker, buf_str(&walk.done),
                        (struct file_record){.flags = interest.flags, .format = interest.format});
    buf_destroy(&walk.rest);
    if (walk.state != WALK_AVOIDED)
        return buf_take(&walk.done);
    buf_destroy(&walk.done);
    errno = FILES_ERROR_SILENT;
    return NULL;
}

bool walk_reach(struct file_worker *worker, const char *path, struct walk_interest interest,
                struct error *err)
{
    char *resolved = walk_path(worker, path, interest, err);
    bool ok = resolved != NULL;

    free(resolved);
    return ok;
}

/* Zones lie up to two directories down. Those in lower case, posix and right, hold only copies. */
void walk_watch_zones(struct file_worker *worker)
{
    static const char *const patterns[] = {"[A-Z]*/", "[A-Z]*/[A-Z]*/"};
    const struct walk_interest all = {.flags = WATCH_ALL};
    struct error ignored;

    walk_reach(worker, "/etc/localtime", all, &ignored);
    if (!walk_reach(worker, zones_directory(), all, &ignored))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
        char *pattern = mem_printf("%s/%s", zones_directory(), patterns[i]);
        glob_t found = {0};
        glob(pattern, GLOB_NOSORT, NULL, &found);
        for (size_t at = 0; at < found.gl_pathc; at++)
            watch_directory(worker, found.gl_pathv[at], (struct file_record){.flags = WATCH_ALL});
        globfree(&found);
        free(pattern);
    }
}
