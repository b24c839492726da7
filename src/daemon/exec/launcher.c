#include "daemon/exec/launcher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"
#include "daemon/exec/forker.h"
#include "daemon/persist/stamp.h"
#include "sys/file.h"

/* For a supervisor that cannot be reached yet, or lives in another pid namespace. */
#define RETRY_MS 20
#define RETRY_MAX_MS SECOND_MS

struct launcher {
    struct forker forker;
    int directory;
    struct list urgent, pending; /* not yet sent to the template; the first are released */
    struct list sent;
    size_t in_memory; /* jobs whose files are */
};

struct process {
    struct daemon *daemon;
    struct list_node node;
    struct run_request order;
    struct phrase slot;
    char name[JOB_NAME_MAX + 1];
    process_ended *ended;
    void *context;

    int file;
    int watched;  /* the control pipe, or an adopted supervisor's pidfd */
    int far_end;  /* of the pipe, until it is sent */
    bool on_disk; /* else the file is in memory */
    bool adopted, released, stopping, in_memory;
    aeTimeEventId timer;
    int64_t retry_ms;
};

static struct phrase file_name(int64_t id)
{
    struct phrase name;

    snprintf(name.text, sizeof(name.text), "%" PRId64, id);
    return name;
}

static int open_file(const struct launcher *launcher, int64_t id, int flags)
{
    return openat(launcher->directory, file_name(id).text, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW,
                  0600);
}

int launcher_open_file(const struct daemon *daemon, int64_t id)
{
    errno = ENOENT;
    return daemon->launcher->directory < 0 ? -1 : open_file(daemon->launcher, id, 0);
}

struct phrase launcher_memory_name(const struct daemon *daemon)
{
    struct stat info = {0};
    struct phrase name;

    /* Whatever path leads to the state, and unlike that of any other daemon. */
    fstat(daemon->launcher->directory, &info);
    snprintf(name.text, sizeof(name.text), "aecron-run-%016" PRIx64,
             hash_number(info.st_dev, info.st_ino));
    return name;
}

void launcher_remove_file(struct daemon *daemon, int64_t id)
{
    unlinkat(daemon->launcher->directory, file_name(id).text, 0);
}

bool launcher_start(struct daemon *daemon, struct error *err)
{
    struct launcher *launcher = daemon->launcher = mem_zalloc(sizeof(*launcher));
    char *path = daemon_path(daemon, LAUNCHER_DIRECTORY);
    bool ok = daemon->options.inspect || file_make_directory(path, 0700, err);

    launcher->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    if (!daemon->options.inspect)
        ok = ok && (launcher->directory >= 0 || error_errno(err, "cannot open %s", path)) &&
             forker_start(&launcher->forker, daemon, err);
    free(path);
    return ok;
}

void launcher_destroy(struct daemon *daemon)
{
    struct launcher *launcher = daemon->launcher;

    if (!launcher)
        return;
    struct list *lists[] = {&launcher->urgent, &launcher->pending, &launcher->sent};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        LIST_EACH (process, lists[i], struct process, node.link)
            launcher_free(process, process->released);
    }
    forker_stop(&launcher->forker);
    file_close(&launcher->directory);
    free(launcher);
}

static struct process *process_new(struct daemon *daemon, process_ended *ended, void *context)
{
    struct process *process = mem_zalloc(sizeof(*process));

    *process = (struct process){.daemon = daemon,
                                .ended = ended,
                                .context = context,
                                .file = -1,
                                .watched = -1,
                                .far_end = -1,
                                .retry_ms = RETRY_MS};
    return process;
}

static void stop_watching(struct process *process)
{
    aeEventLoop *loop = process->daemon->loop;

    if (process->watched >= 0)
        aeDeleteFileEvent(loop, process->watched, AE_READABLE);
    file_close(&process->watched);
    file_close(&process->far_end);
    aeDeleteTimeEvent(loop, process->timer);
    process->timer = 0;
}

/* Drop what an attempt to order a supervisor left. */
static void reset(struct process *process, bool keep_file)
{
    stop_watching(process);
    if (process->on_disk && !keep_file)
        launcher_remove_file(process->daemon, process->order.id);
    process->on_disk = false;
    file_close(&process->file);
}

void launcher_free(struct process *process, bool keep_file)
{
    reset(process, keep_file);
    process->daemon->launcher->in_memory -= process->in_memory;
    list_node_move(&process->node, NULL);
    free((char *)process->order.cluster);
    free(process);
}

static void give_up(struct process *process, const char *cause)
{
    struct run_status progress = {.phase = PHASE_WAITING};

    reset(process, false);
    /* If it was only being got ready, it is ordered again when it is released. */
    list_node_move(&process->node, &process->daemon->launcher->sent);
    if (!process->released)
        return;
    snprintf(progress.message, sizeof(progress.message), "%s", cause);
    process->ended(process->daemon, process->context, &progress);
}

static void conclude(struct process *process)
{
    struct run_status progress;

    stop_watching(process);
    if (process->file < 0 || !runfile_read_status(process->file, &progress))
        progress = (struct run_status){.phase = process->released ? PHASE_STARTED : PHASE_WAITING};
    if (progress.phase == PHASE_WAITING || !process->released)
        give_up(process, "its supervisor could not be started, or was killed");
    else
        process->ended(process->daemon, process->context, &progress);
}

static void on_gone(aeEventLoop *loop, int fd, void *data, int mask)
{
    (void)loop, (void)fd, (void)mask;
    conclude(data);
}

static bool signal_supervisor(const struct process *process)
{
    int pidfd = process->file < 0 ? -1 : runfile_open_supervisor(process->file);
    bool sent = pidfd >= 0 && syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0) == 0;

    file_close(&pidfd);
    return sent;
}

