/* simulated.c - examples on the simulated clocks. */
#include "ae/simulated.h"
#include "support/suite.h"

struct seen {
    int fired;
    aeClockJump jump;
};

static int64_t every_40_days(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    (void)loop, (void)id;
    ((struct seen *)data)->fired++;
    return 40 * DAY_MS;
}

static void on_jump(aeEventLoop *loop, aeClockJump jump, void *data)
{
    struct seen *seen = data;

    (void)loop;
    ck_assert_int_eq(seen->fired, 0);
    seen->jump = jump;
}

START_TEST(a_jump_is_reported_first_and_causes_no_drift)
{
    aeEventLoop *loop = aeCreateSimulatedLoop((struct wall){0});
    struct seen seen = {0};

    aeSetClockJumpProc(loop, on_jump, &seen);
    aeCreateWallEvent(loop, (struct wall){40 * DAY_MS}, every_40_days, &seen, NULL);
    aeSimulateStep(loop, -DAY_MS);
    aeSimulateSuspend(loop, 42 * DAY_MS);
    aeSimulateRun(loop, 39 * DAY_MS - 1);
    ck_assert_int_eq(seen.jump.stepMs, -DAY_MS);
    ck_assert_int_eq(seen.jump.suspendMs, 42 * DAY_MS);
    ck_assert_int_eq(seen.fired, 1);
    aeSimulateRun(loop, 1);
    ck_assert_int_eq(seen.fired, 2);
    aeDeleteEventLoop(loop);
}
END_TEST

START_TEST(a_long_cascade_is_spread_out_and_loses_nothing)
{
    aeEventLoop *loop = aeCreateSimulatedLoop((struct wall){0});
    struct seen seen = {0};

    aeCreateWallEvent(loop, (struct wall){DAY_MS}, every_40_days, &seen, NULL);
    for (int i = 0; i < 20000; i++)
        aeCreateWallEvent(loop, (struct wall){HOUR_MS + i % 2}, every_40_days, &seen, NULL);
    aeCreateWallEvent(loop, (struct wall){2 * DAY_MS}, every_40_days, &seen, NULL);
    ck_assert_int_eq(aeProcessEvents(loop, AE_ALL_EVENTS), 0);
    ck_assert_int_eq(aeWallNow(loop).ms, 0);
    aeSimulateRun(loop, HOUR_MS);
    ck_assert_int_eq(seen.fired, 10000);
    aeSimulateRun(loop, 1);
    ck_assert_int_eq(seen.fired, 20000);
    aeDeleteEventLoop(loop);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "simulated");

    tcase_add_test(tcase, a_jump_is_reported_first_and_causes_no_drift);
    tcase_add_test(tcase, a_long_cascade_is_spread_out_and_loses_nothing);
}
