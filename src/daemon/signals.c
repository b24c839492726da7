#include "daemon/signals.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/common/alarm.h"
#include "engine/runs.h"
#include "sys/file.h"

/* After the last run, for the alerts about it: this, and the time of a few commits. */
#define DELIVERY_GRACE_MS (2 * SECOND_MS)
#define DELIVERY_GRACE_COMMITS 3

struct signals {
    struct signals_parts parts;
    int fd;
    enum {
        DRAIN_NONE,
        DRAIN_WAITING,      /* for the runs to end by themselves */
        DRAIN_INTERRUPTING, /* they have been told to stop */
        DRAIN_DELIVERING,   /* only notifications are left */
    } drain;
    struct alarm limit; /* on the present stage of the drain */
};

static void interrupt(struct signals *signals)
{
    runs_interrupt(signals->parts.engine, signals->drain == DRAIN_INTERRUPTING);
    signals->drain = DRAIN_INTERRUPTING;
}

static void on_limit(void *context)
{
    struct signals *signals = context;

    if (signals->drain == DRAIN_WAITING)
        interrupt(signals);
    else if (signals->drain == DRAIN_DELIVERING)
        aeStop(signals->limit.loop);
}

static void drain(struct signals *signals)
{
    struct engine *engine = signals->parts.engine;
    int64_t drain_ms =
        signals->parts.drain_ms >= 0 ? signals->parts.drain_ms : signals->parts.settings->drain_ms;

    if (signals->drain == DRAIN_WAITING || signals->drain == DRAIN_INTERRUPTING)
        interrupt(signals);
    if (signals->drain != DRAIN_NONE)
        return;
    signals->drain = DRAIN_WAITING;
    engine_stop(engine);
    if (engine->running > 0)
        log_info("stopping: waiting up to %s for %" PRId64 " runs", duration_text(drain_ms).text,
                 engine->running);
    alarm_within(&signals->limit, drain_ms);
}

static void on_signal(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct signals *signals = data;
    struct signalfd_siginfo info;

    (void)mask;
    while (read(fd, &info, sizeof(info)) == sizeof(info)) {
        if (info.ssi_signo == SIGCHLD)
            helpers_reap(signals->parts.helpers);
        else if (info.ssi_signo == SIGHUP)
            reload_request(signals->parts.reload, RELOAD_ASKED);
        else if (info.ssi_signo == SIGINT || signals->parts.always_drains)
            drain(signals);
        else
            aeStop(loop);
    }
}

struct signals *signals_new(const struct signals_parts *parts)
{
    struct signals *signals = mem_zalloc(sizeof(*signals));

    *signals = (struct signals){
        .parts = *parts,
        .fd = -1,
        .limit = {.loop = parts->engine->loop, .ring = on_limit, .context = signals},
    };
    return signals;
}

void signals_free(struct signals *signals)
{
    file_close(&signals->fd);
    free(signals);
}

bool signals_start(struct signals *signals, struct error *err)
{
    static const int handled[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
        sigaddset(&set, handled[i]);
    sigprocmask(SIG_SETMASK, &set, NULL);
    signals->fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals->fd < 0 || aeCreateFileEvent(signals->limit.loop, signals->fd, AE_READABLE,
                                             on_signal, signals) == AE_ERR)
        return error_errno(err, "cannot listen for signals");
    return true;
}

void signals_work(struct signals *signals)
{
    const struct engine *engine = signals->parts.engine;

    if (signals->drain == DRAIN_NONE || engine->running > 0)
        return;
    /* A run that only waits for its commit is as good as started. */
    if (signals->drain == DRAIN_WAITING && engine->uncommitted.count + engine->committing.count > 0)
        return;
    if (!delivery_is_busy(signals->parts.delivery)) {
        aeStop(engine->loop);
    } else if (signals->drain != DRAIN_DELIVERING) {
        signals->drain = DRAIN_DELIVERING;
        alarm_cancel(&signals->limit);
        alarm_within(&signals->limit,
                     DELIVERY_GRACE_MS + DELIVERY_GRACE_COMMITS * ledger_commit_ms(engine));
    }
}