static bool watch(struct process *process)
{
    return process->watched >= 0 && aeCreateFileEvent(process->daemon->loop, process->watched,
                                                      AE_READABLE, on_gone, process) == AE_OK;
}

static bool has_gone(const struct process *adopted)
{
    return adopted->file < 0 || runfile_lock(adopted->file);
}

static int64_t on_retry(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct process *process = data;

    (void)loop, (void)id;
    if (process->adopted && process->watched < 0) {
        if (has_gone(process)) {
            conclude(process);
            return AE_NOMORE;
        }
        process->watched = runfile_open_supervisor(process->file);
        if (!watch(process))
            file_close(&process->watched);
    }
    process->stopping = process->stopping && !signal_supervisor(process);
    if (!process->stopping && (process->watched >= 0 || !process->adopted)) {
        process->timer = 0;
        return AE_NOMORE;
    }
    return process->retry_ms = MIN(process->retry_ms * 2, RETRY_MAX_MS);
}

static void retry_soon(struct process *process, int64_t ms)
{
    if (!process->timer)
        process->timer = aeCreateTimeEvent(process->daemon->loop, ms, on_retry, process, NULL);
}

void launcher_stop(struct process *process)
{
    process->stopping = !signal_supervisor(process);
    if (process->stopping)
        retry_soon(process, RETRY_MS);
}

struct process *launcher_prepare(struct daemon *daemon, const struct run_request *order,
                                 process_ended *ended, void *context)
{
    struct process *process = process_new(daemon, ended, context);

    process->order = *order;
    snprintf(process->slot.text, sizeof(process->slot.text), "%s", order->slot ? order->slot : "");
    process->order.slot = process->slot.text;
    snprintf(process->name, sizeof(process->name), "%s", order->name);
    process->order.name = process->name;
    process->order.cluster = mem_strdup(order->cluster);
    list_node_move(&process->node, &daemon->launcher->pending);
    return process;
}

static bool let_go(struct process *process)
{
    return write(process->watched, "", 1) == 1;
}

void launcher_release(struct process *process)
{
    struct launcher *launcher = process->daemon->launcher;

    process->released = true;
    if (process->node.list == &launcher->sent && process->on_disk && let_go(process))
        return;
    reset(process, false);
    list_node_move(&process->node, &launcher->urgent);
}

struct process *launcher_run(struct daemon *daemon, const struct run_request *order,
                             process_ended *ended, void *context)
{
    struct process *process = launcher_prepare(daemon, order, ended, context);

    launcher_release(process);
    return process;
}

static bool write_file(struct process *process, struct error *err)
{
    struct launcher *launcher = process->daemon->launcher;

    if (process->order.task == TASK_JOB) {
        process->file = open_file(launcher, process->order.id, O_CREAT | O_EXCL);
        process->on_disk = process->file >= 0;
        if (process->on_disk && runfile_write_request(process->file, &process->order))
            return true;
        error_format(err, errno, "cannot write its file in %s/runs",
                     process->daemon->options.state_dir);
        reset(process, false);
        /* A job may be what frees the disk, so it runs, with the marker in place of a file. */
        if (!process->released || !marker_cover_now(process->daemon))
            return false;
        launcher->in_memory += !process->in_memory;
        process->in_memory = true;
    }
    process->file = memfd_create(launcher_memory_name(process->daemon).text, MFD_CLOEXEC);
    return (process->file >= 0 && runfile_write_request(process->file, &process->order)) ||
           error_errno(err, "cannot make its file in memory");
}

static bool make_pipe(struct process *process, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    process->far_end = ends[0];
    process->watched = ends[1];
    return (watch(process) && (!process->released || let_go(process))) ||
           error_errno(err, "cannot use a pipe");
}

static void send_order(struct launcher *launcher, struct process *process)
{
    struct error err;

    /* One that the template had no room for is ready as it is. */
    bool ready = process->far_end >= 0 || (write_file(process, &err) && make_pipe(process, &err));
    if (ready && forker_send(&launcher->forker, process->file, process->far_end, &err)) {
        file_close(&process->far_end);
        list_node_move(&process->node, &launcher->sent);
        if (process->stopping)
            retry_soon(process, RETRY_MS);
    } else if (!launcher->forker.full) {
        give_up(process, err.text);
    }
}

void launcher_work(struct daemon *daemon, bool all)
{
    struct launcher *launcher = daemon->launcher;

    while (!launcher->forker.full && (launcher->urgent.first || launcher->pending.first)) {
        struct list *list = launcher->urgent.first ? &launcher->urgent : &launcher->pending;
        send_order(launcher, LIST_FIRST_ITEM(list, struct process, node.link));
        if (!all && aeSliceIsOver(daemon->loop)) {
            aeSkipNextWait(daemon->loop);
            return;
        }
    }
}

int launcher_file(const struct process *process)
{
    return process->file;
}

size_t launcher_jobs_in_memory(const struct daemon *daemon)
{
    return daemon->launcher->in_memory;
}

struct process *launcher_adopt(struct daemon *daemon, const struct trace *trace,
                               process_ended *ended, void *context)
{
    struct process *process = process_new(daemon, ended, context);

    process->order.id = trace->id;
    process->adopted = process->released = true;
    process->file = trace->file;
    process->on_disk = trace->on_disk && trace->file >= 0;
    process->in_memory = !trace->on_disk;
    daemon->launcher->in_memory += process->in_memory;
    list_node_move(&process->node, &daemon->launcher->sent);
    if (!daemon->options.inspect)
        retry_soon(process, 0);
    return process;
}

void launcher_conclude_gone(struct daemon *daemon)
{
    LIST_EACH (process, &daemon->launcher->sent, struct process, node.link) {
        if (process->adopted && has_gone(process))
            conclude(process);
    }
}
