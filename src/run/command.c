#include "run/command.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"
#include "job/covered.h"
#include "run/child.h"
#include "run/confine/cgroup.h"
#include "run/confine/sandbox.h"
#include "run/control.h"
#include "run/login/session.h"
#include "run/output_file.h"
#include "run/runfile-v2.h"
#include "run/unit_helper.h"
#include "run/watch.h"
#include "sys/file.h"

#define SHELL_NOT_FOUND 127

#define SAY(result, ...) snprintf((result)->message, sizeof((result)->message), __VA_ARGS__)

/* A file in memory takes input of any size at once, whether or not the job ever reads it. */
static bool open_input(struct supervised_run *run, struct error *err)
{
    const char *input = run->request.input ? run->request.input : run->job.input;

    if (!input) {
        run->input = open("/dev/null", O_RDONLY | O_CLOEXEC);
        return run->input >= 0 || error_errno(err, "cannot open /dev/null");
    }
    size_t size = run->request.input ? run->request.input_size : strlen(input);
    run->input = memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return (run->input >= 0 && file_write_fd(run->input, input, size) &&
            fcntl(run->input, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0 &&
            lseek(run->input, 0, SEEK_SET) == 0) ||
           error_errno(err, "cannot prepare the job's stdin");
}

static bool open_pipe(int ends[2])
{
    return pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
}

/* Two pipes lose the order between the streams, so there is one unless the log names them. */
static bool open_output(struct supervised_run *run, struct error *err)
{
    return (open_pipe(run->output) && (run->request.copy != COPY_JSON || open_pipe(run->errors))) ||
           error_errno(err, "cannot make a pipe for the job's output");
}

static bool open_timer(struct supervised_run *run, struct error *err)
{
    return !run->job.timeout_ms ||
           (run->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) >= 0 ||
           error_errno(err, "cannot make a timer for the timeout");
}

static bool open_guard(struct supervised_run *run, struct error *err)
{
    return run->request.task != TASK_JOB || guard_pipe_open(&run->guard, &run->job, err);
}

static bool open_deadman(struct supervised_run *run, struct error *err)
{
    return deadman_open(&run->deadman, err);
}

static bool watch_descendants(struct supervised_run *run, struct error *err)
{
    sigset_t wanted;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    sigaddset(&wanted, RUNFILE_KILL_SIGNAL);
    sigaddset(&wanted, SIGCHLD);
    run->signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    return (run->signals >= 0 && prctl(PR_SET_CHILD_SUBREAPER, 1L) == 0) ||
           error_errno(err, "cannot watch the job's processes");
}

static void *map_shared(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static bool share_report(struct supervised_run *run, struct error *err)
{
    run->report =
        run->request.is_plain ? mem_zalloc(sizeof(*run->report)) : map_shared(sizeof(*run->report));
    return (run->report != MAP_FAILED &&
            (!run->job.env_file ||
             (run->secrets = map_shared(sizeof(*run->secrets))) != MAP_FAILED)) ||
           error_errno(err, "cannot get memory for the run");
}

/* The one door. Whatever runs a user's text comes through here, be it a job, a probe, a notifier's
 * command or sendmail, and so meets the same check of the account and the same limits. */
static bool open_account(struct supervised_run *run, struct error *err)
{
    control_allow_abandon(&run->request, true);
    bool ok = account_for_job(run->request.owner, run->request.owner_name, run->job.user,
                              &run->account, err);
    /* Root's lines in crontabs name their user, and cron gives them a session too. */
    bool named_root = run->job.user && geteuid() == 0;
    if (ok && (run->account.foreign || named_root) && run->request.task != TASK_OWN_HELPER)
        ok = session_open(&run->account, &run->session, err);
    control_allow_abandon(&run->request, false);
    return ok;
}

static bool open_cgroup(struct supervised_run *run, struct error *err)
{
    return !job_limits_whole_run(&run->job) ||
           cgroup_open(&run->job, run->request.id, &run->cgroup, err);
}

static bool open_sandbox(struct supervised_run *run, struct error *err)
{
    if (!run->job.sandbox.enabled)
        return true;
    return (runfile_sign_lock(RUN_FD) || error_errno(err, "cannot lock the run file")) &&
           sandbox_open(&run->sandbox, err);
}

/* PAM comes late, because the user's limits then bind this process too. Only the sandbox follows,
 * since the next process to be forked is born in it. */
static bool (*const preparations[])(struct supervised_run *, struct error *) = {
    open_input,   unit_helper_prepare, open_output,  output_file_open, open_timer,   open_guard,
    open_deadman, watch_descendants,   share_report, open_cgroup,      open_account, open_sandbox,
};

static pid_t start_child(struct supervised_run *run, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(preparations); i++) {
        if (!preparations[i](run, err))
            return -1;
    }
    pid_t child = child_start(run, err);
    if (run->sandbox)
        sandbox_step_back(run->sandbox);
    session_lift_limits(run->session);
    return child;
}

static void explain_probe(const struct job *probe, struct run_status *result)
{
    if (result->end_cause == END_TIMEOUT)
        SAY(result, "require.command took over %s", duration_text(probe->timeout_ms).text);
    else if (result->signal)
        SAY(result, "require.command was ended by signal %d", result->signal);
    else if (result->exit_code != 0)
        SAY(result, "require.command exited with %d", result->exit_code);
    /* A probe that was cut short has not shown that the condition holds, whatever its exit code. */
    if (result->end_cause != END_EXITED)
        result->exit_code = -1;
}

static void explain(const struct supervised_run *run, struct run_status *result)
{
    if (run->report->failed) {
        result->end_cause = END_ERROR;
        result->exit_code = -1;
        SAY(result, "%s", run->report->error.text);
        return;
    }
    if (run->request.task == TASK_PROBE)
        explain_probe(&run->job, result);
    unit_helper_explain(run, result);
    if (result->end_cause == END_EXITED && guard_pipe_was_written(&run->guard))
        result->end_cause = END_AT_GUARD;
    size_t len = strlen(result->message);
    struct error why;
    if (!run->job.command || result->exit_code != SHELL_NOT_FOUND)
        return;
    if (!covered_program(&run->job, &why))
        error_format(&why, 0,
                     "a command was not found in %s%s, or a script's #! line is wrong or ends in "
                     "CRLF",
                     run->report->search_path,
                     run->sandbox ? ", or is in a path that the sandbox covers, such as /tmp" : "");
    snprintf(result->message + len, sizeof(result->message) - len, "%s%.700s", len ? "; " : "",
             why.text);
}

/* The cgroup has counted every process of the run, and their memory together. */
static void take_usage(const struct run_cgroup *cgroup, struct run_status *result)
{
    struct cgroup_usage usage;
    size_t len = strlen(result->message);

    cgroup_read_usage(cgroup, &usage);
    result->cpu_ms = usage.cpu_us / 1000;
    if (usage.peak_kb)
        result->max_rss_kb = usage.peak_kb;
    if (usage.limit_hit.text[0])
        snprintf(result->message + len, sizeof(result->message) - len, "%s%.200s", len ? "; " : "",
                 usage.limit_hit.text);
}

static void end_confinement(struct supervised_run *run, struct run_status *result)
{
    if (run->sandbox)
        sandbox_close(run->sandbox);
    if (run->cgroup) {
        take_usage(run->cgroup, result);
        cgroup_close(run->cgroup);
    }
}

/* The template continues a stopped supervisor, but after a restart of the daemon nothing sees the
 * stop. So the kernel does it at about the timeout; a run is readied a second before its slot. */
static bool continue_at_timeout(const struct job *job, timer_t *timer)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    struct itimerspec after = {.it_value.tv_sec = (time_t)(job->timeout_ms / SECOND_MS + 1)};

    if (!job->timeout_ms || timer_create(CLOCK_MONOTONIC, &event, timer) < 0)
        return false;
    timer_settime(*timer, 0, &after, NULL);
    return true;
}

