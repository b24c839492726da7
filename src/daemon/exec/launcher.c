#include "daemon/exec/launcher.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "daemon/exec/forker.h"
#include "daemon/exec/output_watch.h"
#include "daemon/exec/tether.h"
#include "job/job.h"
#include "run/template.h"
#include "sys/file.h"

/* This bounds the descriptors that are in transit, and keeps an urgent request from waiting behind
 * a thousand others. */
#define ASKED_MAX 64

/* The template forks in order, so a request of the admin's waits for this many of users' at most.
 */
#define USERS_ASKED_MAX 4

/* Each state has a list of the processes that are in it. */
enum process_state {
    PROCESS_IDLE,        /* getting it ready failed, so that is tried again at its release */
    PROCESS_QUEUED,      /* it is to be asked for */
    PROCESS_URGENT,      /* the same, and it has been released */
    PROCESS_USER_QUEUED, /* these two again, for any owner but the admin */
    PROCESS_USER_URGENT,
    PROCESS_UNCOVERED, /* it can have no file on the disk, and waits for the commit stamp */
    PROCESS_ASKED,     /* its supervisor has yet to answer */
    PROCESS_READY,     /* its supervisor waits for the release */
    PROCESS_HELD,      /* it has been released, but the daemon has lost its lock */
    PROCESS_RUNNING,
    PROCESS_STOPPED, /* before it could start; `ended` has yet to be called */
    PROCESS_ENDED,
    PROCESS_STATES,
};

struct launcher {
    struct launcher_parts parts;
    aeEventLoop *loop;
    struct forker forker;
    struct output_watch output_watch;
    struct list processes[PROCESS_STATES];
    bool is_held;
};

struct process {
    struct launcher *launcher;
    enum process_state state;
    struct list_node node;
    process_ended *ended;
    void *context;

    struct run_request request;
    struct phrase slot;
    char name[JOB_NAME_MAX + 1];
    bool is_released;
    struct wall needs_cover; /* since when the commit stamp stands in for its file; or 0 */

    struct run_file file;
    int control;           /* the socket to its supervisor, or -1 */
    struct tether *tether; /* for a supervisor that was adopted or is being stopped; or NULL */
};

static void enter(struct process *process, enum process_state state)
{
    process->state = state;
    list_node_move(&process->node, &process->launcher->processes[state]);
}

static void enqueue(struct process *process)
{
    if (process->request.owner == OWNER_ADMIN)
        enter(process, process->is_released ? PROCESS_URGENT : PROCESS_QUEUED);
    else
        enter(process, process->is_released ? PROCESS_USER_URGENT : PROCESS_USER_QUEUED);
}

static struct process *first_in(const struct launcher *launcher, enum process_state state)
{
    return LIST_FIRST_ITEM(&launcher->processes[state], struct process, node.link);
}

static struct process *process_new(struct launcher *launcher, process_ended *ended, void *context)
{
    struct process *process = mem_zalloc(sizeof(*process));

    *process = (struct process){
        .launcher = launcher, .ended = ended, .context = context, .file.fd = -1, .control = -1};
    return process;
}

static void let_go_of_supervisor(struct process *process)
{
    if (process->control >= 0)
        aeDeleteFileEvent(process->launcher->loop, process->control, AE_READABLE);
    file_close(&process->control);
    tether_free(process->tether);
    process->tether = NULL;
}

/* A supervisor that is called off removes its own file. The file is closed here first, because the
 * last close of a removed file waits for the disk. */
static void call_off(struct process *process)
{
    run_file_destroy(&process->file);
    let_go_of_supervisor(process);
}

static void rely_on_stamp(struct process *process)
{
    struct launcher *launcher = process->launcher;

    launcher->parts.persist->cover->runs_without_files += !process->needs_cover.ms;
    process->needs_cover = aeWallNow(launcher->loop);
}

void launcher_forget(struct process *process)
{
    call_off(process);
    process->launcher->parts.persist->cover->runs_without_files -= process->needs_cover.ms != 0;
    list_node_move(&process->node, NULL);
    free((char *)process->request.cluster);
    free(process);
}

struct run_file launcher_take_file(struct process *process)
{
    struct run_file file = process->file;

