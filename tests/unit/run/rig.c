#include "rig.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <grp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "sys/file.h"

#define STRAY_FD 40

/* Check's fixtures take no argument. */
static struct {
    char directory[32];
    struct rig_template template;
    int serial; /* of the last run file */
    bool has_plain_runs;
    char **owned;
    size_t owned_count;
} rig;

static const char *own(char *text)
{
    return *ARRAY_PUSH(rig.owned, rig.owned_count) = text;
}

const char *rig_printf(const char *format, ...)
{
    struct buf text = {0};
    va_list args;

    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    return own(buf_take(&text));
}

static void set_up(void)
{
    strcpy(rig.directory, "/tmp/aecron-run-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(rig.directory));
    ck_assert_int_eq(chmod(rig.directory, 0755), 0);
    /* Some tests start the template as another user. */
    ck_assert(mkdir(rig_path(".runs"), 0) == 0 && chmod(rig_path(".runs"), 01777) == 0);
    signal(SIGPIPE, SIG_IGN);
    unsetenv("TZ");
    unsetenv("LANG");
    /* Run by an ordinary user, the template passes these on. */
    unsetenv("PATH");
    unsetenv("DBUS_SESSION_BUS_ADDRESS");
    unsetenv("XDG_RUNTIME_DIR");
    unsetenv("SSH_AUTH_SOCK");
    setenv("AECRON_CGROUP", "/nonexistent", 1);
}

static void stop_template(void)
{
    if (!rig.template.pid)
        return;
    close(rig.template.socket);
    close(rig.template.out);
    waitpid(rig.template.pid, NULL, 0);
    rig.template.pid = 0;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info;
    (void)type;
    (void)walk;
    remove(path);
    return 0;
}

static void tear_down(void)
{
    stop_template();
    nftw(rig.directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    while (rig.owned_count > 0)
        free(rig.owned[--rig.owned_count]);
}

const char *rig_def(const char *const *keys_and_values)
{
    struct draft draft = {0};
    struct error err;

    for (const char *const *at = keys_and_values; at[0] && at[1]; at += 2)
        ck_assert_msg(draft_add_key(&draft, at[0], at[1], strlen(at[1]), &err), "%s", err.text);
    if (!draft_has(&draft, FIELD_WORKDIR))
        draft_put(&draft, FIELD_WORKDIR, rig.directory);
    const char *def = draft_def(&draft);
    def = own(mem_copy(def, def_size(def)));
    draft_destroy(&draft);
    return def;
}

const char *rig_path(const char *name)
{
    return rig_printf("%s%s%s", rig.directory, *name ? "/" : "", name);
}

void rig_write(const char *name, const char *text, mode_t mode)
{
    struct error err;
    const char *path = rig_path(name);

    ck_assert(file_make_directory(own(file_parent(path)), 0755, &err));
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    ck_assert(file_write_fd(fd, text, strlen(text)) && fchmod(fd, mode) == 0);
    close(fd);
}

bool rig_exists(const char *name)
{
    return access(rig_path(name), F_OK) == 0;
}

pid_t rig_read_pid(const char *name)
{
    const char *path = rig_path(name);
    char line[32];

    WAIT_UNTIL(file_read_line(path, line, sizeof(line)) && line[0]);
    return (pid_t)strtol(line, NULL, 10);
}

/* What follows the name in a /proc/PID/stat: the state, the parent and so on. */
static const char *read_stat(const char *path)
{
    char line[512];
    const char *end = file_read_line(path, line, sizeof(line)) ? strrchr(line, ')') : NULL;

    return end ? rig_printf("%s", end + 2) : "";
}

char rig_process_state(pid_t pid)
{
    return read_stat(rig_printf("/proc/%d/stat", pid))[0];
}

bool rig_process_has_ended(pid_t pid)
{
    char state = rig_process_state(pid);

    return !state || state == 'Z';
}

static _Noreturn void exec_template(struct rig_template options, int socket, int out)
{
    const char *build = getenv("AECRON_BUILD");
    char *argv[] = {"aecron-run", options.container ? "--container" : NULL, NULL};
    int program =
        open(rig_printf("%s/libexec/aecron/aecron-run", build ? build : "."), O_RDONLY | O_CLOEXEC);
    struct rlimit files = {(rlim_t)options.max_files, (rlim_t)options.max_files};
    sigset_t blocked;

    dup2(socket, STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(out, STRAY_FD);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    if (options.uid && (setgroups(0, NULL) || setgid(options.uid) || setuid(options.uid)))
        _exit(EXIT_FAILURE);
    /* The template leaves no stray descriptors to use up its limit. */
    for (int fd = STDERR_FILENO + 1; options.max_files && fd < STRAY_FD; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    if (options.max_files)
        setrlimit(RLIMIT_NOFILE, &files);
    fexecve(program, argv, environ);
    _exit(EXIT_FAILURE);
}

const struct rig_template *rig_start(struct rig_template options)
{
    int sockets[2], out[2];

    stop_template();
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets), 0);
    ck_assert_int_eq(pipe2(out, O_CLOEXEC | O_NONBLOCK), 0);
    options.pid = fork();
    if (options.pid == 0)
        exec_template(options, sockets[1], out[1]);
    close(sockets[1]);
    close(out[1]);
    options.socket = sockets[0];
    options.out = out[0];
    rig.template = options;
    return &rig.template;
}

int rig_request(struct run_request request)
{
    int fd = memfd_create("request", MFD_CLOEXEC);

    if (rig.has_plain_runs && request.task == TASK_JOB && request.owner == OWNER_ADMIN) {
        struct job job;
        job_unpack(&job, request.def);
        request.is_plain = job_is_plain(&job);
    }
    request.name = "demo";
    request.id = 5000000007;
    request.attempt = 2;
    request.slot = "2031-03-01T09:00:00+01:00";
    ck_assert(runfile_write_request(fd, &request));
    return fd;
}

struct trial trial_send(int request_fd)
{
    int ends[2];

    if (!rig.template.pid)
        rig_start((struct rig_template){0});
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
    ck_assert(template_send(rig.template.socket, request_fd, ends[0]));
    close(ends[0]);
    close(request_fd);
    return (struct trial){.file = -1, .control = ends[1]};
}

void trial_await_news(const struct trial *trial)
{
    ck_assert_int_eq(poll(&(struct pollfd){.fd = trial->control, .events = POLLIN}, 1, -1), 1);
}

enum supervisor_news trial_hear(struct trial *trial)
{
    trial_await_news(trial);
    return template_hear(trial->control, &trial->file, &trial->cause);
}

struct trial trial_prepare_request(struct run_request request)
{
    request.path = rig_path(rig_printf(".runs/%d", ++rig.serial));
    struct trial trial = trial_send(rig_request(request));

    trial.path = request.path;
    ck_assert_msg(trial_hear(&trial) == SUPERVISOR_READY, "no run file: %s", trial.cause.text);
    return trial;
}

struct trial trial_prepare(const char *def)
{
    return trial_prepare_request((struct run_request){.def = def});
}

void trial_go(struct trial *trial)
{
    ck_assert(template_release(trial->control));
}

pid_t trial_supervisor(const struct trial *trial)
{
    struct flock lock = {.l_type = F_WRLCK};

    ck_assert(fcntl(trial->file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK);
    return lock.l_pid;
}

pid_t trial_waiting_child(const struct trial *trial)
{
    const char *asleep = rig_printf("S %d ", trial_supervisor(trial));
    pid_t child = 0;
    glob_t found;

    while (!child && glob("/proc/[0-9]*/stat", 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++) {
            if (strncmp(read_stat(found.gl_pathv[i]), asleep, strlen(asleep)) == 0)
                child = (pid_t)strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        }
        globfree(&found);
    }
    ck_assert_int_gt(child, 0);
    return child;
}

static void read_file(struct trial *trial)
{
    struct buf output = {0};
    int64_t offset = 0;
    size_t before;

    ck_assert(runfile_read_status(trial->file, &trial->status));
    do {
        before = output.len;
        runfile_read_output(trial->file, &offset, 50000, &output);
        offset += (int64_t)(output.len - before);
    } while (output.len > before);
    trial->output = own(buf_take(&output));
}

void trial_await_output(struct trial *trial, const char *text)
{
    for (read_file(trial); !strstr(trial->output, text); read_file(trial))
        poll(NULL, 0, 1);
}

void trial_finish(struct trial *trial)
{
    if (trial->control >= 0) {
        enum supervisor_news news = trial_hear(trial);
        ck_assert(news == SUPERVISOR_GONE || (rig.has_plain_runs && news == SUPERVISOR_SPARE));
        ck_assert(runfile_lock(trial->file));
    }
    WAIT_UNTIL(runfile_lock(trial->file));
    file_close(&trial->control);
    read_file(trial);
}

struct trial trial_run_request(struct run_request request)
{
    struct trial trial = trial_prepare_request(request);

    trial_go(&trial);
    trial_finish(&trial);
    file_close(&trial.file);
    ck_assert_int_eq(trial.status.phase, PHASE_ENDED);
    return trial;
}

struct trial trial_run(const char *def)
{
    struct trial trial = trial_run_request((struct run_request){.def = def});
    char *output = (char *)rig_printf("%s", trial.output);
    char *path = strstr(output, "AECRON_OUTPUT=/proc/");

    /* The path differs from run to run, so only the name is left. */
    if (path) {
        path += strlen("AECRON_OUTPUT=");
        const char *rest = strchrnul(path, '\n');
        memmove(path, rest, strlen(rest) + 1);
        trial.output = output;
    }
    return trial;
}

const char *trial_output(const char *def)
{
    struct trial trial = trial_run(def);

    ck_assert_msg(trial.status.end_cause == END_EXITED && trial.status.exit_code == 0,
                  "exit code %d: %s %.500s", trial.status.exit_code, trial.status.message,
                  trial.output);
    return trial.output;
}

const char *trial_error(const char *def)
{
    struct trial trial = trial_run(def);

    ck_assert_int_eq(trial.status.end_cause, END_ERROR);
    ck_assert_int_eq(trial.status.exit_code, -1);
    ck_assert_str_eq(trial.output, "");
    return rig_printf("%s", trial.status.message);
}

void assert_never_ran(struct trial *trial, enum run_phase phase)
{
    trial_finish(trial);
    ck_assert_int_eq(trial->status.phase, phase);
    ck_assert(!rig_exists("ran"));
}

void assert_refused(struct trial trial, const char *message)
{
    ck_assert_int_eq(trial.status.end_cause, END_ERROR);
    ASSERT_HAS(trial.status.message, message);
}

TCase *rig_case(Suite *suite, const char *name)
{
    TCase *tcase = suite_case(suite, name);

    tcase_add_checked_fixture(tcase, set_up, tear_down);
    return tcase;
}

static void allow_plain_runs(void)
{
    rig.has_plain_runs = true;
}

TCase *rig_plain_case(Suite *suite, const char *name)
{
    TCase *tcase = rig_case(suite, name);

    tcase_add_checked_fixture(tcase, allow_plain_runs, NULL);
    return tcase;
}
