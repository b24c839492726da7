#include "run/supervisor.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"
#include "run/capture.h"
#include "run/control.h"
#include "run/login/session.h"
#include "run/runfile-v2.h"
#include "run/task.h"
#include "sys/file.h"
#include "sys/process.h"

/* Exiting frees whatever the runs have allocated, and bounds the numbers in output_file.c. */
#define RUNS_MAX 40

static bool move_fd(int from, int to)
{
    return from == to || (dup3(from, to, O_CLOEXEC) == to && close(from) == 0);
}

static void leave_template(void)
{
    sigset_t all;

    /* Once the run file is locked, the daemon may send SIGTERM. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    /* If the template was stopped along with this process, the daemon kills the template. */
    prctl(PR_SET_PDEATHSIG, (long)SIGCONT);
    /* While this end of the template's socket is open, the daemon cannot see the template die. */
    process_silence(STDIN_FILENO);
}

/* Put a locked file with `content` at RUN_FD, in place of the memfd. */
static bool create_run_file(const char *path, const struct buf *content, struct error *err)
{
    close(RUN_FD);
    /* Without O_NOATIME, the daemon's reads of the file could wait for the disk. */
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW | O_NOATIME | O_CLOEXEC, 0600);
    /* The descriptor moves first, because closing any copy of it would release the lock. */
    if (fd >= 0 && move_fd(fd, RUN_FD) && runfile_lock(RUN_FD) &&
        runfile_write_at(RUN_FD, content->data, content->len, 0))
        return true;
    error_format(err, errno, "cannot write the run file %s", path);
    if (fd >= 0)
        unlink(path);
    return false;
}

static bool take_request(struct run_request *request, struct buf *storage, struct error *err)
{
    if (!runfile_read_request(RUN_FD, request, storage))
        return error_set(
            err, "aecron-run cannot read the run request; restart aecrond if it was just upgraded");
    if (request->path)
        return create_run_file(request->path, storage, err);
    return runfile_lock(RUN_FD) || error_errno(err, "cannot lock the run file in memory");
}

/* Processes that the job left behind would die at their next write if the pipe had no reader. The
 * reader belongs to the job's user, and so counts against that user's limit on processes. */
static void leave_drainer(int output, const struct account *account)
{
    char chunk[16 * KIB];
    struct error ignored;

    if (fork() != 0)
        return;
    dup2(output, STDIN_FILENO);
    fcntl(STDIN_FILENO, F_SETFL, 0);
    process_close_from(STDOUT_FILENO);
    if (account->foreign && (setgroups(0, NULL) < 0 || !account_become(account, &ignored)))
        _exit(EXIT_FAILURE);
    process_reset_signals();
    while (read(STDIN_FILENO, chunk, sizeof(chunk)) > 0)
        continue;
    _exit(EXIT_SUCCESS);
}

static void supervise(struct supervised_run *run, size_t request_end, struct title title)
{
    if (run->request.task == TASK_JOB)
        title_set(title, "aecron-run: %s (run %lld)", run->request.name,
                  (long long)run->request.id);
    if (template_answer_ready(CONTROL_FD, RUN_FD)) {
        job_unpack(&run->job, run->request.def);
        run->container &= run->request.owner == OWNER_ADMIN;
        if (run->request.output_limit)
            run->job.max_output = MIN(run->job.max_output, run->request.output_limit);
        run->capture = capture_plan(request_end, run->job.max_output);
        task_perform(run);
    }
    control_remove_unreleased(run->request.path);
}

/* `aectl ps` counts the CPU time of a supervisor's past children, in ticks, as the present run's.
 */
static bool has_left_nothing(const struct supervised_run *run)
{
    siginfo_t child;
    struct tms used;

    times(&used);
    return used.tms_cutime + used.tms_cstime == 0 && run->output[0] < 0 && run->errors[0] < 0 &&
           waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0 && errno == ECHILD;
}

/* Serve the request at RUN_FD. True if the daemon has been told that another may follow. */
static bool serve(struct supervised_run *run, struct title title)
{
    struct buf storage = {0};
    struct error err;

    if (take_request(&run->request, &storage, &err))
        supervise(run, storage.len, title);
    else
        template_answer_no_file(CONTROL_FD, &err);
    buf_destroy(&storage);
    draft_destroy(&run->unit_arguments);
    /* In this order: when the daemon hears of the end, the lock is free. */
    close(RUN_FD);
    if (run->request.is_plain && run->earlier_runs + 1 < RUNS_MAX && has_left_nothing(run) &&
        template_answer_spare(CONTROL_FD))
        return true;
    close(CONTROL_FD);
    if (run->output[0] >= 0)
        leave_drainer(run->output[0], &run->account);
    if (run->errors[0] >= 0)
        leave_drainer(run->errors[0], &run->account);
    session_close(run->session);
    return false;
}

void supervisor_main(int request_fd, int control_fd, bool container, struct title title)
{
    char **own_environment = environ;

    leave_template();
    for (int count = 0; move_fd(request_fd, RUN_FD) && move_fd(control_fd, CONTROL_FD); count++) {
        struct supervised_run run = {
            .container = container,
            .supervisor = getpid(),
            .earlier_runs = count,
            .deadman = {{-1, -1}},
            .input = -1,
            .output = {-1, -1},
            .errors = {-1, -1},
            .output_file = -1,
            .timer = -1,
            .lease = {.agent = -1, .timer = -1},
        };
        if (!serve(&run, title))
            return;
        free(run.report);
        free(run.child_stack);
        /* The job's process has set this to its own environment. */
        environ = own_environment;
        process_close_from(CONTROL_FD + 1);
        title_set(title, "aecron-run: spare");
        if (!template_receive(CONTROL_FD, &request_fd, &control_fd))
            return;
        /* Until the next run file is locked, no signal can be meant for that run. A pending SIGTERM
         * would stop it, and a SIGCHLD would end the wait in spawn_in_own_memory(). */
        process_discard_signals(0);
    }
}