    process->file = (struct run_file){.fd = -1};
    launcher_forget(process);
    return file;
}

/* No supervisor is at work on it, and nothing has run. */
static void give_up(struct process *process, const char *cause)
{
    struct run_status status = {.phase = PHASE_WAITING};

    if (process->file.path)
        writer_remove(process->launcher->parts.persist->process->writer, process->file.path);
    call_off(process);
    enter(process, process->is_released ? PROCESS_ENDED : PROCESS_IDLE);
    if (!process->is_released)
        return;
    snprintf(status.message, sizeof(status.message), "%s", cause);
    process->ended(process->context, &status);
}

static void on_supervisor_gone(void *context)
{
    struct process *process = context;
    struct run_status status = {.phase = PHASE_WAITING};

    if (process->state == PROCESS_RUNNING && !runfile_read_status(process->file.fd, &status))
        status = (struct run_status){.phase = PHASE_STARTED};
    if (status.phase == PHASE_WAITING) {
        give_up(process, "its supervisor could not be started, or was killed");
        return;
    }
    let_go_of_supervisor(process);
    enter(process, PROCESS_ENDED);
    process->ended(process->context, &status);
}

/* Its supervisor is ready, and it has been released. */
static void start(struct process *process)
{
    if (process->request.task == TASK_JOB &&
        !state_lock_holds(process->launcher->parts.persist->lock)) {
        enter(process, PROCESS_HELD);
    } else if (template_release(process->control)) {
        enter(process, PROCESS_RUNNING);
    } else {
        /* The end of the socket then reports that nothing ran. */
        shutdown(process->control, SHUT_WR);
        enter(process, PROCESS_READY);
    }
}

static void on_ready(struct process *process, int fd)
{
    process->file.fd = fd;
    if (!process->is_released) {
        enter(process, PROCESS_READY);
        return;
    }
    start(process);
    if (process->request.task == TASK_JOB)
        events_raise(process->launcher->parts.events,
                     &(struct event){.kind = EVENT_PROGRESS, .number = process->request.id});
}

static void on_no_file(struct process *process, const char *cause)
{
    bool may_go_in_memory = process->is_released && process->file.path;

    call_off(process);
    if (!may_go_in_memory) {
        give_up(process, cause);
        return;
    }
    rely_on_stamp(process);
    enter(process, PROCESS_UNCOVERED);
}

/* A supervisor that has been told to stop may not have read the signal yet, and so is let go. */
static void keep_as_spare(struct process *process)
{
    if (process->tether)
        return;
    aeDeleteFileEvent(process->launcher->loop, process->control, AE_READABLE);
    spares_add(&process->launcher->forker.spares, process->control);
    process->control = -1;
}

static void on_news(aeEventLoop *loop, int control, void *data, int mask)
{
    struct process *process = data;
    struct forker *forker = &process->launcher->forker;
    bool was_asked = process->state == PROCESS_ASKED;
    struct error cause;
    int fd;

    (void)loop, (void)mask;
    switch (template_hear(control, &fd, &cause)) {
    case SUPERVISOR_READY:
        on_ready(process, fd);
        break;
    case SUPERVISOR_NO_FILE:
        on_no_file(process, cause.text);
        break;
    case SUPERVISOR_SPARE:
        keep_as_spare(process);
        on_supervisor_gone(process);
        break;
    case SUPERVISOR_GONE:
        on_supervisor_gone(process);
        break;
    case SUPERVISOR_SILENT:
        return;
    }
    if (was_asked)
        forker_note_answer(forker);
}

static bool send_request(struct process *process, struct error *err)
{
    struct launcher *launcher = process->launcher;
    int request = memfd_create(run_files_memory_name(launcher->parts.files).text, MFD_CLOEXEC);
    int ends[2] = {-1, -1};
    bool ok =
        (request >= 0 && runfile_write_request(request, &process->request) &&
         socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 &&
         aeCreateFileEvent(launcher->loop, ends[0], AE_READABLE, on_news, process) == AE_OK) ||
        error_errno(err, "cannot ask for its supervisor");

    process->control = ends[0];
    ok = ok && forker_send(&launcher->forker, process->request.is_plain, request, ends[1], err);
    file_close(&request);
    file_close(&ends[1]);
    return ok;
}

