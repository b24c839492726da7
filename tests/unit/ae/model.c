/* model.c - random timers, procs and clock jumps, against a plain array that is searched. */
#include "ae/simulated.h"
#include "base/mem.h"
#include "support/random.h"
#include "support/suite.h"

#define TIMERS 400

/* Check records each assertion that passes, which would be most of the time spent here. */
#define EXPECT(condition) ((condition) ? (void)0 : ck_abort_msg("%s", #condition))

struct timer {
    struct model *model;
    aeTimeEventId id;
    int64_t deadline, order, turn;
    bool wall, live, unfinalized, touched;
};

struct model {
    aeEventLoop *loop;
    struct random random;
    struct timer timers[TIMERS], *running;
    int64_t order, turn, fired, spread;
};

static aeTimeProc on_time;

static int64_t now(struct model *model, bool wall)
{
    return wall ? aeWallNow(model->loop).ms : aeMonoNow(model->loop).ms;
}

static int64_t some_ms(struct model *model)
{
    int64_t most = random_one_in(&model->random, 50) ? 100000 * DAY_MS : model->spread;

    return random_between(&model->random, -most / 8, most);
}

static void note_armed(struct timer *timer, int64_t deadline)
{
    timer->deadline = deadline;
    timer->order = timer->model->order++;
    timer->turn = timer->model->turn;
}

static void on_end(aeEventLoop *loop, void *data)
{
    struct timer *timer = data;

    EXPECT(timer->unfinalized && timer != timer->model->running);
    EXPECT(aeDeleteTimeEvent(loop, timer->id) == AE_ERR);
    timer->unfinalized = false;
}

static void change(struct model *model, struct timer *timer)
{
    aeEventLoop *loop = model->loop;
    bool wall = random_one_in(&model->random, 2);
    int64_t ms = some_ms(model);
    struct wall at = {now(model, wall) + ms};

    timer->touched = true;
    if (!timer->unfinalized) {
        EXPECT(aeRearmTimeEvent(loop, timer->id, 1) == AE_ERR);
        timer->id = wall ? aeCreateWallEvent(loop, at, on_time, timer, on_end)
                         : aeCreateTimeEvent(loop, ms, on_time, timer, on_end);
        timer->live = timer->unfinalized = true;
    } else if (!timer->live || random_one_in(&model->random, 3)) {
        EXPECT(aeDeleteTimeEvent(loop, timer->id) == (timer->live ? AE_OK : AE_ERR));
        timer->live = false;
    } else {
        EXPECT((wall ? aeRearmWallEvent(loop, timer->id, at)
                     : aeRearmTimeEvent(loop, timer->id, ms)) == AE_OK);
    }
    timer->wall = wall;
    note_armed(timer, at.ms);
}

static void change_any(struct model *model)
{
    change(model, &model->timers[random_between(&model->random, 0, TIMERS - 1)]);
}

/* The timer of one clock that must fire next in this turn, or NULL. */
static struct timer *next_due(struct model *model, bool wall)
{
    struct timer *best = NULL;
    int64_t limit = now(model, wall);

    for (struct timer *at = model->timers; at < model->timers + TIMERS; at++) {
        if (!at->live || at->wall != wall || at->turn == model->turn || at->deadline > limit)
            continue;
        if (!best || at->deadline < best->deadline ||
            (at->deadline == best->deadline && at->order < best->order))
            best = at;
    }
    return best;
}

static int64_t on_time(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct timer *timer = data;
    struct model *model = timer->model;
    int64_t interval = random_between(&model->random, 0, model->spread);

    EXPECT(id == timer->id && timer == next_due(model, timer->wall));
    EXPECT(aeGetTimeEventDeadline(loop, id) == timer->deadline);
    model->fired++;
    model->running = timer;
    timer->touched = false;
    while (random_one_in(&model->random, 4))
        change(model, timer);
    while (random_one_in(&model->random, 2))
        change_any(model);
    model->running = NULL;
    if (timer->touched)
        return interval;
    timer->live = !random_one_in(&model->random, 4);
    note_armed(timer, timer->deadline + interval);
    return timer->live ? interval : AE_NOMORE;
}

static void take_turn(struct model *model, int flags)
{
    int64_t before = now(model, false);

    model->turn++;
    int fired = aeProcessEvents(model->loop, flags);
    EXPECT(!next_due(model, true) && !next_due(model, false));
    /* It never sleeps only to wake for nothing. */
    EXPECT(fired > 0 || now(model, false) == before);
}

START_TEST(fires_as_a_sorted_list_would)
{
    struct model model = {
        .loop = aeCreateSimulatedLoop((struct wall){20000 * DAY_MS}),
        .random = {(uint64_t)_i + 1},
        .spread = INT64_C(4) << 2 * _i,
    };

    for (int i = 0; i < TIMERS; i++) {
        model.timers[i].model = &model;
        change(&model, &model.timers[i]);
    }
    for (int i = 0; i < 1000; i++) {
        change_any(&model);
        if (random_one_in(&model.random, 100))
            aeSimulateStep(model.loop, i % 2 ? some_ms(&model) : -some_ms(&model));
        if (random_one_in(&model.random, 100))
            aeSimulateSuspend(model.loop, llabs(some_ms(&model)));
        take_turn(&model, AE_ALL_EVENTS | (i % 4 ? 0 : AE_DONT_WAIT));
    }
    ck_assert_int_gt(model.fired, 500);
    aeDeleteEventLoop(model.loop);
    for (int i = 0; i < TIMERS; i++)
        EXPECT(!model.timers[i].unfinalized);
}
END_TEST

void suite_fill(Suite *suite)
{
    tcase_add_loop_test(suite_case(suite, "model"), fires_as_a_sorted_list_would, 0, 16);
}
