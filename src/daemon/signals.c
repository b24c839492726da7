#include "daemon/signals.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/notify/delivery.h"
#include "daemon/reload/reload.h"
#include "engine/runs.h"
#include "sys/file.h"

/* After the last run, for the alerts about it. */
#define DELIVERY_GRACE_MS (2 * SECOND_MS)

struct signals {
    int fd;
    enum {
        DRAIN_NONE,
        DRAIN_WAITING,
        DRAIN_INTERRUPTING,
        DRAIN_DELIVERING
    } drain;
    aeTimeEventId timer;
};

static void interrupt(struct daemon *daemon)
{
    daemon->signals->drain = DRAIN_INTERRUPTING;
    runs_interrupt(&daemon->engine);
}

static int64_t on_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct daemon *daemon = data;

    (void)id;
    if (daemon->signals->drain == DRAIN_WAITING)
        interrupt(daemon);
    else if (daemon->signals->drain == DRAIN_DELIVERING)
        aeStop(loop);
    return AE_NOMORE;
}

static void arm(struct daemon *daemon, int64_t ms)
{
    aeDeleteTimeEvent(daemon->loop, daemon->signals->timer);
    daemon->signals->timer = aeCreateTimeEvent(daemon->loop, ms, on_timer, daemon, NULL);
}

static void drain(struct daemon *daemon)
{
    if (daemon->signals->drain == DRAIN_WAITING)
        interrupt(daemon);
    if (daemon->signals->drain != DRAIN_NONE)
        return;
    daemon->signals->drain = DRAIN_WAITING;
    engine_stop(&daemon->engine);
    if (daemon->engine.running > 0)
        log_info("stopping: waiting up to %s for %" PRId64 " runs",
                 duration_text(daemon->settings.drain_ms).text, daemon->engine.running);
    arm(daemon, daemon->settings.drain_ms);
}

static void on_signal(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct daemon *daemon = data;
    struct signalfd_siginfo info;

    (void)mask;
    while (read(fd, &info, sizeof(info)) == sizeof(info)) {
        /* As PID 1 we also get orphans. No job's status is among them: its supervisor has that. */
        if (info.ssi_signo == SIGCHLD) {
            while (waitpid(-1, NULL, WNOHANG) > 0)
                continue;
        } else if (info.ssi_signo == SIGHUP) {
            reload_request(daemon, RELOAD_ASKED);
        } else if (info.ssi_signo == SIGINT || daemon->options.container || getpid() == 1) {
            drain(daemon);
        } else {
            aeStop(loop);
        }
    }
}

bool signals_start(struct daemon *daemon, struct error *err)
{
    static const int handled[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD};
    struct signals *signals = daemon->signals = mem_zalloc(sizeof(*signals));
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
        sigaddset(&set, handled[i]);
    sigprocmask(SIG_SETMASK, &set, NULL);
    signals->fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals->fd < 0 ||
        aeCreateFileEvent(daemon->loop, signals->fd, AE_READABLE, on_signal, daemon) == AE_ERR)
        return error_errno(err, "cannot listen for signals");
    return true;
}

void signals_destroy(struct daemon *daemon)
{
    if (daemon->signals)
        file_close(&daemon->signals->fd);
    free(daemon->signals);
}

void signals_work(struct daemon *daemon)
{
    struct signals *signals = daemon->signals;

    if (signals->drain == DRAIN_NONE || daemon->engine.running > 0)
        return;
    if (!delivery_has_fresh_letters(daemon)) {
        aeStop(daemon->loop);
    } else if (signals->drain != DRAIN_DELIVERING) {
        signals->drain = DRAIN_DELIVERING;
        arm(daemon, DELIVERY_GRACE_MS);
    }
}
