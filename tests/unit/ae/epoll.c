/* epoll.c - the loop on real pipes and clocks. */
#include <unistd.h>

#include "ae/ae.h"
#include "support/suite.h"

static void on_file(aeEventLoop *loop, int fd, void *data, int mask)
{
    ck_assert_int_eq(mask, AE_READABLE);
    aeDeleteFileEvent(loop, fd, AE_READABLE);
    aeDeleteFileEvent(loop, *(int *)data, AE_READABLE);
}

START_TEST(a_gone_reader_shows_unless_the_event_was_deleted)
{
    aeEventLoop *loop = aeCreateEventLoop(1);
    int fds[2][2];

    ck_assert(pipe(fds[0]) == 0 && pipe(fds[1]) == 0);
    for (int i = 0; i < 2; i++)
        aeCreateFileEvent(loop, fds[i][1], AE_READABLE, on_file, &fds[!i][1]);
    ck_assert_int_eq(aeProcessEvents(loop, AE_ALL_EVENTS | AE_DONT_WAIT), 0);
    close(fds[0][0]);
    close(fds[1][0]);
    ck_assert_int_eq(aeProcessEvents(loop, AE_ALL_EVENTS), 1);
    aeDeleteEventLoop(loop);
}
END_TEST

static int64_t on_time(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    ck_assert_int_ge(*(bool *)data ? aeWallNow(loop).ms : aeMonoNow(loop).ms,
                     aeGetTimeEventDeadline(loop, id));
    return 3;
}

START_TEST(each_wait_ends_with_a_timer_that_is_due)
{
    aeEventLoop *loop = aeCreateEventLoop(1);
    bool wall = _i % 2;

    if (wall)
        aeCreateWallEvent(loop, wall_add(aeWallNow(loop), 3), on_time, &wall, NULL);
    else
        aeCreateTimeEvent(loop, 3, on_time, &wall, NULL);
    for (int i = 0; i < 5; i++)
        ck_assert_int_eq(aeProcessEvents(loop, _i < 2 ? AE_ALL_EVENTS : AE_TIME_EVENTS), 1);
    aeDeleteEventLoop(loop);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "epoll");

    tcase_add_test(tcase, a_gone_reader_shows_unless_the_event_was_deleted);
    tcase_add_loop_test(tcase, each_wait_ends_with_a_timer_that_is_due, 0, 4);
}
