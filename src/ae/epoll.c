/* epoll.c - the real backend. It sleeps on absolute timerfds, because epoll's own timeout wakes
 * later the longer it is, and does not follow the wall clock. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "ae/backend.h"
#include "base/mem.h"
#include "sys/clock.h"
#include "sys/file.h"

#define MS_NS 1000000
#define NOT_ARMED INT64_MIN

/* The kernel's timers end in 2262. */
#define LATEST_MS (INT64_C(9000000000) * SECOND_MS)

static const struct {
    clockid_t id;
    int flags;
} clocks[] = {
    [AE_WALL] = {CLOCK_REALTIME, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET},
    [AE_MONO] = {CLOCK_MONOTONIC, TFD_TIMER_ABSTIME},
};

struct poller {
    int epoll_fd;
    int timer_fds[AE_CLOCKS];
    int64_t armed[AE_CLOCKS];
};

static void poller_destroy(void *state)
{
    struct poller *poller = state;

    file_close(&poller->epoll_fd);
    for (int clock = 0; clock < AE_CLOCKS; clock++)
        file_close(&poller->timer_fds[clock]);
    free(poller);
}

static int64_t read_ns(clockid_t id)
{
    struct timespec now;

    clock_gettime(id, &now);
    return (int64_t)now.tv_sec * SECOND_MS * MS_NS + now.tv_nsec;
}

static int64_t poller_now(void *state, enum ae_clock clock, bool round_up)
{
    (void)state;
    return (read_ns(clocks[clock].id) + (round_up ? MS_NS - 1 : 0)) / MS_NS;
}

static struct clock_reading poller_read(void *state)
{
    int64_t before, wall, boot, mono;

    (void)state;
    /* Being preempted between two clocks would look like a jump. */
    do {
        before = read_ns(CLOCK_BOOTTIME);
        wall = read_ns(CLOCK_REALTIME);
        mono = read_ns(CLOCK_MONOTONIC);
        boot = read_ns(CLOCK_BOOTTIME);
    } while (boot - before > 20 * MS_NS);
    return (struct clock_reading){
        .now = {[AE_WALL] = wall / MS_NS, [AE_MONO] = mono / MS_NS},
        .stepped = (wall - boot) / MS_NS,
        .suspended = (boot - mono) / MS_NS,
    };
}

static bool poller_watch(void *state, int fd, int old_mask, int mask)
{
    struct poller *poller = state;
    int operation = !old_mask ? EPOLL_CTL_ADD : mask ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;
    struct epoll_event event = {
        .events = (mask & AE_READABLE ? EPOLLIN : 0) | (mask & AE_WRITABLE ? EPOLLOUT : 0),
        .data.fd = fd,
    };

    return epoll_ctl(poller->epoll_fd, operation, fd, &event) == 0;
}

/* With no deadline the timer is still armed, far ahead, so that a jump of the clock ends the
 * wait. False if the clock has jumped (ECANCELED); this call then clears that report from the
 * descriptor. */
static bool arm(struct poller *poller, int clock, int64_t deadline)
{
    /* A time of zero would disarm the timer. */
    int64_t ms = MAX(MIN(deadline, LATEST_MS), 1);
    struct itimerspec when = clock_expiry(ms);

    if (poller->armed[clock] == ms)
        return true;
    bool ok = timerfd_settime(poller->timer_fds[clock], clocks[clock].flags, &when, NULL) == 0;
    poller->armed[clock] = ok ? ms : NOT_ARMED;
    return ok;
}

/* A timerfd is never read: it is edge-triggered, and arming it again resets it. */
static bool note_expiry(struct poller *poller, int fd)
{
    for (int clock = 0; clock < AE_CLOCKS; clock++) {
        if (fd == poller->timer_fds[clock]) {
            poller->armed[clock] = NOT_ARMED;
            return true;
        }
    }
    return false;
}

static void wait_for_timers(struct poller *poller)
{
    struct pollfd fds[AE_CLOCKS];

    for (int clock = 0; clock < AE_CLOCKS; clock++)
        fds[clock] = (struct pollfd){.fd = poller->timer_fds[clock], .events = POLLIN};
    poll(fds, AE_CLOCKS, -1);
    for (int clock = 0; clock < AE_CLOCKS; clock++) {
        if (fds[clock].revents)
            note_expiry(poller, fds[clock].fd);
    }
}

static int mask_of(uint32_t events)
{
    return (events & (EPOLLIN | EPOLLERR | EPOLLHUP) ? AE_READABLE : 0) |
           (events & (EPOLLOUT | EPOLLERR | EPOLLHUP) ? AE_WRITABLE : 0);
}

static int poller_wait(void *state, const struct backend_wait *wait, struct ready_fd *ready)
{
    struct poller *poller = state;
    struct epoll_event events[READY_MAX];
    bool block = wait->block && arm(poller, AE_WALL, wait->until[AE_WALL]) &&
                 arm(poller, AE_MONO, wait->until[AE_MONO]);
    int count = 0;

    if (!wait->files) {
        if (block)
            wait_for_timers(poller);
        return 0;
    }
    int got = epoll_wait(poller->epoll_fd, events, READY_MAX, block ? -1 : 0);
    for (int i = 0; i < got; i++) {
        if (!note_expiry(poller, events[i].data.fd))
            ready[count++] = (struct ready_fd){events[i].data.fd, mask_of(events[i].events)};
    }
    return count;
}

static const struct backend epoll_backend = {
    .destroy = poller_destroy,
    .now = poller_now,
    .read = poller_read,
    .work_us = clock_mono_us,
    .watch = poller_watch,
    .wait = poller_wait,
};

static bool open_timer(struct poller *poller, int clock)
{
    int fd = timerfd_create(clocks[clock].id, TFD_CLOEXEC | TFD_NONBLOCK);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.fd = fd};

    poller->timer_fds[clock] = fd;
    return fd >= 0 && epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

aeEventLoop *aeCreateEventLoop(int setsize)
{
    struct poller *poller = mem_zalloc(sizeof(*poller));

    *poller = (struct poller){epoll_create1(EPOLL_CLOEXEC), {-1, -1}, {NOT_ARMED, NOT_ARMED}};
    if (poller->epoll_fd < 0 || !open_timer(poller, AE_WALL) || !open_timer(poller, AE_MONO)) {
        poller_destroy(poller);
        return NULL;
    }
    /* The kernel reports only jumps after the first arming, so arm the timer before the clocks
     * are first read. */
    arm(poller, AE_WALL, DEADLINE_NEVER);
    return loop_new(&epoll_backend, poller, setsize);
}