static void ask(struct process *process)
{
    struct launcher *launcher = process->launcher;
    struct error err;

    process->file.id = process->request.id;
    if (process->request.task == TASK_JOB && !process->needs_cover.ms)
        process->file.path = run_files_new_path(launcher->parts.files, process->request.id);
    process->request.path = process->file.path;
    process->request.owner_name = owners_bound_name(launcher->parts.owners, process->request.owner);
    if (send_request(process, &err)) {
        enter(process, PROCESS_ASKED);
        return;
    }
    call_off(process);
    if (!launcher->forker.is_full)
        give_up(process, err.text);
}

static bool users_have_room(const struct launcher *launcher)
{
    size_t count = 0;

    LIST_EACH (process, &launcher->processes[PROCESS_ASKED], struct process, node.link)
        count += process->request.owner != OWNER_ADMIN;
    return count < USERS_ASKED_MAX;
}

static struct process *next_to_ask(const struct launcher *launcher)
{
    static const enum process_state order[] = {PROCESS_URGENT, PROCESS_USER_URGENT, PROCESS_QUEUED,
                                               PROCESS_USER_QUEUED};

    for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
        struct process *process = first_in(launcher, order[i]);
        if (process && (process->request.owner == OWNER_ADMIN || users_have_room(launcher)))
            return process;
    }
    return NULL;
}

void launcher_work(struct launcher *launcher)
{
    struct process *process;

    while ((process = first_in(launcher, PROCESS_STOPPED)))
        give_up(process, "it was stopped before it could start");
    while ((process = first_in(launcher, PROCESS_HELD)) &&
           state_lock_holds(launcher->parts.persist->lock))
        start(process);
    if (first_in(launcher, PROCESS_UNCOVERED))
        cover_request(launcher->parts.persist->cover);
    while (!launcher->is_held && !launcher->forker.is_full &&
           launcher->processes[PROCESS_ASKED].count < ASKED_MAX &&
           (process = next_to_ask(launcher))) {
        ask(process);
        if (aeSliceIsOver(launcher->loop)) {
            aeSkipNextWait(launcher->loop);
            return;
        }
    }
}

static void on_stamp(void *context, const struct event *stamp)
{
    struct launcher *launcher = context;
    struct process *process;
    struct error cause;

    if (stamp->text) {
        error_format(&cause, 0, "cannot write its file in %s, nor the commit stamp: %s",
                     launcher->parts.files->directory, stamp->text);
        while ((process = first_in(launcher, PROCESS_UNCOVERED)))
            give_up(process, cause.text);
        return;
    }
    LIST_EACH (waiting, &launcher->processes[PROCESS_UNCOVERED], struct process, node.link) {
        if (waiting->needs_cover.ms <= stamp->until.ms)
            enqueue(waiting);
        else /* in case the clock has been set back */
            waiting->needs_cover = aeWallNow(launcher->loop);
    }
}

struct process *launcher_prepare(struct launcher *launcher, const struct run_request *request,
                                 process_ended *ended, void *context)
{
    struct process *process = process_new(launcher, ended, context);

    process->request = *request;
    snprintf(process->slot.text, sizeof(process->slot.text), "%s",
             request->slot ? request->slot : "");
    process->request.slot = process->slot.text;
    snprintf(process->name, sizeof(process->name), "%s", request->name);
    process->request.name = process->name;
    process->request.cluster = mem_strdup(request->cluster);
    enqueue(process);
    return process;
}

void launcher_release(struct process *process)
{
    process->is_released = true;
    if (process->state == PROCESS_READY)
        start(process);
    else if (process->state != PROCESS_ASKED)
        enqueue(process);
}

struct process *launcher_run(struct launcher *launcher, const struct run_request *request,
                             process_ended *ended, void *context)
{
    struct process *process = launcher_prepare(launcher, request, ended, context);

    launcher_release(process);
    return process;
}

