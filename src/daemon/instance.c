#include "daemon/instance.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mem.h"
#include "config/trust.h"
#include "daemon/server/listener.h"
#include "store/writer.h"
#include "sys/file.h"
#include "sys/kernel.h"
#include "sys/process.h"

#define NOFILE_WANTED 1048576
#define CLIENTS_MAX 4096
#define DESCRIPTORS_OF_OUR_OWN 64

static void share_out_descriptors(struct instance *instance)
{
    getrlimit(RLIMIT_NOFILE, &instance->original_nofile);
    struct rlimit raised = instance->original_nofile;
    raised.rlim_cur = MIN(raised.rlim_max, NOFILE_WANTED);
    if (setrlimit(RLIMIT_NOFILE, &raised) < 0)
        raised = instance->original_nofile;

    /* So that no number of clients can leave a job without the two that its run needs. */
    int64_t spare = (int64_t)raised.rlim_cur - DESCRIPTORS_OF_OUR_OWN;
    instance->max_clients = MAX(MIN(spare / 4, CLIENTS_MAX), 4);
    instance->max_runs = MAX((spare - instance->max_clients) / 2, 1);
}

void instance_prepare(struct instance *instance)
{
    /* SIGIO comes when somebody opens a file on which this process holds a lease. */
    static const int ignored[] = {SIGPIPE, SIGXFSZ, SIGIO};

    *instance = (struct instance){.parent_fd = -1};
    /* The database must never become descriptor 2, and be written to by mistake. */
    for (int fd = 0; fd >= 0 && fd <= STDERR_FILENO;)
        fd = open("/dev/null", O_RDWR);
    process_close_from(STDERR_FILENO + 1);
    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    umask(077);
    share_out_descriptors(instance);
}

/* The parent stays until the child is ready, so that its status says whether the start worked. */
static bool enter_background(struct instance *instance, struct error *err)
{
    int ends[2];
    char ready;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    pid_t child = fork();
    if (child < 0)
        return error_errno(err, "cannot go into the background");
    close(ends[child ? 1 : 0]);
    if (child > 0)
        _exit(read(ends[0], &ready, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    instance->parent_fd = ends[1];
    setsid();
    return true;
}

/* Whoever can replace the database chooses what the daemon runs. */
static bool check_state_directory(const struct options *options, struct error *err)
{
    const char *directory = options->state_dir;
    struct stat info;

    if (options->state_is_temporary) {
        char *parent = file_parent(directory);
        bool ours = lstat(parent, &info) == 0 && info.st_uid == geteuid() && S_ISDIR(info.st_mode);
        free(parent);
        return ours || error_set(err, "another user has taken the place of %s", directory);
    }
    if (geteuid() != 0 || options->container || trust_root_directory(directory, err))
        return true;
    return error_set(err, "the state directory is not safe for root: %s", err->text);
}

bool instance_lock_state(const struct options *options, struct state_lock *lock, struct error *err)
{
    if (file_make_directory(options->state_dir, 0700, err) && check_state_directory(options, err))
        return state_lock_take(lock, err);
    errno = 0;
    return false;
}

static bool write_pidfile(struct instance *instance, const char *path, struct error *err)
{
    char text[32];
    int len = snprintf(text, sizeof(text), "%d\n", (int)getpid());

    if (!file_replace(path, text, (size_t)len, (struct file_owner){0644, -1U, -1U}, err))
        return false;
    instance->pidfile = identity_of_path(path);
    return true;
}

bool instance_claim(struct instance *instance, const struct options *options,
                    struct state_lock *lock, struct error *err)
{
    if (!kernel_check(err))
        return false;
    if (options->background && !enter_background(instance, err))
        return false;
    if (!instance_lock_state(options, lock, err))
        return errno == EAGAIN &&
               error_set(err, "%s; stop it, or give another --state-dir", err->text);
    writer_wait_gone(options->state_dir);
    /* In this order, a daemon that is refused leaves a running one's socket and pidfile alone. */
    if (!listener_clear_the_way(options->socket, err) ||
        (options->pidfile && !write_pidfile(instance, options->pidfile, err)))
        return false;
    if (options->state_is_temporary)
        log_warning(
            "there is no state volume: using the temporary directory %s, so history and added "
            "jobs go with the container",
            options->state_dir);
    /* Supervisors share this stdout, and must not wait for a stalled reader. */
    if (options->container && !isatty(STDOUT_FILENO))
        fcntl(STDOUT_FILENO, F_SETFL, fcntl(STDOUT_FILENO, F_GETFL) | O_NONBLOCK);
    return chdir("/") == 0 || error_errno(err, "cannot change to /");
}

void instance_ready(struct instance *instance, const struct options *options)
{
    if (instance->parent_fd < 0)
        return;
    log_open(options->json_log, true);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    file_close(&null);
    file_write_fd(instance->parent_fd, "", 1);
    file_close(&instance->parent_fd);
}

void instance_release(const struct instance *instance, const struct options *options)
{
    if (options->pidfile && identity_is_at(instance->pidfile, options->pidfile))
        unlink(options->pidfile);
}