static void run_to_end(struct supervised_run *run)
{
    struct run_status result = {0};
    struct error err;
    pid_t child = start_child(run, &err);

    file_close(&run->output[1]);
    file_close(&run->errors[1]);
    file_close(&run->input);
    if (child < 0) {
        file_close(&run->output[0]);
        file_close(&run->errors[0]);
        end_confinement(run, &result);
        control_fail_at_slot(err.text);
        return;
    }
    watch_run(run, child, &result);
    deadman_disarm(&run->deadman);
    end_confinement(run, &result);
    if (result.started.ms) {
        explain(run, &result);
        output_file_collect(run, &result);
        /* In case the last write of the counts failed. */
        if (run->capture.extent.total > 0)
            runfile_mark_output(RUN_FD, &run->capture);

        runfile_mark_ended(RUN_FD, &result);
    } else if (result.end_cause == END_STOPPED) {
        control_end_without_command(END_STOPPED, -1, "");
    } else {
        control_fail_at_slot(run->report->failed ? run->report->error.text
                             : result.message[0]
                                 ? result.message
                                 : "its process was killed or stopped before it could start");
    }
}

void command_run(struct supervised_run *run)
{
    timer_t timer;
    bool has_timer = continue_at_timeout(&run->job, &timer);

    run_to_end(run);
    if (has_timer)
        timer_delete(timer);
}
