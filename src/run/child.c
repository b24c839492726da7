#include "run/child.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "job/covered.h"
#include "run/confine/cgroup.h"
#include "run/confine/sandbox.h"
#include "run/control.h"
#include "run/direct_exec.h"
#include "run/output_file.h"
#include "run/resources.h"
#include "run/runfile-v2.h"
#include "run/spawn.h"
#include "sys/clock.h"
#include "sys/process.h"

#define START_NOT_RECORDED "cannot record the start, so the job was not run"

struct job_process {
    const struct supervised_run *run;
    const struct job *job;
    struct env env;
    struct start_mark start_mark;
    /* Copies of the numbers in `run`, which a supervisor that shares this memory sets to -1 as soon
     * as any signal wakes it. */
    int input, output, errors;

    char **argv, **envp;
    char *output_variable;     /* or NULL */
    char **direct;             /* the words to try in place of argv's shell, or NULL */
    const char *inherited_pwd; /* or NULL */
    char pwd[sizeof("PWD=") + PATH_MAX];
};

static bool leave_supervisor(struct job_process *child, struct error *err)
{
    const struct supervised_run *run = child->run;

    if (setsid() < 0 || dup2(child->input, STDIN_FILENO) < 0 ||
        dup2(child->output, STDOUT_FILENO) < 0 || dup2(child->errors, STDERR_FILENO) < 0 ||
        !process_close_on_exec_from(STDERR_FILENO + 1))
        return error_errno(err, "cannot set up the job's process");
    /* Signals for the template's process group reached this process too, until it left that group.
     * Only SIGTERM can be the supervisor's. */
    process_discard_signals(SIGTERM);
    /* The template has reset every action, and a plain run has met no PAM module since. */
    if (run->request.is_plain)
        process_unblock_signals();
    else
        process_reset_signals();
    umask((mode_t)child->job->umask);
    return true;
}

static bool arm_deadman(struct job_process *child, struct error *err)
{
    return deadman_arm(&child->run->deadman, err);
}

static bool join_cgroup(struct job_process *child, struct error *err)
{
    return !child->run->cgroup || cgroup_join(child->run->cgroup, err);
}

static bool isolate(struct job_process *child, struct error *err)
{
    return !child->run->sandbox || sandbox_isolate(child->run->sandbox, child->job, err);
}

static bool drop_privileges(const struct supervised_run *run, struct error *err)
{
    const struct account *account = &run->account;

    if (!account->foreign)
        return true;
    /* The job can open /dev/stdout only if its user owns the pipe. */
    if (fchown(STDOUT_FILENO, account->uid, account->gid) < 0)
        return error_errno(err, "cannot give the output pipe to \"%s\"", account->name);
    return (run->session || account_join_groups(account, err)) && account_become(account, err);
}

/* Root's jobs may use root's rights for their priority and limits. Users gain nothing. */
static bool take_identity(struct job_process *child, struct error *err)
{
    if (child->run->request.owner == OWNER_ADMIN)
        return resources_claim(child->job, err) && drop_privileges(child->run, err);
    return drop_privileges(child->run, err) && resources_claim(child->job, err);
}

static bool filter_calls(struct job_process *child, struct error *err)
{
    return !child->run->sandbox || sandbox_filter(err);
}

/* From inside a sandbox, a process that is outside has the pid 0. */
static pid_t supervisor_pid(const struct supervised_run *run)
{
    return run->sandbox ? 0 : run->supervisor;
}

/* A change of user clears PR_SET_PDEATHSIG, so this step follows take_identity(). */
static bool die_with_supervisor(struct job_process *child, struct error *err)
{
    return (prctl(PR_SET_PDEATHSIG, (long)SIGKILL) == 0 &&
            getppid() == supervisor_pid(child->run)) ||
           error_set(err, "the supervisor has gone");
}

