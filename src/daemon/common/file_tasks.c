#include "daemon/common/file_tasks.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/units.h"
#include "daemon/common/silent_paths.h"
#include "sys/file.h"

#define PIECE_BYTES (256 * KIB)

struct file_tasks {
    aeEventLoop *loop;
    const struct events *events;
    struct silent_paths *silent;
    struct list abandoned;
    int64_t epoch;
};

struct file_task {
    struct file_tasks *tasks;
    enum file_task_state state;
    file_task_proc *proc;
    void *context;
    int socket; /* -1 once it is over */
    pid_t pid;

    struct buf out;
    size_t sent;
    int inotify; /* until it has been sent */
    bool request_is_ended;

    struct buf in;
    struct file_record all; /* the answers are its data */
    size_t taken;

    struct list_node node; /* among the abandoned */
    bool *busy;
};

static void advance_epoch(struct file_tasks *tasks)
{
    tasks->epoch++;
    aeSkipNextWait(tasks->loop);
}

static void on_path_released(void *context)
{
    struct file_tasks *tasks = context;

    advance_epoch(tasks);
    events_raise_bare(tasks->events, EVENT_STATUS);
}

struct file_tasks *file_tasks_new(aeEventLoop *loop, struct helpers *helpers,
                                  const struct events *events)
{
    struct file_tasks *tasks = mem_zalloc(sizeof(*tasks));

    *tasks = (struct file_tasks){
        loop, events, .silent = silent_paths_new(loop, helpers, on_path_released, tasks)};
    return tasks;
}

void file_tasks_free(struct file_tasks *tasks)
{
    if (!tasks)
        return;
    LIST_EACH (task, &tasks->abandoned, struct file_task, node.link)
        file_task_free(task);
    silent_paths_free(tasks->silent);
    free(tasks);
}

int64_t file_tasks_epoch(const struct file_tasks *tasks)
{
    return tasks->epoch;
}

/* Gives the socket, which the loop no longer watches, or -1. */
static int take_socket(struct file_task *task)
{
    int socket = task->socket;

    if (socket >= 0)
        aeDeleteFileEvent(task->tasks->loop, socket, AE_READABLE | AE_WRITABLE);
    task->socket = -1;
    return socket;
}

static void end(struct file_task *task, enum file_task_state state)
{
    int socket = take_socket(task);

    file_close(&socket);
    buf_destroy(&task->out);
    task->state = state;
}

/* Put a result with this error in the place of the helper's answers. */
static void fail(struct file_task *task, enum file_task_state state, const struct error *err)
{
    int error = state == FILE_TASK_SILENT ? FILES_ERROR_SILENT : EIO;

    buf_clear(&task->in);
    file_record_put_text(&task->in, (struct file_record){TELL_RESULT, .error = error}, err->text);
    task->all = (struct file_record){.data = task->in.data, .size = task->in.len};
    end(task, state);
}

static void receive(struct file_task *task)
{
    ssize_t got =
        recv(task->socket, buf_reserve(&task->in, PIECE_BYTES), PIECE_BYTES, MSG_DONTWAIT);
    struct error err;
    size_t offset = 0;

    if (got < 0 && errno == EAGAIN)
        return;
    if (got <= 0) {
        error_format(&err, 0, FILES_PROGRAM " ended without an answer");
        fail(task, FILE_TASK_FAILED, &err);
        return;
    }
    buf_set_len(&task->in, task->in.len + (size_t)got);
    if (!file_record_take(task->in.data, task->in.len, &offset, &task->all))
        return;
    if (task->all.kind == TELL_ALL) {
        end(task, FILE_TASK_ANSWERED);
        return;
    }
    silent_paths_add(task->tasks->silent, task->all.name, take_socket(task), task->pid);
    error_format(&err, 0, FILES_SILENT_FORMAT, task->all.name);
    fail(task, FILE_TASK_SILENT, &err);
}

