#include "daemon/instance.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "config/trust.h"
#include "daemon/server/listener.h"
#include "sys/file.h"
#include "sys/process.h"
#include "sys/unix.h"

#define NOFILE_WANTED 1048576
#define CLIENTS_MAX 4096
#define DESCRIPTORS_OF_OUR_OWN 64

struct instance {
    int lock_fd;
    int parent_fd; /* the process that waits in the foreground, or -1 */
    char *notify_socket;
    bool wrote_pidfile;
};

static void share_out_descriptors(struct daemon *daemon)
{
    getrlimit(RLIMIT_NOFILE, &daemon->original_nofile);
    struct rlimit raised = daemon->original_nofile;
    raised.rlim_cur = MIN(raised.rlim_max, NOFILE_WANTED);
    if (setrlimit(RLIMIT_NOFILE, &raised) < 0)
        raised = daemon->original_nofile;

    /* So that no number of clients can leave a job without the two that its run needs. */
    int64_t spare = (int64_t)raised.rlim_cur - DESCRIPTORS_OF_OUR_OWN;
    daemon->max_clients = MAX(MIN(spare / 4, CLIENTS_MAX), 4);
    daemon->max_runs = MAX((spare - daemon->max_clients) / 2, 1);
}

void instance_prepare(struct daemon *daemon)
{
    /* SIGIO comes when somebody opens a file that we hold a lease on. */
    static const int ignored[] = {SIGPIPE, SIGXFSZ, SIGIO};
    struct instance *instance = daemon->instance = mem_zalloc(sizeof(*instance));

    instance->lock_fd = instance->parent_fd = -1;
    instance->notify_socket = mem_strdup(getenv("NOTIFY_SOCKET"));
    unsetenv("NOTIFY_SOCKET");
    /* The database must never become descriptor 2, and be written to by mistake. */
    for (int fd = 0; fd >= 0 && fd <= STDERR_FILENO;)
        fd = open("/dev/null", O_RDWR);
    process_close_from(STDERR_FILENO + 1);
    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    umask(077);
    daemon->is_root = geteuid() == 0;
    share_out_descriptors(daemon);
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
static bool check_state_directory(const struct daemon *daemon, struct error *err)
{
    const char *directory = daemon->options.state_dir;
    struct stat info;

    if (daemon->options.state_is_temporary) {
        char *parent = file_parent(directory);
        bool ours = lstat(parent, &info) == 0 && info.st_uid == geteuid() && S_ISDIR(info.st_mode);
        free(parent);
        return ours || error_set(err, "another user has taken the place of %s", directory);
    }
    if (!daemon->is_root || daemon->options.container || trust_root_directory(directory, err))
        return true;
    return error_set(err, "the state directory is not safe for root: %s", err->text);
}

/* A POSIX lock, since no child inherits one. */
static bool lock_state(struct daemon *daemon, struct error *err)
{
    struct flock lock = {.l_type = F_WRLCK};
    char *path = daemon_path(daemon, "lock");
    int fd = daemon->instance->lock_fd =
        open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    bool ok = fd >= 0 || error_errno(err, "cannot open %s", path);

    free(path);
    if (!ok || fcntl(fd, F_SETLK, &lock) == 0)
        return ok;
    if ((errno != EAGAIN && errno != EACCES) || fcntl(fd, F_GETLK, &lock) < 0)
        return error_errno(err, "cannot lock %s", daemon->options.state_dir);
    return error_set(err,
                     "another aecrond (pid %d) is already running on %s; stop it, or give "
                     "another --state-dir",
                     (int)lock.l_pid, daemon->options.state_dir);
}

static bool write_pidfile(struct daemon *daemon, struct error *err)
{
    char text[32];
    int len = snprintf(text, sizeof(text), "%d\n", (int)getpid());

    daemon->instance->wrote_pidfile = file_replace(daemon->options.pidfile, text, (size_t)len,
                                                   (struct file_owner){0644, -1U, -1U}, err);
    return daemon->instance->wrote_pidfile;
}

bool instance_claim(struct daemon *daemon, struct error *err)
{
    const struct options *options = &daemon->options;

    if (options->background && !enter_background(daemon->instance, err))
        return false;
    if (!file_make_directory(options->state_dir, 0700, err) ||
        !check_state_directory(daemon, err) || !lock_state(daemon, err))
        return false;
    /* In this order, a daemon that is refused leaves a running one's socket and pidfile alone. */
    if (!listener_clear_the_way(options->socket, err) ||
        (options->pidfile && !write_pidfile(daemon, err)))
        return false;
    if (options->state_is_temporary)
        log_warning(
            "there is no state volume: using the temporary directory %s, so history and added "
            "jobs go with the container",
            options->state_dir);
    /* Supervisors share it, and must not wait for a stalled reader. */
    if (options->container && !isatty(STDOUT_FILENO))
        fcntl(STDOUT_FILENO, F_SETFL, fcntl(STDOUT_FILENO, F_GETFL) | O_NONBLOCK);
    return chdir("/") == 0 || error_errno(err, "cannot change to /");
}

static void tell_service_manager(const char *path, const char *message)
{
    struct sockaddr_un address;
    struct error ignored;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd >= 0 && unix_address(&address, path, &ignored)) {
        if (path[0] == '@')
            address.sun_path[0] = '\0';
        sendto(fd, message, strlen(message), 0, (struct sockaddr *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
    }
    file_close(&fd);
}

void instance_ready(struct daemon *daemon)
{
    struct instance *instance = daemon->instance;

    if (instance->notify_socket)
        tell_service_manager(instance->notify_socket, "READY=1");
    if (instance->parent_fd < 0)
        return;
    log_open(daemon->options.json_log, true);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    file_close(&null);
    file_write_fd(instance->parent_fd, "", 1);
    file_close(&instance->parent_fd);
}

void instance_release(struct daemon *daemon)
{
    struct instance *instance = daemon->instance;

    if (instance->wrote_pidfile)
        unlink(daemon->options.pidfile);
    file_close(&instance->lock_fd);
    free(instance->notify_socket);
    free(instance);
}
