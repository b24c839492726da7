#include "daemon/common/silent_paths.h"

#include <sys/socket.h>

#include "base/list.h"
#include "base/log.h"
#include "base/units.h"
#include "daemon/common/alarm.h"
#include "files/wire.h"
#include "sys/file.h"
#include "sys/mounts.h"

/* The time between probes doubles. Past the last, the path is released: whoever still needs it
 * finds it silent again, and a path that nobody needs is forgotten. */
#define PROBE_FIRST_MS (10 * SECOND_MS)
#define PROBE_LAST_MS (10 * MINUTE_MS)

#define SILENT_PATHS_MAX 32

struct silent_path {
    struct silent_paths *paths;
    struct link link;
    char *path;
    struct mount_point mount; /* that it was on */
    int socket;               /* to the helper that waits for it */
    pid_t pid;
    bool is_killed; /* so the helper's exit says nothing about the path */
    int64_t interval_ms;
    struct alarm alarm;
};

struct silent_paths {
    aeEventLoop *loop;
    struct helpers *helpers;
    void (*released)(void *context);
    void *context;
    struct list list;
};

static int start_helper(struct silent_paths *paths, pid_t *pid, struct error *err)
{
    static const struct helper_command command = {FILES_PROGRAM, .socket_type = SOCK_STREAM};

    return helpers_start(paths->helpers, &command, pid, err);
}

static void drop_helper(struct silent_path *silent)
{
    if (silent->socket < 0)
        return;
    aeDeleteFileEvent(silent->paths->loop, silent->socket, AE_READABLE);
    file_close(&silent->socket);
    helpers_kill(silent->paths->helpers, silent->pid);
}

static void forget(struct silent_path *silent)
{
    drop_helper(silent);
    alarm_cancel(&silent->alarm);
    list_remove(&silent->paths->list, &silent->link);
    free(silent->mount.path);
    free(silent->path);
    free(silent);
}

static void release(struct silent_path *silent)
{
    struct silent_paths *paths = silent->paths;

    forget(silent);
    paths->released(paths->context);
}

static aeFileProc on_readable;

static void wait_with(struct silent_path *silent, int socket, pid_t pid)
{
    silent->socket = socket;
    silent->pid = pid;
    silent->is_killed = false;
    aeCreateFileEvent(silent->paths->loop, socket, AE_READABLE, on_readable, silent);
}

/* The request is far smaller than a new socket's buffer. */
static bool start_probe(struct silent_path *silent)
{
    struct buf request = {0};
    struct error ignored;
    pid_t pid;
    int socket = start_helper(silent->paths, &pid, &ignored);

    if (socket < 0)
        return false;
    file_record_put(&request, &(struct file_record){.kind = ASK_PROBE, .name = silent->path});
    file_record_put(&request, &(struct file_record){.kind = ASK_END});
    send(socket, request.data, request.len, MSG_DONTWAIT | MSG_NOSIGNAL);
    buf_destroy(&request);
    wait_with(silent, socket, pid);
    return true;
}

static void on_readable(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct silent_path *silent = data;
    char unwanted[16 * KIB];
    ssize_t got = recv(fd, unwanted, sizeof(unwanted), MSG_DONTWAIT);

    (void)loop, (void)mask;
    if (got > 0 || (got < 0 && errno == EAGAIN))
        return;
    drop_helper(silent);
    if (!silent->is_killed)
        log_info("%s answers again", silent->path);
    if (!silent->is_killed || silent->interval_ms > PROBE_LAST_MS || !start_probe(silent))
        release(silent);
}

/* A dead mount can be detached and replaced while the helper stays stuck on it. */
static bool is_remounted(const struct silent_path *silent)
{
    struct mount_point now = mounts_find(silent->path);

    free(now.path);
    return now.id != silent->mount.id;
}

static void on_alarm(void *context)
{
    struct silent_path *silent = context;

    if (is_remounted(silent)) {
        release(silent);
        return;
    }
    silent->is_killed = true;
    helpers_kill(silent->paths->helpers, silent->pid);
    silent->interval_ms = MIN(silent->interval_ms, PROBE_LAST_MS) * 2;
    alarm_within(&silent->alarm, silent->interval_ms);
}

struct silent_paths *silent_paths_new(aeEventLoop *loop, struct helpers *helpers,
                                      void (*released)(void *context), void *context)
{
    struct silent_paths *paths = mem_zalloc(sizeof(*paths));

    *paths = (struct silent_paths){loop, helpers, released, .context = context};
    return paths;
}

void silent_paths_free(struct silent_paths *paths)
{
    LIST_EACH (silent, &paths->list, struct silent_path, link)
        forget(silent);
    free(paths);
}

void silent_paths_add(struct silent_paths *paths, const char *path, int socket, pid_t pid)
{
    /* Two tasks can meet one path at the same time. */
    LIST_EACH (earlier, &paths->list, struct silent_path, link) {
        if (strcmp(earlier->path, path) == 0)
            forget(earlier);
    }
    struct silent_path *silent = mem_zalloc(sizeof(*silent));
    *silent =
        (struct silent_path){.paths = paths,
                             .path = mem_strdup(path),
                             .mount = mounts_find(path),
                             .interval_ms = PROBE_FIRST_MS,
                             .alarm = {.loop = paths->loop, .ring = on_alarm, .context = silent}};
    list_append(&paths->list, &silent->link);
    log_warning(FILES_SILENT_FORMAT, path);
    shutdown(socket, SHUT_WR);
    wait_with(silent, socket, pid);
    alarm_within(&silent->alarm, silent->interval_ms);
}

/* A mount's directories may answer from the kernel's cache while its files do not. After a second
 * silent path the whole mount is avoided, or each of a hundred files would take its turn. */
static bool shares_mount(const struct silent_path *silent)
{
    LIST_EACH (other, &silent->paths->list, struct silent_path, link) {
        if (other != silent && other->mount.id == silent->mount.id)
            return silent->mount.path != NULL;
    }
    return false;
}

int silent_paths_start_helper(struct silent_paths *paths, struct buf *request, pid_t *pid,
                              struct error *err)
{
    LIST_EACH (silent, &paths->list, struct silent_path, link) {
        if (is_remounted(silent)) {
            alarm_within(&silent->alarm, 0);
            continue;
        }
        file_record_put(request, &(struct file_record){.kind = ASK_AVOID, .name = silent->path});
        if (shares_mount(silent))
            file_record_put(request,
                            &(struct file_record){.kind = ASK_AVOID, .name = silent->mount.path});
    }
    if (paths->list.count < SILENT_PATHS_MAX)
        return start_helper(paths, pid, err);
    error_format(err, 0, "%d paths give no answer; check the disks and mounts", SILENT_PATHS_MAX);
    return -1;
}
