#include "ae/timers.h"

#include <assert.h>

#include "ae/loop.h"
#include "base/mem.h"

/* Reading the clock costs as much as firing a timer, so a long pass reads it only once in this
 * many rounds. */
#define ROUNDS_PER_LOOK 32

void timers_init(struct timers *timers)
{
    *timers = (struct timers){0};
    uint32_t heads = pool_take_block(&timers->pool);

    for (int clock = 0; clock < AE_CLOCKS; clock++) {
        struct timer_queue *queue = &timers->queues[clock];
        wheel_init(&queue->wheel, &timers->pool);
        queue->deferred = heads + (uint32_t)clock;
        ring_init(timers->pool.cells, queue->deferred);
    }
}

static aeTimeEventId id_of(const struct timers *timers, uint32_t timer)
{
    return (int64_t)(timers->pool.cells[timer].generation & INT32_MAX) << 32 | timer;
}

static bool is_live(const struct timers *timers, aeTimeEventId id)
{
    uint32_t timer = (uint32_t)id;

    return timer < timers->pool.count && timers->pool.cells[timer].live &&
           (timers->pool.cells[timer].generation & INT32_MAX) == (uint64_t)id >> 32;
}

static uint16_t add_kind(struct timers *timers, struct timer_kind kind)
{
    assert(timers->kind_count <= UINT16_MAX);
    *ARRAY_PUSH(timers->kinds, timers->kind_count) = kind;
    return (uint16_t)(timers->kind_count - 1);
}

static inline uint16_t kind_of(struct timers *timers, aeTimeProc *proc,
                               aeEventFinalizerProc *finalizer)
{
    for (size_t i = 0; i < timers->kind_count; i++) {
        if (timers->kinds[i].proc == proc && timers->kinds[i].finalizer == finalizer)
            return (uint16_t)i;
    }
    return add_kind(timers, (struct timer_kind){proc, finalizer});
}

static inline void arm(struct timers *timers, uint32_t timer, enum ae_clock clock, int64_t deadline)
{
    struct timer_queue *queue = &timers->queues[clock];
    struct cell *cells = timers->pool.cells;

    cells[timer].clock = (uint8_t)clock;
    cells[timer].deadline = deadline;
    if (queue->in_pass && deadline <= queue->horizon)
        ring_insert(cells, timer, cells[queue->deferred].previous, queue->deferred);
    else
        wheel_add(&queue->wheel, &timers->pool, timer, deadline);
}

static inline aeTimeEventId create(struct timers *timers, enum ae_clock clock, int64_t deadline,
                                   uint16_t kind, void *data)
{
    uint32_t timer = pool_take(&timers->pool);
    struct cell *cell = &timers->pool.cells[timer];
    aeTimeEventId id = id_of(timers, timer);

    cell->kind = kind;
    cell->live = true;
    cell->data = data;
    arm(timers, timer, clock, deadline);
    return id;
}

static inline int rearm(struct timers *timers, aeTimeEventId id, enum ae_clock clock,
                        int64_t deadline)
{
    if (!is_live(timers, id))
        return AE_ERR;
    ring_remove(timers->pool.cells, (uint32_t)id);
    arm(timers, (uint32_t)id, clock, deadline);
    return AE_OK;
}

/* The finalizer comes last, so that it may use the loop freely. */
static inline void release(aeEventLoop *loop, uint32_t timer)
{
    struct cell *cell = &loop->timers.pool.cells[timer];
    aeEventFinalizerProc *finalizer = loop->timers.kinds[cell->kind].finalizer;

    cell->live = false;
    cell->generation++;
    pool_give(&loop->timers.pool, timer);
    if (finalizer)
        finalizer(loop, cell->data);
}

/* A delay counts from the next whole millisecond; otherwise it could end early. */
static int64_t deadline_in(aeEventLoop *loop, int64_t ms)
{
    return deadline_add(loop->backend->now(loop->state, AE_MONO, ms > 0), ms);
}

aeTimeEventId aeCreateTimeEvent(aeEventLoop *loop, int64_t ms, aeTimeProc *proc, void *clientData,
                                aeEventFinalizerProc *finalizer)
{
    uint16_t kind = kind_of(&loop->timers, proc, finalizer);

    return create(&loop->timers, AE_MONO, deadline_in(loop, ms), kind, clientData);
}

aeTimeEventId aeCreateWallEvent(aeEventLoop *loop, struct wall deadline, aeTimeProc *proc,
                                void *clientData, aeEventFinalizerProc *finalizer)
{
    uint16_t kind = kind_of(&loop->timers, proc, finalizer);

    return create(&loop->timers, AE_WALL, deadline.ms, kind, clientData);
}

int aeRearmTimeEvent(aeEventLoop *loop, aeTimeEventId id, int64_t ms)
{
    return rearm(&loop->timers, id, AE_MONO, deadline_in(loop, ms));
}

int aeRearmWallEvent(aeEventLoop *loop, aeTimeEventId id, struct wall deadline)
{
    return rearm(&loop->timers, id, AE_WALL, deadline.ms);
}

int aeDeleteTimeEvent(aeEventLoop *loop, aeTimeEventId id)
{
    struct timers *timers = &loop->timers;
    uint32_t timer = (uint32_t)id;

    if (!is_live(timers, id))
        return AE_ERR;
    ring_remove(timers->pool.cells, timer);
    if (timer == timers->running)
        timers->pool.cells[timer].live = false;
    else
        release(loop, timer);
    return AE_OK;
}

