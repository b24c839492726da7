#include "daemon/exec/tether.h"

#include <signal.h>

#include "base/mem.h"
#include "run/runfile.h"
#include "sys/file.h"

#define RETRY_MIN_MS 20
#define RETRY_MAX_MS SECOND_MS

static void on_exit_of_supervisor(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct tether *tether = data;

    (void)loop, (void)fd, (void)mask;
    tether->gone(tether->context);
}

static bool watch(struct tether *tether)
{
    tether->pidfd = runfile_open_supervisor(tether->file);
    if (tether->pidfd >= 0 && aeCreateFileEvent(tether->retry.loop, tether->pidfd, AE_READABLE,
                                                on_exit_of_supervisor, tether) == AE_ERR)
        file_close(&tether->pidfd);
    return tether->pidfd >= 0;
}

static bool send_term(const struct tether *tether)
{
    if (!runfile_signal_supervisor(tether->file, SIGTERM))
        return false;
    if (tether->is_to_kill)
        runfile_signal_supervisor(tether->file, RUNFILE_KILL_SIGNAL);
    /* A stopped supervisor would not act on SIGTERM. */
    runfile_signal_supervisor(tether->file, SIGCONT);
    return true;
}

static void try_again(void *context)
{
    struct tether *tether = context;
    bool is_unwatched = tether->gone && tether->pidfd < 0;

    if (is_unwatched && (tether->file < 0 || runfile_lock(tether->file))) {
        tether->gone(tether->context);
        return;
    }
    is_unwatched = is_unwatched && !watch(tether);
    tether->is_to_stop = tether->is_to_stop && !send_term(tether);
    if (is_unwatched || tether->is_to_stop) {
        alarm_within(&tether->retry, tether->retry_ms);
        tether->retry_ms = MIN(tether->retry_ms * 2, RETRY_MAX_MS);
    }
}

struct tether *tether_new(aeEventLoop *loop, int file, void (*gone)(void *context), void *context)
{
    struct tether *tether = mem_zalloc(sizeof(*tether));

    *tether = (struct tether){
        .file = file,
        .pidfd = -1,
        .gone = gone,
        .context = context,
        .retry = {.loop = loop, .ring = try_again, .context = tether},
        .retry_ms = RETRY_MIN_MS,
    };
    if (gone)
        alarm_within(&tether->retry, 0);
    return tether;
}

void tether_free(struct tether *tether)
{
    if (!tether)
        return;
    if (tether->pidfd >= 0)
        aeDeleteFileEvent(tether->retry.loop, tether->pidfd, AE_READABLE);
    file_close(&tether->pidfd);
    alarm_cancel(&tether->retry);
    free(tether);
}

void tether_stop(struct tether *tether)
{
    tether->is_to_stop = !send_term(tether);
    if (tether->is_to_stop)
        alarm_within(&tether->retry, RETRY_MIN_MS);
}

void tether_kill(struct tether *tether)
{
    tether->is_to_kill = true;
    tether_stop(tether);
}
