/* commits.c - commit numbers, undoing, and the commit stamp. */
#include <unistd.h>

#include "daemon/common/catalog.h"
#include "unit/core/rig.h"

static bool engine_has(const char *name)
{
    return catalog_find(&rig.engine, OWNER_ADMIN, name) != NULL;
}

START_TEST(changes_during_a_commit_gather_for_the_next)
{
    rig_add("first", NULL);
    int64_t first = commit_need(rig.commit, LEDGER_NOW);
    rig_run(1);
    rig_add("second", NULL);
    rig_add("third", NULL);
    int64_t later = commit_need(rig.commit, LEDGER_NOW);
    rig_run(500);
    ck_assert(!commit_is_over(rig.commit, first));

    rig_end_commit(NULL);
    ck_assert(commit_is_over(rig.commit, first) && !commit_is_over(rig.commit, later));
    ck_assert(rig_database_has("first") && !rig_database_has("second"));
    rig_run(1);
    rig_end_commit(NULL);
    ck_assert(commit_is_over(rig.commit, later) && rig_database_has("third"));
    ck_assert_int_eq(rig.commits, 2);
}
END_TEST

START_TEST(a_number_with_no_changes_still_waits_for_the_commit_in_flight)
{
    rig_add("job", NULL);
    rig_run(1);
    int64_t number = commit_need(rig.commit, LEDGER_NOW);
    rig_run(100);
    ck_assert(!commit_is_over(rig.commit, number));
    rig_end_commit(NULL);
    rig_run(1);
    ck_assert(commit_is_over(rig.commit, number));
    ck_assert_int_eq(rig.commits, 1);
}
END_TEST

START_TEST(a_failure_undoes_the_later_changes_too_but_no_earlier_ones)
{
    struct entry *kept = rig_add("kept", NULL);

    changes_pause(rig.changes, kept, &(struct pause){.from = {1}, .reason = "for now"});
    changes_add_window(
        rig.changes,
        &(struct window){.selector = {.owner = OWNER_ADMIN, .glob = "x*"}, .pause.from = {1}});
    rig_run(1);
    changes_resume(rig.changes, kept);
    changes_end_window(rig.changes, engine_of(kept)->windows.items);
    rig_add("lost", NULL);
    rig_end_commit(NULL);
    rig_run(1);
    rig_add("later", NULL);
    int64_t later = commit_need(rig.commit, LEDGER_NOW);
    rig_end_commit("no room");
    ck_assert(commit_is_over(rig.commit, later));
    ck_assert_str_eq(commit_failure(rig.commit), "no room");
    ck_assert(engine_has("kept") && entry_is_paused(kept));
    const struct windows *windows = &engine_of(kept)->windows;
    ck_assert(windows->count > 0 && windows->items[windows->count - 1].state == WINDOW_OPEN);
    ck_assert(!engine_has("lost") && !engine_has("later"));

    rig_run(2 * SECOND_MS);
    rig_end_commit(NULL);
    ck_assert_ptr_null(commit_failure(rig.commit));
    ck_assert(rig_database_has("kept") && !rig_database_has("lost") && !rig_database_has("later"));
}
END_TEST

START_TEST(a_commit_stands_if_the_store_process_dies_just_after_it)
{
    rig_add("job", NULL);
    rig_run(1);
    rig_write_commit();
    rig_end_commit("aecron-store has died");
    ck_assert_ptr_null(commit_failure(rig.commit));
    ck_assert(engine_has("job"));
}
END_TEST

/* Leaves a run due, whose claim could not be committed, and its stamp in flight. */
static void fail_until_a_stamp_is_wanted(void)
{
    rig_add("tick", "1m");
    rig_run(1);
    rig_end_commit(NULL);
    while (!rig.has_stamp) {
        rig_run(100);
        if (rig.has_commit)
            rig_end_commit("no room");
    }
}

START_TEST(without_commits_a_run_starts_only_under_a_durable_stamp)
{
    fail_until_a_stamp_is_wanted();
    rig_end_stamp("input/output error");
    ck_assert_int_eq(rig.starts, 0);
    while (!rig.has_stamp)
        rig_run(10);
    rig_end_stamp(NULL);
    ck_assert_int_eq(rig.starts, 1);
    ck_assert_int_ne(rig.stamp.unrecorded.ms, rig.database.state.marker.ms);
}
END_TEST

START_TEST(only_a_commit_that_has_the_stamped_runs_cancels_the_stamp)
{
    fail_until_a_stamp_is_wanted();
    while (!rig.has_commit)
        rig_run(100);
    rig_end_stamp(NULL);
    rig_end_commit(NULL);
    ck_assert_int_ne(rig.database.state.marker.ms, rig.stamp.unrecorded.ms);

    rig_add("other", NULL);
    rig_run(1);
    rig_end_commit(NULL);
    ck_assert_int_eq(rig.database.state.marker.ms, rig.stamp.unrecorded.ms);
}
END_TEST

START_TEST(nothing_is_committed_without_the_lock)
{
    struct error err;

    unlink(rig.lock.path);
    rig_add("job", NULL);
    rig_run(SECOND_MS);
    ck_assert(!rig.has_commit && rig.lock.is_lost);
    ck_assert(state_lock_take(&rig.lock, &err));
    rig_run(1);
    ck_assert(rig.has_commit);
}
END_TEST

START_TEST(a_commit_that_does_not_end_is_a_standing_problem)
{
    rig_add("job", NULL);
    rig_run(10 * SECOND_MS);
    ck_assert_ptr_null(rig.notices.texts[NOTICE_DISK_STALLED]);
    rig_run(10 * SECOND_MS);
    ck_assert_ptr_nonnull(rig.notices.texts[NOTICE_DISK_STALLED]);
    rig_end_commit(NULL);
    ck_assert_ptr_null(rig.notices.texts[NOTICE_DISK_STALLED]);
}
END_TEST

void add_commit_tests(Suite *suite)
{
    TCase *tcase = rig_case(suite, "commits");

    tcase_add_test(tcase, changes_during_a_commit_gather_for_the_next);
    tcase_add_test(tcase, a_number_with_no_changes_still_waits_for_the_commit_in_flight);
    tcase_add_test(tcase, a_failure_undoes_the_later_changes_too_but_no_earlier_ones);
    tcase_add_test(tcase, a_commit_stands_if_the_store_process_dies_just_after_it);
    tcase_add_test(tcase, without_commits_a_run_starts_only_under_a_durable_stamp);
    tcase_add_test(tcase, only_a_commit_that_has_the_stamped_runs_cancels_the_stamp);
    tcase_add_test(tcase, nothing_is_committed_without_the_lock);
    tcase_add_test(tcase, a_commit_that_does_not_end_is_a_standing_problem);
}
