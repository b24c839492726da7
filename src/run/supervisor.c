#include "run/supervisor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "run/child.h"
#include "run/control.h"
#include "run/require.h"
#include "run/session.h"
#include "run/watch.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/process.h"

#define PROBE_TIMEOUT_MS MINUTE_MS
#define LOOKUP_TIMEOUT_S 60
#define SHELL_NOT_FOUND 127

#define SAY(result, ...) snprintf((result)->message, sizeof((result)->message), __VA_ARGS__)

/* End a run in which no command ran. */
static void record(enum end_cause end_cause, int exit_code, const char *message)
{
    struct run_status result = {.end_cause = end_cause, .exit_code = exit_code, .finished = clock_wall()};

    if (end_cause != END_STOPPED)
        result.started = result.finished;
    memcpy(result.message, message, strnlen(message, sizeof(result.message) - 1));
    runfile_mark_ended(RUN_FD, &result);
}

/* Readable while SIGTERM is pending. */
static int open_stop_signal(void)
{
    sigset_t stop;

    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    return signalfd(-1, &stop, SFD_CLOEXEC);
}

/* False if the run was called off, or was stopped, which is then recorded. */
static bool wait_for_slot(void)
{
    int fd = open_stop_signal();
    enum verdict verdict = control_wait(fd);
    file_close(&fd);
    if (verdict == VERDICT_INTERRUPTED)
        record(END_STOPPED, -1, "");
    return verdict == VERDICT_GO;
}

/* A run that is called off has not failed, so an error waits for the slot. */
static void fail_at_slot(const char *message)
{
    if (wait_for_slot())
        record(END_ERROR, -1, message);
}

static void abandon(int number)
{
    if (number == SIGTERM)
        record(END_STOPPED, -1, "");
    else
        fail_at_slot("looking up the user, or PAM, took over a minute");
    _exit(EXIT_SUCCESS);
}

/* NSS and PAM can hang on a network, and only a signal handler gets out of them. */
static void allow_abandon(bool allow)
{
    struct sigaction action = {.sa_handler = allow ? abandon : SIG_DFL};
    sigset_t blocked;

    sigfillset(&blocked);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    action.sa_mask = blocked;
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    alarm(allow ? LOOKUP_TIMEOUT_S : 0);
    if (allow) {
        sigdelset(&blocked, SIGTERM);
        sigdelset(&blocked, SIGALRM);
        sigprocmask(SIG_SETMASK, &blocked, NULL);
    }
}

static bool move_fd(int from, int to)
{
    return from == to || (dup3(from, to, O_CLOEXEC) == to && close(from) == 0);
}

/* A memfd has no links either; it is told by its file system, which holds all memfds. */
static bool is_unlinked(int fd)
{
    struct stat file, memory;

    if (fstat(fd, &file) == 0 && file.st_nlink > 0)
        return false;
    int sample = memfd_create("sample", MFD_CLOEXEC);
    bool in_memory = sample >= 0 && fstat(sample, &memory) == 0 && memory.st_dev == file.st_dev;
    file_close(&sample);
    return !in_memory;
}

/* Become the only supervisor that the run has ever had at work. */
static bool take_over(int run_fd, int control_fd)
{
    struct run_status progress;
    sigset_t all;

    /* The lock makes this process known to the daemon, which may send SIGTERM at once. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    /* The descriptors move first, because closing any copy of one would release the lock. */
    if (!move_fd(run_fd, RUN_FD) || !move_fd(control_fd, CONTROL_FD) || !runfile_lock(RUN_FD))
        return false;
    /* While this end of the template's socket is open, the daemon cannot tell that it has died. */
    process_silence(STDIN_FILENO);
    return !is_unlinked(RUN_FD) && runfile_read_status(RUN_FD, &progress) &&
           progress.phase == PHASE_WAITING;
}