static bool build_arguments(struct job_process *child, struct error *err)
{
    const struct job *job = child->job;
    char **word = child->argv = mem_zalloc((job->argv.count + 4) * sizeof(*word));

    if (job->command) {
        *word++ = (char *)(job->shell ? job->shell : JOB_DEFAULT_SHELL);
        *word++ = "-c";
        *word++ = child->run->guard.command ? child->run->guard.command : (char *)job->command;
    }
    VALUES_EACH (value, job->argv)
        *word++ = (char *)value;
    return child->argv[0] || error_set(err, "the job has no command");
}

/* Do what has to wait until the environment is complete. */
static void finish_environment(struct job_process *child)
{
    const struct job *job = child->job;
    struct env *env = &child->env;

    if (child->output_variable)
        env_add(env, child->output_variable);
    /* The shell may turn a death by signal into an exit code that success_codes accepts. */
    if (job->command && strcmp(child->argv[0], JOB_DEFAULT_SHELL) == 0 && !job->success_codes.count)
        child->direct = direct_exec_words(job->command, env);
    child->inherited_pwd = env_get(env, "PWD");
    if (child->direct)
        env_add(env, strcpy(child->pwd, "PWD="));
    child->envp = env_export(env);
}

static bool build_environment(struct job_process *child, struct error *err)
{
    struct child_report *report = child->run->report;

    if (!output_file_pass_on(child->run, &child->output_variable, err))
        return false;
    env_add_inherited(&child->env, child->run);
    env_add_own(&child->env, child->run);
    snprintf(report->search_path, sizeof(report->search_path), "PATH=%s",
             env_get(&child->env, "PATH"));
    if (!child->job->env_file)
        finish_environment(child);
    return true;
}

/* This uses the heap, so the supervisor does it for a process that shares its memory. */
static bool build_command(struct job_process *child, struct error *err)
{
    return child->argv || (build_arguments(child, err) && build_environment(child, err));
}

static bool prepare_start(struct job_process *child, struct error *err)
{
    return child->run->start_is_marked || runfile_prepare_start(RUN_FD, &child->start_mark) ||
           error_errno(err, START_NOT_RECORDED);
}

static bool wait_for_slot(struct job_process *child, struct error *err)
{
    (void)child;
    return control_wait(-1) == CONTROL_GO || error_set(err, "the run was called off");
}

static bool start_clock(struct job_process *child, struct error *err)
{
    int64_t ms = child->job->timeout_ms;
    struct itimerspec after = clock_expiry(ms);

    child->run->report->started_mono = clock_mono();
    return ms == 0 || timerfd_settime(child->run->timer, 0, &after, NULL) == 0 ||
           error_errno(err, "cannot set the timeout");
}

static bool mark_started(struct job_process *child, struct error *err)
{
    const struct supervised_run *run = child->run;
    struct wall now = clock_wall();

    if (!run->start_is_marked && !runfile_mark_started(&child->start_mark, now))
        return error_errno(err, START_NOT_RECORDED);
    /* A dying supervisor loses its lock before this process gets its signal, and in between the
     * daemon may have read that the run never started. */
    if (!runfile_is_locked_by(RUN_FD, supervisor_pid(run)))
        return error_set(err, "the supervisor has gone");
    run->report->started = now;
    prctl(PR_SET_PDEATHSIG, 0L);
    /* The paths that follow are the user's choice, and could name these descriptors through
     * /proc/self/fd. */
    close(RUN_FD);
    close(CONTROL_FD);
    return true;
}

static bool enter_workdir(struct job_process *child, struct error *err)
{
    const char *workdir = child->job->workdir, *home = env_get(&child->env, "HOME");

    if (!workdir)
        return chdir(home) == 0 || chdir("/") == 0 || error_errno(err, "cannot enter /");
    if (workdir[0] == '/')
        return chdir(workdir) == 0 || error_errno(err, "cannot enter the workdir %s", workdir);
    if (workdir[0] == '~' && (workdir[1] == '/' || !workdir[1]))
        workdir += 1 + strspn(workdir + 1, "/");
    return (chdir(home) == 0 && (!*workdir || chdir(workdir) == 0)) ||
           error_errno(err, "cannot enter the workdir %s/%s", home, workdir);
}

