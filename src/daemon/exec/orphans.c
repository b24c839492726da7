#include "daemon/exec/orphans.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "config/directory.h"
#include "run/template.h"
#include "store/history.h"
#include "sys/clock.h"
#include "sys/file.h"

/* How long, in all, the previous daemon's waiting supervisors get to notice that it has gone. */
#define PATIENCE_MS SECOND_MS

struct orphan {
    struct run_file file; /* it is open only if it has no path */
    int64_t serial;
    bool is_taken;
};

struct orphans {
    const struct run_files *files;
    struct orphan *items; /* by id, and the latest of one id first */
    size_t count;
    struct mono patience_ends;
};

/* If the state has been moved to another file system, a run still has the original of its file. */
static bool has_copy(const struct run_files *files, const char *target)
{
    const char *name = basename(target);
    char *path = mem_printf("%s/%.*s", files->directory, (int)strcspn(name, " "), name);
    bool found = strstr(target, "/" RUN_FILES_DIRECTORY "/") && access(path, F_OK) == 0;

    free(path);
    return found;
}

/* Is this what /proc shows for a run file of ours that is in memory, or has been removed? */
static bool is_nameless_run_file(const struct run_files *files, const char *target)
{
    if (text_starts_with(target, "/memfd:"))
        return strstr(target, run_files_memory_name(files).text) != NULL;
    return (text_starts_with(target, files->directory) &&
            target[strlen(files->directory)] == '/') ||
           has_copy(files, target);
}

/* The run file with no name that this process has, or -1. Any user can call a file so, but cannot
 * have it belong to the daemon's user. */
static int open_nameless(const struct run_files *files, const char *pid)
{
    char path[300], target[PATH_MAX] = "";
    struct stat info;

    snprintf(path, sizeof(path), "/proc/%s", pid);
    if (stat(path, &info) < 0 || info.st_uid != geteuid())
        return -1;
    snprintf(path, sizeof(path), "/proc/%s/fd/%d", pid, RUN_FD);
    if (readlink(path, target, sizeof(target) - 1) < 0 || !is_nameless_run_file(files, target))
        return -1;
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && (fstat(fd, &info) < 0 || info.st_uid != geteuid() || info.st_nlink > 0))
        file_close(&fd);
    return fd;
}

static void find_in_process(struct orphans *orphans, const char *pid)
{
    int fd = open_nameless(orphans->files, pid);
    struct buf storage = {0};
    struct run_request request;

    /* A job's process has the file too, until it starts, but only the supervisor has the lock. */
    if (fd >= 0 && runfile_read_request(fd, &request, &storage) && request.task == TASK_JOB &&
        runfile_is_locked_by(fd, (pid_t)strtol(pid, NULL, 10)))
        *ARRAY_PUSH(orphans->items, orphans->count) =
            (struct orphan){{.id = request.id, .fd = fd}, INT64_MAX, false};
    else
        file_close(&fd);
    buf_destroy(&storage);
}

static void find_on_disk(struct orphans *orphans, const char *name)
{
    struct orphan orphan = {.file.fd = -1};

    if (!run_files_parse_name(name, &orphan.file.id, &orphan.serial))
        return;
    orphan.file.path = mem_printf("%s/%s", orphans->files->directory, name);
    *ARRAY_PUSH(orphans->items, orphans->count) = orphan;
}

static void search(struct orphans *orphans, const char *path,
                   void (*find)(struct orphans *, const char *name))
{
    struct directory directory;
    struct error ignored;

    directory_list(path, &directory, &ignored);
    for (size_t i = 0; i < directory.count; i++)
        find(orphans, directory.names[i]);
    directory_destroy(&directory);
}

/* Is there a file of a run that has not ended, and has no supervisor? It may be a copy. */
static bool has_stale_file(const struct orphans *orphans)
{
    bool found = false;

    for (size_t i = 0; !found && i < orphans->count; i++) {
        int fd = run_file_open(orphans->items[i].file.path);
        struct run_status status;
        found = fd >= 0 && !runfile_is_supervised(fd) && runfile_read_status(fd, &status) &&
                status.phase == PHASE_STARTED;
        file_close(&fd);
    }
    return found;
}

static int compare(const void *left, const void *right)
{
    const struct orphan *a = left, *b = right;

    if (a->file.id != b->file.id)
        return a->file.id < b->file.id ? -1 : 1;
    return (a->serial < b->serial) - (a->serial > b->serial);
}

struct orphans *orphans_find(const struct run_files *files, bool in_processes)
{
    struct orphans *orphans = mem_zalloc(sizeof(*orphans));

    orphans->files = files;
    search(orphans, files->directory, find_on_disk);
    if (in_processes || has_stale_file(orphans))
        search(orphans, "/proc", find_in_process);
    if (orphans->count > 0)
        qsort(orphans->items, orphans->count, sizeof(*orphans->items), compare);
    return orphans;
}

