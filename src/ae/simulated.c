#include "ae/simulated.h"

#include <assert.h>
#include <errno.h>

#include "ae/backend.h"
#include "base/mem.h"

/* Any value would do but 0, which callers use for an absent instant. */
#define UPTIME_AT_START_MS HOUR_MS

struct world {
    aeEventLoop *loop;
    struct clock_reading clocks;
    bool jumped;   /* since the loop last read the clocks */
    int64_t limit; /* no wait goes past this monotonic instant */
    bool idle;     /* a wait has reached the limit with nothing to do */
};

static int64_t world_now(void *state, enum ae_clock clock, bool round_up)
{
    (void)round_up;
    return ((struct world *)state)->clocks.now[clock];
}

static struct clock_reading world_read(void *state)
{
    struct world *world = state;

    world->jumped = false;
    return world->clocks;
}

static int64_t world_work_us(void)
{
    return 0;
}

static bool world_watch(void *state, int fd, int old_mask, int mask)
{
    (void)state, (void)fd, (void)old_mask, (void)mask;
    errno = ENOTSUP;
    return false;
}

static void pass_time(struct world *world, int64_t ms)
{
    assert(ms >= 0);
    for (int clock = 0; clock < AE_CLOCKS; clock++)
        world->clocks.now[clock] = deadline_add(world->clocks.now[clock], ms);
}

static int64_t time_until(const struct world *world, enum ae_clock clock, int64_t deadline)
{
    if (deadline == DEADLINE_NEVER)
        return DEADLINE_NEVER;
    return MAX(deadline_add(deadline, -world->clocks.now[clock]), 0);
}

static int world_wait(void *state, const struct backend_wait *wait, struct ready_fd *ready)
{
    struct world *world = state;

    (void)ready;
    if (!wait->block || world->jumped)
        return 0;
    int64_t to_wall = time_until(world, AE_WALL, wait->until[AE_WALL]);
    int64_t to_mono = time_until(world, AE_MONO, wait->until[AE_MONO]);
    int64_t to_timer = MIN(to_wall, to_mono), to_limit = time_until(world, AE_MONO, world->limit);

    world->idle = to_limit < to_timer || to_timer == DEADLINE_NEVER;
    /* A real loop would sleep for ever. */
    if (MIN(to_timer, to_limit) == DEADLINE_NEVER)
        aeStop(world->loop);
    else
        pass_time(world, MIN(to_timer, to_limit));
    return 0;
}

static const struct backend simulated_backend = {
    .destroy = free,
    .now = world_now,
    .read = world_read,
    .work_us = world_work_us,
    .watch = world_watch,
    .wait = world_wait,
};

static struct world *world_of(aeEventLoop *loop)
{
    return loop_state(loop, &simulated_backend);
}

aeEventLoop *aeCreateSimulatedLoop(struct wall start)
{
    struct world *world = mem_zalloc(sizeof(*world));

    world->clocks.now[AE_WALL] = start.ms;
    world->clocks.now[AE_MONO] = UPTIME_AT_START_MS;
    world->limit = DEADLINE_NEVER;
    world->loop = loop_new(&simulated_backend, world, 0);
    return world->loop;
}

void aeSimulateRun(aeEventLoop *loop, int64_t ms)
{
    struct world *world = world_of(loop);

    world->limit = deadline_add(world->clocks.now[AE_MONO], ms);
    for (world->idle = false; !world->idle;)
        aeProcessEvents(loop, AE_ALL_EVENTS | AE_CALL_BEFORE_SLEEP);
    world->limit = DEADLINE_NEVER;
}

void aeSimulateStall(aeEventLoop *loop, int64_t ms)
{
    pass_time(world_of(loop), ms);
}

static void jump(struct world *world, int64_t *total, int64_t ms)
{
    world->clocks.now[AE_WALL] += ms;
    *total += ms;
    world->jumped = true;
}

void aeSimulateStep(aeEventLoop *loop, int64_t ms)
{
    struct world *world = world_of(loop);

    jump(world, &world->clocks.stepped, ms);
}

void aeSimulateSuspend(aeEventLoop *loop, int64_t ms)
{
    struct world *world = world_of(loop);

    jump(world, &world->clocks.suspended, ms);
}