static bool read_env_file(struct job_process *child, struct error *err)
{
    struct child_report *report = child->run->report;

    if (!child->job->env_file)
        return true;
    const char *path_before = env_get(&child->env, "PATH");
    size_t first = child->env.count, limit = env_file_limit(child->run);
    if (!env_add_file(&child->env, child->job->env_file, limit, err))
        return false;
    secrets_list(child->run->secrets, limit, child->env.pairs + first, child->env.count - first);
    env_add_own(&child->env, child->run);
    if (env_get(&child->env, "PATH") != path_before)
        snprintf(report->search_path, sizeof(report->search_path), "the PATH from env_file");
    finish_environment(child);
    /* The file may have set HOME. */
    return child->job->workdir || enter_workdir(child, err);
}

/* This follows read_env_file(), so that the sandbox can hide that file from the job. */
static bool enter_sandbox(struct job_process *child, struct error *err)
{
    if (!child->run->sandbox)
        return true;
    /* The workdir has been entered on the host, so only the sandbox can be in the way. */
    return sandbox_enter(child->run->sandbox, child->job, err) &&
           (enter_workdir(child, err) ||
            error_set(err, "%s; the sandbox covers it, so list it in sandbox.writable", err->text));
}

static bool apply_limits(struct job_process *child, struct error *err)
{
    return resources_limit(child->job, err);
}

static bool pass_on_guard_pipe(struct job_process *child, struct error *err)
{
    return guard_pipe_pass_on(&child->run->guard, err);
}

static bool execute(struct job_process *child, struct error *err)
{
    const char *program = child->argv[0];

    if (child->direct && direct_exec_find_pwd(child->inherited_pwd, child->pwd + strlen("PWD=")))
        direct_exec(child->direct, child->envp, env_get(&child->env, "PATH"));
    environ = child->envp;
    execvp(program, child->argv);
    if (errno == ENOENT && !strchr(program, '/'))
        return error_set(err, "cannot find \"%.200s\" in %s", program,
                         child->run->report->search_path);
    if (errno == ENOENT && access(program, F_OK) == 0)
        return error_set(err,
                         "cannot run %.200s: its interpreter is missing; check its #! line, and "
                         "that its lines do not end in CRLF",
                         program);
    if (errno == ENOENT && covered_program(child->job, err))
        return false;
    return error_errno(err, "cannot run %.200s", program);
}

static bool (*const steps[])(struct job_process *, struct error *) = {
    leave_supervisor,
    arm_deadman,
    join_cgroup,
    isolate,
    take_identity,
    filter_calls,
    die_with_supervisor,
    build_command,
    prepare_start,
    /* Whatever can be done ahead of the slot comes before this step. */
    wait_for_slot,
    start_clock,
    /* Nothing of the job, not even opening its paths, comes before this step. */
    mark_started,
    enter_workdir,
    read_env_file,
    enter_sandbox,
    apply_limits,
    pass_on_guard_pipe,
    execute,
};

static int take_steps(void *argument)
{
    struct job_process *child = argument;
    struct child_report *report = child->run->report;

    for (size_t i = 0; i < ARRAY_SIZE(steps) && steps[i](child, &report->error); i++)
        continue;
    report->failed = true;
    return EXIT_FAILURE;
}

pid_t child_start(struct supervised_run *run, struct error *err)
{
    struct job_process *child = mem_zalloc(sizeof(*child));
    pid_t pid;

    child->run = run;
    child->job = &run->job;
    child->input = run->input;
    child->output = run->output[1];
    child->errors = run->errors[1] >= 0 ? run->errors[1] : run->output[1];
    if (run->request.is_plain) {
        if (!build_command(child, err))
            return -1;
        pid = spawn_in_own_memory(run, take_steps, child);
    } else if ((pid = fork()) == 0) {
        _exit(take_steps(child));
    }
    if (pid < 0)
        error_format(err, errno, "cannot start a process");
    return pid;
}
