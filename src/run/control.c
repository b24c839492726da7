#include "run/control.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/mem.h"
#include "run/runfile-v2.h"
#include "run/template.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/identity.h"

#define LOOKUP_TIMEOUT_S 60

/* The run file's path, for the signal handler, which takes no argument. */
static const char *abandoned_path;

static bool has_go_byte(void)
{
    char byte;
    ssize_t got;

    /* If the daemon left our answer unread, the first call reports a reset ahead of any byte. */
    do
        got = recv(CONTROL_FD, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
    while (got < 0 && errno == ECONNRESET);
    return got > 0;
}

enum control_event control_wait(int interrupt_fd)
{
    struct pollfd fds[] = {
        {.fd = CONTROL_FD, .events = POLLIN | POLLRDHUP},
        {.fd = interrupt_fd, .events = POLLIN},
    };

    while (poll(fds, ARRAY_SIZE(fds), -1) < 0 && errno == EINTR)
        continue;
    if (fds[1].revents)
        return CONTROL_INTERRUPTED;
    /* A socket that the daemon has closed is readable with or without a byte. */
    return fds[0].revents == POLLIN || has_go_byte() ? CONTROL_GO : CONTROL_CALLED_OFF;
}

void control_remove_unreleased(const char *path)
{
    /* The directory may have been replaced, and the path then names another file. */
    if (path && !has_go_byte() && identity_is_at(identity_of_fd(RUN_FD), path))
        unlink(path);
}

void control_end_without_command(enum end_cause cause, int exit_code, const char *message)
{
    struct run_status status = {
        .end_cause = cause, .exit_code = exit_code, .finished = clock_wall()};

    if (cause != END_STOPPED)
        status.started = status.finished;
    memcpy(status.message, message, strnlen(message, sizeof(status.message) - 1));
    runfile_mark_ended(RUN_FD, &status);
}

int control_open_stop_signal(void)
{
    sigset_t stop;

    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    return signalfd(-1, &stop, SFD_CLOEXEC);
}

bool control_await_slot(void)
{
    int fd = control_open_stop_signal();
    enum control_event event = control_wait(fd);
    file_close(&fd);
    if (event == CONTROL_INTERRUPTED)
        control_end_without_command(END_STOPPED, -1, "");
    return event == CONTROL_GO;
}

void control_fail_at_slot(const char *message)
{
    if (control_await_slot())
        control_end_without_command(END_ERROR, -1, message);
}

static void abandon(int number)
{
    if (number == SIGTERM)
        control_end_without_command(END_STOPPED, -1, "");
    else
        control_fail_at_slot("looking up the user, or PAM, took more than a minute");
    control_remove_unreleased(abandoned_path);
    _exit(EXIT_SUCCESS);
}

void control_allow_abandon(const struct run_request *request, bool allow)
{
    struct sigaction action = {.sa_handler = allow ? abandon : SIG_DFL};
    sigset_t blocked;

    abandoned_path = request->path;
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