/* A helper that has died is noticed by receive(). */
static void send_some(struct file_task *task)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec rest = {task->out.data + task->sent, task->out.len - task->sent};
    struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};

    if (task->inotify >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof(control);
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        *header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), &task->inotify, sizeof(int));
    }
    ssize_t sent = sendmsg(task->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        shutdown(task->socket, SHUT_RDWR);
    if (sent <= 0)
        return;
    task->inotify = -1;
    task->sent += (size_t)sent;
    if (task->sent == task->out.len) {
        buf_clear(&task->out);
        task->sent = 0;
    }
}

static void on_readable(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct file_task *task = data;

    (void)loop, (void)fd, (void)mask;
    receive(task);
    if (task->state != FILE_TASK_RUNNING && task->proc)
        task->proc(task->context);
}

static void on_writable(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct file_task *task = data;

    (void)mask;
    if (task->out.len > 0)
        send_some(task);
    if (task->out.len > 0)
        return;
    aeDeleteFileEvent(loop, fd, AE_WRITABLE);
    if (!task->request_is_ended && task->proc)
        task->proc(task->context);
}

static void listen_for(struct file_task *task, int mask, aeFileProc *proc)
{
    struct error err;

    if (aeCreateFileEvent(task->tasks->loop, task->socket, mask, proc, task) == AE_OK)
        return;
    error_format(&err, errno, "cannot wait for " FILES_PROGRAM);
    fail(task, FILE_TASK_FAILED, &err);
}

struct file_task *file_task_start(struct file_tasks *tasks, int inotify, file_task_proc *proc,
                                  void *context)
{
    struct file_task *task = mem_zalloc(sizeof(*task));
    struct error err;

    *task =
        (struct file_task){.tasks = tasks, .proc = proc, .context = context, .inotify = inotify};
    task->socket = silent_paths_start_helper(tasks->silent, &task->out, &task->pid, &err);
    if (task->socket < 0)
        fail(task, FILE_TASK_FAILED, &err);
    else
        listen_for(task, AE_READABLE, on_readable);
    return task;
}

void file_task_free(struct file_task *task)
{
    if (!task)
        return;
    end(task, FILE_TASK_FAILED);
    list_node_move(&task->node, NULL);
    buf_destroy(&task->in);
    free(task);
}

static void end_abandoned(void *context)
{
    struct file_task *task = context;
    struct file_tasks *tasks = task->tasks;

    if (task->busy)
        *task->busy = false;
    file_task_free(task);
    advance_epoch(tasks);
}

void file_task_abandon(struct file_task *task, bool *busy)
{
    task->busy = busy;
    task->proc = end_abandoned;
    task->context = task;
    list_node_move(&task->node, &task->tasks->abandoned);
    if (task->state != FILE_TASK_RUNNING)
        end_abandoned(task);
}

void file_task_ask(struct file_task *task, const struct file_record *request)
{
    if (task->state != FILE_TASK_RUNNING)
        return;
    file_record_put(&task->out, request);
    if (!(aeGetFileEvents(task->tasks->loop, task->socket) & AE_WRITABLE))
        listen_for(task, AE_WRITABLE, on_writable);
}

void file_task_end_request(struct file_task *task)
{
    task->request_is_ended = true;
    file_task_ask(task, &(struct file_record){.kind = ASK_END});
}

void file_task_wait(struct file_task *task)
{
    while (task->state == FILE_TASK_RUNNING) {
        struct pollfd ready = {task->socket, .events = task->out.len ? POLLIN | POLLOUT : POLLIN};
        poll(&ready, 1, -1);
        if (ready.revents & POLLOUT)
            send_some(task);
        if (ready.revents & ~POLLOUT)
            receive(task);
    }
}

enum file_task_state file_task_state(const struct file_task *task)
{
    return task->state;
}

bool file_task_next(struct file_task *task, struct file_record *answer)
{
    return task->state != FILE_TASK_RUNNING &&
           file_record_take(task->all.data, task->all.size, &task->taken, answer);
}
