/* turns.c - what one turn of the real loop does, and in what order. */
#include <sys/socket.h>
#include <unistd.h>

#include "ae/ae.h"
#include "base/buf.h"
#include "support/suite.h"

#define NOW (AE_ALL_EVENTS | AE_DONT_WAIT)
#define MILLION 1000000

struct rig {
    aeEventLoop *loop;
    int fds[2]; /* each is readable and writable */
    struct buf trace;
};

static void rig_init(struct rig *rig)
{
    *rig = (struct rig){.loop = aeCreateEventLoop(1)};
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, rig->fds), 0);
    ck_assert(write(rig->fds[0], "x", 1) == 1 && write(rig->fds[1], "x", 1) == 1);
}

static void rig_expect(struct rig *rig, const char *trace)
{
    ck_assert_str_eq(buf_str(&rig->trace), trace);
    aeDeleteEventLoop(rig->loop);
    buf_destroy(&rig->trace);
}

static void note(void *data, char event)
{
    buf_add_char(&((struct rig *)data)->trace, event);
}

static void on_file(aeEventLoop *loop, int fd, void *data, int mask)
{
    (void)loop, (void)fd;
    note(data, "?rwb"[mask]);
}

static void on_file_slowly(aeEventLoop *loop, int fd, void *data, int mask)
{
    (void)mask;
    note(data, fd == ((struct rig *)data)->fds[0] ? '0' : '1');
    while (!aeSliceIsOver(loop))
        continue;
}

static void on_file_once(aeEventLoop *loop, int fd, void *data, int mask)
{
    on_file(loop, fd, data, mask);
    aeDeleteFileEvent(loop, fd, mask);
}

static int64_t on_time(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    (void)loop, (void)id;
    note(data, 't');
    return 0;
}

static void on_sleep(aeEventLoop *loop, void *data)
{
    note(data, 's');
    if (((struct rig *)data)->trace.len > 4)
        aeStop(loop);
}

START_TEST(reading_goes_first_and_a_shared_proc_is_called_once)
{
    struct rig rig;

    rig_init(&rig);
    aeCreateFileEvent(rig.loop, rig.fds[0], AE_READABLE | AE_WRITABLE, on_file, &rig);
    aeProcessEvents(rig.loop, NOW);
    aeCreateFileEvent(rig.loop, rig.fds[0], AE_WRITABLE, on_file_once, &rig);
    aeProcessEvents(rig.loop, NOW);
    ck_assert_int_eq(aeGetFileEvents(rig.loop, rig.fds[0]), AE_READABLE);
    aeProcessEvents(rig.loop, NOW);
    ck_assert_int_eq(aeCreateFileEvent(rig.loop, -1, AE_READABLE, on_file, &rig), AE_ERR);
    ck_assert_int_eq(aeCreateFileEvent(rig.loop, 999, AE_READABLE, on_file, &rig), AE_ERR);
    ck_assert_int_eq(aeCreateFileEvent(rig.loop, rig.fds[1], AE_NONE, on_file, &rig), AE_ERR);
    rig_expect(&rig, "brwr");
}
END_TEST

static void reuse_the_other(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct rig *rig = data;
    int other = rig->fds[rig->fds[0] == fd], quiet[2];

    on_file_once(loop, fd, data, mask);
    aeDeleteFileEvent(loop, other, AE_READABLE);
    ck_assert(pipe(quiet) == 0 && dup2(quiet[0], other) == other);
    ck_assert_int_eq(aeCreateFileEvent(loop, other, AE_READABLE, on_file, data), AE_OK);
}

START_TEST(a_reused_descriptor_gets_no_stale_event)
{
    struct rig rig;

    rig_init(&rig);
    for (int i = 0; i < 2; i++)
        aeCreateFileEvent(rig.loop, rig.fds[i], AE_READABLE, reuse_the_other, &rig);
    for (int i = 0; i < 2; i++)
        aeProcessEvents(rig.loop, NOW);
    rig_expect(&rig, "r");
}
END_TEST

START_TEST(busy_descriptors_starve_neither_timers_nor_each_other)
{
    struct rig rig;

    rig_init(&rig);
    aeCreateWallEvent(rig.loop, (struct wall){1}, on_time, &rig, NULL);
    for (int i = 0; i < 2; i++)
        aeCreateFileEvent(rig.loop, rig.fds[i], AE_READABLE, on_file_slowly, &rig);
    for (int i = 0; i < 2; i++)
        aeProcessEvents(rig.loop, NOW);
    ck_assert_int_gt(aeLongestTurnUs(rig.loop), 1000);
    rig_expect(&rig, "0t1t");
}
END_TEST

static const struct {
    int flags;
    const char *trace;
} selections[] = {
    {AE_CALL_BEFORE_SLEEP, ""},
    {AE_FILE_EVENTS, "r"},
    {AE_TIME_EVENTS, "t"},
    {AE_ALL_EVENTS | AE_CALL_BEFORE_SLEEP, "srt"},
};

START_TEST(flags_select_the_stages)
{
    struct rig rig;

    rig_init(&rig);
    aeSetBeforeSleepProc(rig.loop, on_sleep, &rig);
    aeCreateWallEvent(rig.loop, (struct wall){1}, on_time, &rig, NULL);
    aeCreateFileEvent(rig.loop, rig.fds[0], AE_READABLE, on_file, &rig);
    aeProcessEvents(rig.loop, selections[_i].flags);
    rig_expect(&rig, selections[_i].trace);
}
END_TEST

START_TEST(the_hook_can_stop_a_loop_that_would_sleep)
{
    struct rig rig;

    rig_init(&rig);
    buf_add_str(&rig.trace, "...");
    aeSetBeforeSleepProc(rig.loop, on_sleep, &rig);
    aeCreateFileEvent(rig.loop, rig.fds[0], AE_WRITABLE, on_file_once, &rig);
    aeMain(rig.loop);
    rig_expect(&rig, "...sws");
}
END_TEST

static int64_t on_crowd(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    (void)loop, (void)id, (void)data;
    return AE_NOMORE;
}

/* A slower machine only makes the turns smaller. */
START_TEST(a_million_timers_on_one_deadline_take_many_turns)
{
    aeEventLoop *loop = aeCreateEventLoop(1);
    int fired = 0;

    for (int i = 0; i < MILLION; i++)
        aeCreateWallEvent(loop, (struct wall){1}, on_crowd, NULL, NULL);
    while (fired < MILLION) {
        int in_turn = aeProcessEvents(loop, NOW);
        ck_assert_int_lt(in_turn, MILLION);
        fired += in_turn;
    }
    ck_assert_int_eq(fired + aeProcessEvents(loop, NOW), MILLION);
    aeDeleteEventLoop(loop);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "turns");

    tcase_add_test(tcase, reading_goes_first_and_a_shared_proc_is_called_once);
    tcase_add_test(tcase, a_reused_descriptor_gets_no_stale_event);
    tcase_add_test(tcase, busy_descriptors_starve_neither_timers_nor_each_other);
    suite_add_table(tcase, flags_select_the_stages, selections);
    tcase_add_test(tcase, the_hook_can_stop_a_loop_that_would_sleep);
    tcase_add_test(tcase, a_million_timers_on_one_deadline_take_many_turns);
}
