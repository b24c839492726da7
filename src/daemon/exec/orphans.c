#include "daemon/exec/orphans.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/order.h"
#include "base/text.h"
#include "config/directory.h"
#include "run/template.h"
#include "sys/clock.h"
#include "sys/file.h"

/* How long, in all, the previous daemon's waiting supervisors get to notice that it has gone. */
#define PATIENCE_MS SECOND_MS

struct found {
    int64_t id;      /* first, for order_numbers() */
    int memory_file; /* or -1, for one in runs/ */
    bool taken;
};

struct traces {
    struct found *items; /* by id */
    size_t count;
    struct mono patience_ends;
};

static bool is_waiting(int file)
{
    struct run_status progress;

    return runfile_read_status(file, &progress) && progress.phase == PHASE_WAITING;
}

/* `order` points into `storage`. */
static bool read_job_order(int file, struct run_request *order, struct buf *storage)
{
    return file >= 0 && runfile_read_request(file, order, storage) && order->task == TASK_JOB;
}

/* The run file in memory that this process of ours has, or -1. Any user can name a file so, but
 * not have it belong to us. */
static int open_in_memory(struct daemon *daemon, const char *pid)
{
    char path[300], target[100] = "";
    struct stat info;

    snprintf(path, sizeof(path), "/proc/%s", pid);
    if (stat(path, &info) < 0 || info.st_uid != geteuid())
        return -1;
    snprintf(path, sizeof(path), "/proc/%s/fd/%d", pid, RUN_FD);
    if (readlink(path, target, sizeof(target) - 1) < 0 || !text_starts_with(target, "/memfd:") ||
        !strstr(target, launcher_memory_name(daemon).text))
        return -1;
    int file = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file >= 0 && (fstat(file, &info) < 0 || info.st_uid != geteuid() || info.st_nlink > 0))
        file_close(&file);
    return file;
}

static void find_in_memory(struct daemon *daemon, const char *pid)
{
    struct traces *traces = daemon->traces;
    int file = open_in_memory(daemon, pid);
    struct buf storage = {0};
    struct run_request order;

    /* A job's process has the file too, until it starts. */
    if (read_job_order(file, &order, &storage) &&
        runfile_is_locked_by(file, (pid_t)strtol(pid, NULL, 10)))
        *ARRAY_PUSH(traces->items, traces->count) = (struct found){order.id, file, false};
    else
        file_close(&file);
    buf_destroy(&storage);
}

static void find_on_disk(struct daemon *daemon, const char *name)
{
    struct traces *traces = daemon->traces;
    struct error ignored;
    int64_t id;

    if (number_parse(name, 1, INT64_MAX, &id, &ignored))
        *ARRAY_PUSH(traces->items, traces->count) = (struct found){id, -1, false};
}

static void search(struct daemon *daemon, const char *path,
                   void (*find)(struct daemon *, const char *name))
{
    struct directory directory;
    struct error ignored;

    directory_list(path, &directory, &ignored);
    for (size_t i = 0; i < directory.count; i++)
        find(daemon, directory.names[i]);
    directory_destroy(&directory);
}

static struct trace open_trace(struct daemon *daemon, int64_t id, const struct found *found)
{
    if (found && found->memory_file >= 0)
        return (struct trace){id, fcntl(found->memory_file, F_DUPFD_CLOEXEC, 0), false};
    return (struct trace){id, launcher_open_file(daemon, id), true};
}

static bool is_going(int file)
{
    return file >= 0 && runfile_is_supervised(file);
}

int64_t orphans_gather(struct daemon *daemon)
{
    struct traces *traces = daemon->traces = mem_zalloc(sizeof(*traces));
    char *path = daemon_path(daemon, LAUNCHER_DIRECTORY);
    int64_t highest = 0;

    search(daemon, path, find_on_disk);
    free(path);
    /* Only a daemon that had to go on without records keeps a job's file in memory. */
    if (daemon->engine.unrecorded_until.ms)
        search(daemon, "/proc", find_in_memory);
    if (traces->count > 0)
        qsort(traces->items, traces->count, sizeof(*traces->items), order_numbers);
    for (size_t i = traces->count; !highest && i-- > 0;) {
        struct trace trace = open_trace(daemon, traces->items[i].id, &traces->items[i]);

        highest = is_going(trace.file) ? trace.id : 0;
        file_close(&trace.file);
    }
    return highest;
}

/* Wait until its supervisor has either started the run or given it up. */
static bool may_have_started(struct daemon *daemon, const struct trace *trace)
{
    struct traces *traces = daemon->traces;

    if (daemon->options.inspect)
        return !is_waiting(trace->file);
    if (!traces->patience_ends.ms)
        traces->patience_ends.ms = clock_mono().ms + PATIENCE_MS;
    while (is_waiting(trace->file)) {
        if (runfile_lock(trace->file) && is_waiting(trace->file)) {
            launcher_remove_file(daemon, trace->id);
            return false;
        }
        if (clock_mono().ms >= traces->patience_ends.ms)
            break;
        poll(NULL, 0, 1);
    }
    return true;
}

bool orphans_take(struct daemon *daemon, int64_t id, struct trace *trace)
{
    const struct traces *traces = daemon->traces;
    struct found *found =
        traces->count ? bsearch(&id, traces->items, traces->count, sizeof(*found), order_numbers)
                      : NULL;

    *trace = open_trace(daemon, id, found);
    if (found)
        found->taken = true;
    if (trace->file < 0)
        return errno != ENOENT;
    if (!may_have_started(daemon, trace))
        file_close(&trace->file);
    return trace->file >= 0;
}

void orphans_offer(struct daemon *daemon,
                   bool (*take)(struct daemon *, const struct trace *, const struct run_request *))
{
    for (size_t i = 0; i < daemon->traces->count; i++) {
        struct found *found = &daemon->traces->items[i];
        struct buf storage = {0};
        struct run_request order;

        if (found->taken)
            continue;
        struct trace trace = open_trace(daemon, found->id, found);
        found->taken = is_going(trace.file) && may_have_started(daemon, &trace) &&
                       read_job_order(trace.file, &order, &storage) && take(daemon, &trace, &order);
        if (!found->taken)
            file_close(&trace.file);
        buf_destroy(&storage);
    }
}

void orphans_sweep(struct daemon *daemon)
{
    for (size_t i = 0; i < daemon->traces->count; i++) {
        if (!daemon->traces->items[i].taken)
            launcher_remove_file(daemon, daemon->traces->items[i].id);
    }
    orphans_destroy(daemon);
}

void orphans_destroy(struct daemon *daemon)
{
    if (!daemon->traces)
        return;
    for (size_t i = 0; i < daemon->traces->count; i++)
        file_close(&daemon->traces->items[i].memory_file);
    free(daemon->traces->items);
    free(daemon->traces);
    daemon->traces = NULL;
}
