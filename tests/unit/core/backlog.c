/* backlog.c - events are numbered at once, published after their commit, and kept within bounds. */
#include "daemon/observe/backlog.h"
#include "unit/core/rig.h"

static struct backlog backlog;

static void set_up(void)
{
    backlog_init(&backlog, &rig.database, rig.commit, &rig.events);
}

static void tear_down(void)
{
    backlog_destroy(&backlog);
}

START_TEST(an_event_is_published_by_its_own_commit)
{
    rig_add("first", NULL);
    rig_run(1);
    rig_add("second", NULL);
    ck_assert_int_eq(backlog_last_id(&backlog), 2);
    ck_assert_int_eq(backlog_published_id(&backlog), 0);
    rig_end_commit(NULL);
    ck_assert_int_eq(backlog_published_id(&backlog), 1);
    ck_assert_str_eq(backlog_get(&backlog, 1)->job, "first");
    ck_assert(!backlog_get(&backlog, 1)->is_withdrawn);
}
END_TEST

START_TEST(a_failed_commit_withdraws_only_the_changes_that_it_undoes)
{
    rig_add("job", NULL);
    events_announce(&rig.events, "step", "the clock was stepped");
    rig_run(1);
    rig_end_commit("no room");
    ck_assert_int_eq(backlog_published_id(&backlog), 2);
    ck_assert(backlog_get(&backlog, 1)->is_withdrawn);
    ck_assert(!backlog_get(&backlog, 2)->is_withdrawn);
}
END_TEST

static const struct {
    const char *why;
    int64_t wanted_from;
    int events, text_size;
    bool keeps_first;
} bounds[] = {
    {"a few are kept for nobody", INT64_MAX, 200, 10, true},
    {"many are not", INT64_MAX, 20000, 10, false},
    {"but they are for a reader", 1, 20000, 10, true},
    {"within the memory", 1, 20000, 2000, false},
};

START_TEST(what_is_kept_is_bounded_and_in_order)
{
    backlog.wanted_from = bounds[_i].wanted_from;
    for (int id = 1; id <= bounds[_i].events; id++)
        events_announce(&rig.events, "step", "%-*d", bounds[_i].text_size, id);
    ck_assert_msg((backlog_first_id(&backlog) == 1) == bounds[_i].keeps_first, "%s",
                  bounds[_i].why);
    int64_t id = backlog_first_id(&backlog);
    while (id <= bounds[_i].events && strtol(backlog_get(&backlog, id)->text, NULL, 10) == id)
        id++;
    ck_assert_int_eq(id, bounds[_i].events + 1);
}
END_TEST

void add_backlog_tests(Suite *suite)
{
    TCase *tcase = rig_case(suite, "backlog");

    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, an_event_is_published_by_its_own_commit);
    tcase_add_test(tcase, a_failed_commit_withdraws_only_the_changes_that_it_undoes);
    suite_add_table(tcase, what_is_kept_is_bounded_and_in_order, bounds);
}