void orphans_free(struct orphans *orphans)
{
    if (!orphans)
        return;
    for (size_t i = 0; i < orphans->count; i++)
        run_file_destroy(&orphans->items[i].file);
    free(orphans->items);
    free(orphans);
}

/* The index of the first with at least this id. */
static size_t first_from(const struct orphans *orphans, int64_t id)
{
    size_t low = 0, high = orphans->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (orphans->items[middle].file.id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_id(const struct orphans *orphans, size_t index, int64_t id)
{
    return index < orphans->count && orphans->items[index].file.id == id;
}

/* If its descriptor is -1, errno says why. */
static struct run_file open_orphan(const struct orphan *orphan)
{
    struct run_file file = {.id = orphan->file.id, .fd = -1, .path = mem_strdup(orphan->file.path)};

    file.fd = file.path ? run_file_open(file.path) : fcntl(orphan->file.fd, F_DUPFD_CLOEXEC, 0);
    return file;
}

static bool is_going(const struct run_file *file)
{
    return file->fd >= 0 && runfile_is_supervised(file->fd);
}

static bool is_waiting(const struct run_file *file)
{
    struct run_status status;

    return runfile_read_status(file->fd, &status) && status.phase == PHASE_WAITING;
}

int64_t orphans_highest_id(const struct orphans *orphans)
{
    int64_t highest = 0;

    for (size_t i = orphans->count; !highest && i-- > 0;) {
        struct run_file file = open_orphan(&orphans->items[i]);
        highest = is_going(&file) ? file.id : 0;
        run_file_destroy(&file);
    }
    return highest;
}

/* Wait until the supervisor has either started the run or given it up. Every supervisor that is
 * adopted comes through here, and is continued in case a signal has stopped it. */
static bool may_have_started(struct orphans *orphans, const struct run_file *file)
{
    runfile_signal_supervisor(file->fd, SIGCONT);
    if (!orphans->patience_ends.ms)
        orphans->patience_ends.ms = clock_mono().ms + PATIENCE_MS;
    while (is_waiting(file) && clock_mono().ms < orphans->patience_ends.ms &&
           !runfile_lock(file->fd))
        poll(NULL, 0, 1);
    if (!runfile_lock(file->fd) || !is_waiting(file))
        return true;
    /* A supervisor of version 1 that has yet to take the lock looks for the name. */
    if (file->path)
        unlink(file->path);
    return false;
}

bool orphans_take(struct orphans *orphans, int64_t id, struct run_file *file)
{
    for (size_t i = first_from(orphans, id); has_id(orphans, i, id); i++) {
        *file = open_orphan(&orphans->items[i]);
        if (file->fd < 0 ? errno != ENOENT : may_have_started(orphans, file)) {
            orphans->items[i].is_taken = true;
            return true;
        }
        run_file_destroy(file);
    }
    return false;
}

void orphans_offer_going(struct orphans *orphans, orphan_taker *take, void *context)
{
    for (size_t i = 0; i < orphans->count; i++) {
        struct orphan *orphan = &orphans->items[i];
        if (orphan->is_taken)
            continue;
        struct run_file file = open_orphan(orphan);
        orphan->is_taken =
            is_going(&file) && may_have_started(orphans, &file) && take(context, file);
        if (!orphan->is_taken)
            run_file_destroy(&file);
    }
}

void orphans_sweep(struct orphans *orphans, orphan_taker *take, void *context)
{
    for (size_t i = 0; i < orphans->count; i++) {
        struct orphan *orphan = &orphans->items[i];
        if (orphan->is_taken || !orphan->file.path)
            continue;
        struct run_file file = open_orphan(orphan);
        if (file.fd < 0 || !take(context, file)) {
            run_file_destroy(&file);
            unlink(orphan->file.path);
        }
    }
}

/* The file in which the run has started, or else a closed one. */
static struct run_file open_started(const struct orphans *orphans, int64_t id)
{
    for (size_t i = first_from(orphans, id); has_id(orphans, i, id); i++) {
        struct run_file file = open_orphan(&orphans->items[i]);
        if (file.fd >= 0 && !is_waiting(&file))
            return file;
        run_file_destroy(&file);
    }
    return (struct run_file){.fd = -1};
}

bool orphans_has_started(const struct orphans *orphans, int64_t id)
{
    struct run_file file = open_started(orphans, id);
    bool found = file.fd >= 0;

    run_file_destroy(&file);
    return found;
}

bool orphans_read_output(const struct orphans *orphans, int64_t id, int64_t *offset,
                         struct buf *out)
{
    struct run_file file = open_started(orphans, id);
    bool found = file.fd >= 0;

    if (found)
        runfile_read_output(file.fd, offset, HISTORY_PIECE_BYTES, out);
    run_file_destroy(&file);
    return found;
}