void launcher_stop(struct process *process)
{
    if (process->state == PROCESS_RUNNING) {
        if (!process->tether)
            process->tether = tether_new(process->launcher->loop, process->file.fd, NULL, NULL);
        tether_stop(process->tether);
    } else if (process->state != PROCESS_ENDED) {
        call_off(process);
        enter(process, PROCESS_STOPPED);
        aeSkipNextWait(process->launcher->loop);
    }
}

void launcher_kill(struct process *process)
{
    launcher_stop(process);
    if (process->state == PROCESS_RUNNING)
        tether_kill(process->tether);
}

int launcher_file(const struct process *process)
{
    return process->file.fd;
}

bool launcher_has_ended(const struct process *process)
{
    if (process->state != PROCESS_RUNNING)
        return false;
    runfile_signal_supervisor(process->file.fd, SIGCONT);
    return !runfile_is_supervised(process->file.fd);
}

bool launcher_follow(struct process *process)
{
    /* One that has no file yet raises the event when it gets one. */
    return process->file.fd < 0 ||
           output_watch_add(&process->launcher->output_watch, process->file.id, process->file.fd);
}

bool launcher_is_starting(const struct launcher *launcher)
{
    LIST_EACH (process, &launcher->processes[PROCESS_ASKED], struct process, node.link) {
        if (process->is_released)
            return true;
    }
    return first_in(launcher, PROCESS_URGENT) || first_in(launcher, PROCESS_USER_URGENT);
}

static bool has_lost_its_name(const struct run_file *file)
{
    return file->path && !identity_is_at(identity_of_fd(file->fd), file->path);
}

void launcher_check_files(struct launcher *launcher)
{
    static const enum process_state unstarted[] = {PROCESS_ASKED, PROCESS_READY, PROCESS_HELD};

    for (size_t i = 0; i < ARRAY_SIZE(unstarted); i++) {
        LIST_EACH (process, &launcher->processes[unstarted[i]], struct process, node.link) {
            if (has_lost_its_name(&process->file)) {
                call_off(process);
                enqueue(process);
            }
        }
    }
    LIST_EACH (process, &launcher->processes[PROCESS_RUNNING], struct process, node.link) {
        if (has_lost_its_name(&process->file)) {
            free(process->file.path);
            process->file.path = NULL;
            rely_on_stamp(process);
        }
    }
}

void launcher_hold(struct launcher *launcher, bool is_held)
{
    launcher->is_held = is_held;
}

struct process *launcher_adopt(struct launcher *launcher, struct run_file file,
                               process_ended *ended, void *context)
{
    struct process *process = process_new(launcher, ended, context);

    process->file = file;
    process->is_released = true;
    process->tether = tether_new(launcher->loop, file.fd, on_supervisor_gone, process);
    if (!file.path)
        rely_on_stamp(process);
    enter(process, PROCESS_RUNNING);
    return process;
}

void launcher_report_gone(struct launcher *launcher)
{
    LIST_EACH (process, &launcher->processes[PROCESS_RUNNING], struct process, node.link) {
        if (process->file.fd < 0 || runfile_lock(process->file.fd))
            on_supervisor_gone(process);
    }
}

struct launcher *launcher_new(const struct launcher_parts *parts)
{
    struct launcher *launcher = mem_zalloc(sizeof(*launcher));
    aeEventLoop *loop = parts->persist->database->engine->loop;

    *launcher = (struct launcher){
        .parts = *parts,
        .loop = loop,
        .output_watch = {.loop = loop, .events = parts->events, .inotify = -1},
    };
    forker_init(&launcher->forker, loop, parts->helpers, parts->container,
                &launcher->processes[PROCESS_ASKED]);
    events_subscribe(parts->events, EVENT_BIT(EVENT_STAMP), on_stamp, launcher);
    return launcher;
}

bool launcher_start(struct launcher *launcher, struct error *err)
{
    return forker_start(&launcher->forker, err);
}

void launcher_free(struct launcher *launcher)
{
    for (enum process_state state = 0; state < PROCESS_STATES; state++) {
        LIST_EACH (process, &launcher->processes[state], struct process, node.link)
            launcher_forget(process);
    }
    forker_stop(&launcher->forker);
    output_watch_destroy(&launcher->output_watch);
    free(launcher);
}