int64_t aeGetTimeEventDeadline(aeEventLoop *loop, aeTimeEventId id)
{
    const struct timers *timers = &loop->timers;
    uint32_t timer = (uint32_t)id;

    if (!is_live(timers, id))
        return AE_ERR;
    return timer == timers->running ? timers->running_deadline : timers->pool.cells[timer].deadline;
}

bool aeWallEventIsNear(aeEventLoop *loop, int64_t ms)
{
    return wheel_first(&loop->timers.queues[AE_WALL].wheel, &loop->timers.pool,
                       aeWallNow(loop).ms + ms) != WHEEL_NONE;
}

void timers_destroy(aeEventLoop *loop)
{
    struct timers *timers = &loop->timers;

    /* A finalizer may create a timer in a cell that the sweep has passed. */
    for (bool found = true; found;) {
        found = false;
        for (uint32_t timer = 0; timer < timers->pool.count; timer++)
            found |= aeDeleteTimeEvent(loop, id_of(timers, timer)) == AE_OK;
    }
    pool_destroy(&timers->pool);
    free(timers->kinds);
}

void timers_plan_wait(aeEventLoop *loop, struct backend_wait *wait)
{
    struct timers *timers = &loop->timers;

    for (int clock = 0; clock < AE_CLOCKS && wait->block; clock++) {
        struct timer_queue *queue = &timers->queues[clock];
        uint32_t first =
            queue->in_pass ? WHEEL_BUSY : wheel_first(&queue->wheel, &timers->pool, INT64_MAX);
        if (first == WHEEL_BUSY) {
            wait->block = false;
        } else if (first != WHEEL_NONE) {
            wait->until[clock] = timers->pool.cells[first].deadline;
            wait->block = wait->until[clock] > loop->reading.now[clock];
        }
    }
}

static void fire(aeEventLoop *loop, uint32_t timer)
{
    struct timers *timers = &loop->timers;
    struct cell *cell = &timers->pool.cells[timer];

    ring_remove(timers->pool.cells, timer);
    ring_init(timers->pool.cells, timer);
    timers->running = timer;
    timers->running_deadline = cell->deadline;
    int64_t interval = timers->kinds[cell->kind].proc(loop, id_of(timers, timer), cell->data);
    timers->running = 0;

    cell = &timers->pool.cells[timer];
    bool rearmed = cell->next != timer;
    if (!cell->live || (!rearmed && interval == AE_NOMORE))
        release(loop, timer);
    else if (!rearmed)
        arm(timers, timer, cell->clock, deadline_add(cell->deadline, interval));
}

static void end_pass(struct timers *timers, struct timer_queue *queue)
{
    queue->in_pass = false;
    for (uint32_t timer; (timer = timers->pool.cells[queue->deferred].next) != queue->deferred;) {
        ring_remove(timers->pool.cells, timer);
        wheel_add(&queue->wheel, &timers->pool, timer, timers->pool.cells[timer].deadline);
    }
}

/* An unfinished pass goes on, unless the clock has been set back to before it began. */
static void begin_pass(struct timers *timers, struct timer_queue *queue, int64_t now)
{
    if (queue->in_pass && now >= queue->horizon)
        return;
    end_pass(timers, queue);
    queue->in_pass = true;
    queue->horizon = now;
}

enum pass_step {
    STEP_FIRED,
    STEP_CASCADED,
    STEP_FINISHED,
};

static inline enum pass_step step_pass(aeEventLoop *loop, struct timer_queue *queue)
{
    uint32_t first = wheel_first(&queue->wheel, &loop->timers.pool, queue->horizon);

    if (first == WHEEL_NONE)
        return STEP_FINISHED;
    if (first == WHEEL_BUSY)
        return STEP_CASCADED;
    fire(loop, first);
    return STEP_FIRED;
}

int timers_fire(aeEventLoop *loop)
{
    struct timers *timers = &loop->timers;
    enum pass_step wall = STEP_FIRED, mono = STEP_FIRED;
    int fired = 0;

    for (int clock = 0; clock < AE_CLOCKS; clock++)
        begin_pass(timers, &timers->queues[clock], loop->reading.now[clock]);
    /* The clocks take turns, so that a backlog of slots holds up no timeout. */
    for (unsigned round = 1; wall != STEP_FINISHED || mono != STEP_FINISHED; round++) {
        if (wall != STEP_FINISHED)
            wall = step_pass(loop, &timers->queues[AE_WALL]);
        if (mono != STEP_FINISHED)
            mono = step_pass(loop, &timers->queues[AE_MONO]);
        fired += (wall == STEP_FIRED) + (mono == STEP_FIRED);
        bool look = round % ROUNDS_PER_LOOK == 0 || (round & (round - 1)) == 0 ||
                    wall == STEP_CASCADED || mono == STEP_CASCADED;
        if (loop->slice_over || (look && aeSliceIsOver(loop)))
            break;
    }
    if (wall == STEP_FINISHED)
        end_pass(timers, &timers->queues[AE_WALL]);
    if (mono == STEP_FINISHED)
        end_pass(timers, &timers->queues[AE_MONO]);
    return fired;
}