/* A file in memory takes input of any size at once, whether or not the job ever reads it. */
static bool open_input(struct run *run, struct error *err)
{
    const char *input = run->order.input ? run->order.input : run->job.input;

    if (!input) {
        run->input = open("/dev/null", O_RDONLY | O_CLOEXEC);
        return run->input >= 0 || error_errno(err, "cannot open /dev/null");
    }
    size_t size = run->order.input ? run->order.input_size : strlen(input);
    run->input = memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return (run->input >= 0 && file_write_fd(run->input, input, size) &&
            fcntl(run->input, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0 &&
            lseek(run->input, 0, SEEK_SET) == 0) ||
           error_errno(err, "cannot prepare the job's stdin");
}

static bool open_output(struct run *run, struct error *err)
{
    return (pipe2(run->output, O_CLOEXEC) == 0 &&
            fcntl(run->output[0], F_SETFL, O_NONBLOCK) == 0) ||
           error_errno(err, "cannot make a pipe for the job's output");
}

static bool open_timer(struct run *run, struct error *err)
{
    return !run->job.timeout_ms ||
           (run->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) >= 0 ||
           error_errno(err, "cannot make a timer for the timeout");
}

static bool watch_descendants(struct run *run, struct error *err)
{
    sigset_t wanted;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    sigaddset(&wanted, SIGCHLD);
    run->signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    return (run->signals >= 0 && prctl(PR_SET_CHILD_SUBREAPER, 1L) == 0) ||
           error_errno(err, "cannot watch the job's processes");
}

static bool share_report(struct run *run, struct error *err)
{
    run->report =
        mmap(NULL, sizeof(*run->report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return run->report != MAP_FAILED || error_errno(err, "cannot get memory for the run");
}

static bool open_account(struct run *run, struct error *err)
{
    allow_abandon(true);
    bool ok = account_for_job(run->order.owner, run->job.user, &run->account, err);
    /* Root's lines in crontabs name their user, and cron gives them a session too. */
    bool named_root = run->job.user && geteuid() == 0;
    if (ok && (run->account.foreign || named_root) && run->order.task != TASK_HELPER)
        ok = session_open(&run->account, &run->session, err);
    allow_abandon(false);
    return ok;
}

/* PAM comes last, because the user's limits then bind this process too. */
static bool (*const preparations[])(struct run *, struct error *) = {
    open_input, open_output, open_timer, watch_descendants, share_report, open_account,
};

static pid_t start_child(struct run *run, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(preparations); i++) {
        if (!preparations[i](run, err))
            return -1;
    }
    pid_t child = fork();
    if (child == 0)
        child_main(run);
    if (child < 0)
        error_format(err, errno, "cannot start a process");
    session_lift_limits(run->session);
    return child;
}

static void explain_probe(struct run_status *result)
{
    if (result->end_cause == END_TIMEOUT)
        SAY(result, "require.command took over %s", duration_text(PROBE_TIMEOUT_MS).text);
    else if (result->signal)
        SAY(result, "require.command was ended by signal %d", result->signal);
    else if (result->exit_code != 0)
        SAY(result, "require.command exited with %d", result->exit_code);
    /* One that was cut short has not shown that the condition holds, however it took the signal. */
    if (result->end_cause != END_EXITED)
        result->exit_code = -1;
}

static void explain(const struct run *run, struct run_status *result)
{
    if (run->report->failed) {
        result->end_cause = END_ERROR;
        result->exit_code = -1;
        SAY(result, "%s", run->report->error.text);
        return;
    }
    if (run->order.task == TASK_PROBE)
        explain_probe(result);
    size_t len = strlen(result->message);
    if (run->job.command && result->exit_code == SHELL_NOT_FOUND)
        snprintf(result->message + len, sizeof(result->message) - len,
                 "%sa command was not found in %s", len ? "; " : "", run->report->search_path);
}

static void run_command(struct run *run)
{
    struct run_status result;
    struct error err;
    pid_t child = start_child(run, &err);

    file_close(&run->output[1]);
    file_close(&run->input);
    if (child < 0) {
        file_close(&run->output[0]);
        fail_at_slot(err.text);
        return;
    }
    lease_started(&run->lease, child);
    watch_run(run, child, &result);
    if (result.started.ms) {
        explain(run, &result);
        /* In case the last write of the counts failed. */
        if (run->capture.extent.total > 0)
            runfile_add_output(RUN_FD, &run->capture, "", 0);

        runfile_mark_ended(RUN_FD, &result);
    } else if (result.end_cause == END_STOPPED) {
        record(END_STOPPED, -1, "");
    } else {
        fail_at_slot(run->report->failed
                         ? run->report->error.text
                         : "its process was killed or stopped before it could start");
    }
}

static void run_in_cluster(struct run *run)
{
    struct run_status result;

    lease_prepare(&run->lease, run->order.cluster);
    if (!wait_for_slot())
        return;
    int stop = open_stop_signal();
    bool won = lease_claim(&run->lease, stop, &result);
    file_close(&stop);
    if (!won) {
        if (!*run->order.cluster)
            SAY(&result, "the job has cluster: true, but the settings name no cluster");
        runfile_mark_ended(RUN_FD, &result);
        return;
    }
    run_command(run);
    if (runfile_read_status(RUN_FD, &result) && result.phase == PHASE_ENDED) {
        lease_finish(&run->lease, &run->job, run->order.attempt, &result);
        runfile_mark_ended(RUN_FD, &result);
    }
}

static void probe(struct run *run)
{
    struct job *job = &run->job;
    struct error why;

    if (!wait_for_slot())
        return;
    if (!require_host(job, REQUIRE_POWER_DIRECTORY, REQUIRE_LOAD_FILE, &why)) {
        record(END_EXITED, 1, why.text);
    } else if (!job->require.command) {
        record(END_EXITED, 0, "");
    } else {
        job->command = job->require.command;
        job->argv = (struct values){0};
        job->input = NULL;
        job->timeout_ms = PROBE_TIMEOUT_MS;
        run_command(run);
    }
}

static void look_up(struct run *run)
{
    struct error answer;

    allow_abandon(true);
    bool found = account_find(run->job.user, &run->account, &answer);
    allow_abandon(false);
    if (found)
        error_format(&answer, 0, "%u %s", run->account.uid, run->account.name);
    if (wait_for_slot())
        record(END_EXITED, !found, answer.text);
}

/* Processes that the job left behind would die at their next write if the pipe had no reader. */
static void leave_drainer(int output)
{
    char chunk[16 * KIB];

    if (fork() != 0)
        return;
    dup2(output, STDIN_FILENO);
    fcntl(STDIN_FILENO, F_SETFL, 0);
    process_close_from(STDOUT_FILENO);
    process_reset_signals();
    while (read(STDIN_FILENO, chunk, sizeof(chunk)) > 0)
        continue;
    _exit(EXIT_SUCCESS);
}

static void carry_out(struct run *run)
{
    struct buf storage = {0};

    if (runfile_read_request(RUN_FD, &run->order, &storage)) {
        job_unpack(&run->job, run->order.def);
        run->container &= run->order.owner == OWNER_ADMIN;
        run->capture = runfile_plan_capture(storage.len, run->job.max_output);
        if (run->order.task == TASK_PROBE)
            probe(run);
        else if (run->order.task == TASK_LOOKUP)
            look_up(run);
        else if (run->order.task == TASK_JOB && run->job.cluster)
            run_in_cluster(run);
        else
            run_command(run);
    } else {
        fail_at_slot("aecron-run cannot read its order; restart aecrond if it was just upgraded");
    }
    buf_destroy(&storage);
}

void supervisor_main(int run_fd, int control_fd, bool container)
{
    struct run run = {
        .container = container,
        .supervisor = getpid(),
        .input = -1,
        .output = {-1, -1},
        .timer = -1,
        .lease = {.keeper = -1, .timer = -1},
    };

    if (!take_over(run_fd, control_fd))
        return;
    carry_out(&run);
    /* In this order: when the daemon hears from the pipe, the lock is free. */
    close(RUN_FD);
    close(CONTROL_FD);
    if (run.output[0] >= 0)
        leave_drainer(run.output[0]);
    session_close(run.session);
}
