#include "ae/loop.h"

#include <assert.h>
#include <inttypes.h>

#include "ae/clocks.h"
#include "base/mem.h"

#define JUMP_MIN_MS 100

aeEventLoop *loop_new(const struct backend *backend, void *state, int setsize)
{
    aeEventLoop *loop = mem_zalloc(sizeof(*loop));

    loop->backend = backend;
    loop->state = state;
    loop->reading = backend->read(state);
    timers_init(&loop->timers);
    files_init(&loop->files, setsize);
    clocks_begin_slice(loop);
    return loop;
}

void *loop_state(aeEventLoop *loop, const struct backend *backend)
{
    assert(loop->backend == backend);
    return loop->state;
}

void aeDeleteEventLoop(aeEventLoop *loop)
{
    if (!loop)
        return;
    timers_destroy(loop);
    files_destroy(&loop->files);
    loop->backend->destroy(loop->state);
    free(loop);
}

void aeSetBeforeSleepProc(aeEventLoop *loop, aeBeforeSleepProc *proc, void *clientData)
{
    loop->before_sleep = proc;
    loop->before_sleep_data = clientData;
}

void aeSetClockJumpProc(aeEventLoop *loop, aeClockJumpProc *proc, void *clientData)
{
    loop->clock_jump = proc;
    loop->clock_jump_data = clientData;
}

int64_t aeLongestTurnUs(aeEventLoop *loop)
{
    return loop->longest_turn_us;
}

void aeSkipNextWait(aeEventLoop *loop)
{
    loop->skip_wait = true;
}

static int64_t jump_size(int64_t before, int64_t after)
{
    return imaxabs(after - before) < JUMP_MIN_MS ? 0 : after - before;
}

/* Timers fire by this reading of the clocks and no later one, so no timer can fire because of a
 * jump that has not been reported. */
static void read_clocks(aeEventLoop *loop)
{
    struct clock_reading before = loop->reading;

    loop->reading = loop->backend->read(loop->state);
    aeClockJump jump = {
        .stepMs = jump_size(before.stepped, loop->reading.stepped),
        .suspendMs = jump_size(before.suspended, loop->reading.suspended),
    };
    if ((jump.stepMs || jump.suspendMs) && loop->clock_jump) {
        clocks_begin_slice(loop);
        loop->clock_jump(loop, jump, loop->clock_jump_data);
    }
}

static void wait_for_events(aeEventLoop *loop, int flags)
{
    struct backend_wait wait = {
        .block = !(flags & AE_DONT_WAIT) && !loop->skip_wait,
        .files = flags & AE_FILE_EVENTS,
        .until = {DEADLINE_NEVER, DEADLINE_NEVER},
    };

    loop->skip_wait = false;
    /* Polling again would put the same busy descriptors ahead of those left from last turn. */
    if (wait.files && files_pending(&loop->files))
        return;
    if (flags & AE_TIME_EVENTS)
        timers_plan_wait(loop, &wait);
    if (wait.files)
        files_accept(&loop->files, loop->backend->wait(loop->state, &wait, loop->files.queue));
    else if (wait.block && MIN(wait.until[AE_WALL], wait.until[AE_MONO]) != DEADLINE_NEVER)
        loop->backend->wait(loop->state, &wait, NULL);
}

int aeProcessEvents(aeEventLoop *loop, int flags)
{
    int handled = 0;

    if (!(flags & AE_ALL_EVENTS))
        return 0;
    assert(!loop->in_turn);
    loop->in_turn = true;
    if (flags & AE_CALL_BEFORE_SLEEP && loop->before_sleep) {
        clocks_begin_slice(loop);
        loop->before_sleep(loop, loop->before_sleep_data);
    }
    if (loop->woke_us)
        loop->longest_turn_us =
            MAX(loop->longest_turn_us, loop->backend->work_us() - loop->woke_us);
    wait_for_events(loop, flags);
    loop->woke_us = loop->backend->work_us();
    read_clocks(loop);
    if (flags & AE_FILE_EVENTS && files_pending(&loop->files)) {
        clocks_begin_slice(loop);
        handled += files_serve(loop);
        read_clocks(loop);
    }
    if (flags & AE_TIME_EVENTS) {
        clocks_begin_slice(loop);
        handled += timers_fire(loop);
    }
    loop->in_turn = false;
    return handled;
}

void aeMain(aeEventLoop *loop)
{
    loop->stop = false;
    while (!loop->stop)
        aeProcessEvents(loop, AE_ALL_EVENTS | AE_CALL_BEFORE_SLEEP);
}

void aeStop(aeEventLoop *loop)
{
    loop->stop = true;
    /* The caller may be the before-sleep hook. */
    aeSkipNextWait(loop);
}
