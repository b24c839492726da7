/* The delivery queue, and tests of notifiers. */
#include <stdio.h>

#include "ae/simulated.h"
#include "daemon/notify/target.h"
#include "unit/notifications/rig.h"

static void post_as(uint32_t owner, uint64_t channel, const char *text)
{
    struct draft def = {0};
    char command[32];

    snprintf(command, sizeof(command), "page %u", (unsigned)channel);
    target_pack(&(struct notify_target){.kind = NOTIFIER_COMMAND, .address = command}, &def);
    delivery_post(rig.delivery, &(struct notification){.owner = owner,
                                                       .job = "backup",
                                                       .label = "notify.command",
                                                       .channel = channel,
                                                       .def = draft_def(&def),
                                                       .input = text,
                                                       .input_size = strlen(text)});
    draft_destroy(&def);
    rig_pass(0);
}

static void post(const char *text)
{
    post_as(OWNER_ADMIN, 1, text);
}

static void post_large(uint64_t channel, size_t size)
{
    char *text = mem_zalloc(size + 1);

    memset(text, 'x', size);
    post_as(ALICE, channel, text);
    free(text);
}

/* The messages that are on their way, each followed by a space. */
static const char *under_way(void)
{
    static char text[256];
    char *end = text;

    *end = '\0';
    LIST_EACH (process, &rig.processes, struct process, link)
        end += snprintf(end, 16, "%.10s ", process->request.input);
    return text;
}

static int64_t count(void)
{
    return delivery_count(rig.delivery, OWNER_ADMIN, true);
}

static void keep_problem(void *context, const char *job, uint32_t owner, const char *problem)
{
    (void)job, (void)owner;
    error_format(context, 0, "%s", problem);
}

static const char *problem(void)
{
    static struct error last;

    last.text[0] = '\0';
    delivery_each_problem(rig.delivery, keep_problem, &last);
    return last.text;
}

START_TEST(a_notification_waits_for_its_own_commit)
{
    post_as(OWNER_ADMIN, 1, "early");
    ck_assert_int_ge(rig.need, LEDGER_SOON);
    rig_begin_commit();
    post_as(OWNER_ADMIN, 2, "late");
    rig_pass(HOUR_MS);
    ck_assert_str_eq(under_way(), "");
    ck_assert(delivery_is_busy(rig.delivery));
    rig_end_commit(NULL);
    ck_assert_str_eq(under_way(), "early ");
    rig_commit();
    ck_assert_str_eq(under_way(), "early late ");
}
END_TEST

START_TEST(a_failed_commit_holds_nothing_back)
{
    post("one");
    post("two");
    rig_begin_commit();
    rig_end_commit("the disk is full");
    ck_assert_str_eq(under_way(), "one ");
    rig_exit(0);
    rig_begin_commit();
    rig_end_commit("the disk is full");
    ck_assert_str_eq(under_way(), "two ");
    rig_commit();
    rig_crash();
    ck_assert_str_eq(under_way(), "two ");
    ck_assert_int_eq(count(), 1);
}
END_TEST

START_TEST(the_next_waits_for_the_commit_that_drops_the_previous)
{
    post("one");
    post("two");
    rig_commit();
    rig_begin_commit();
    rig_exit(0);
    ck_assert_int_ge(rig.need, LEDGER_SOON);
    rig_end_commit(NULL);
    ck_assert_str_eq(under_way(), "");
    rig_commit();
    ck_assert_str_eq(under_way(), "two ");
    rig_exit(0);
    ck_assert(!delivery_is_busy(rig.delivery));
    ck_assert_int_eq(owners_holdings(rig.owners, OWNER_ADMIN)->notification_bytes, 0);
}
END_TEST

START_TEST(a_crash_repeats_only_the_latest_and_keeps_the_order)
{
    post("one");
    post("two");
    post("three");
    rig_commit();
    rig_exit(0);
    rig_commit();
    rig_exit(0);
    rig_begin_commit();
    rig_crash();
    post("four");
    for (const char *const *text = (const char *[]){"two ", "three ", "four ", NULL}; *text;
         text++) {
        ck_assert_str_eq(under_way(), *text);
        rig_exit(0);
        rig_commit();
    }
    rig_crash();
    ck_assert_int_eq(count(), 0);
}
END_TEST

START_TEST(new_ids_follow_those_of_the_outbox)
{
    post("one");
    rig_commit();
    rig_crash();
    post("two");
    rig_commit();
    rig_crash();
    ck_assert_int_eq(count(), 2);
    ck_assert_str_eq(under_way(), "one ");
}
END_TEST

START_TEST(a_new_database_gets_the_outbox)
{
    post("saved");
    rig_commit();
    post("unsaved");
    rig_replace_database();
    rig_commit();
    rig_crash();
    ck_assert_int_eq(count(), 2);
    ck_assert_str_eq(under_way(), "saved ");
}
END_TEST

START_TEST(what_is_delivered_stays_out_of_a_new_database)
{
    post("one");
    rig_begin_commit();
    rig_end_commit("the database is damaged");
    rig_replace_database();
    rig_exit(0);
    rig_commit();
    rig_crash();
    ck_assert_int_eq(count(), 0);
}
END_TEST

START_TEST(a_failing_channel_backs_off_alone)
{
    post("one");
    post("two");
    rig_commit();
    rig_exit(1);
    ck_assert(!delivery_is_busy(rig.delivery));
    rig_pass(SECOND_MS + 2);
    ck_assert_int_eq(rig_attempt(0)->request.attempt, 2);
    rig_exit(1);
    post_as(OWNER_ADMIN, 2, "other");
    rig_commit();
    rig_pass(2 * SECOND_MS - 2);
    ck_assert_str_eq(under_way(), "other ");
    rig_exit(0);
    rig_pass(4);
    ck_assert_str_eq(under_way(), "one ");
    rig_exit(0);
    ck_assert_str_eq(problem(), "");
    rig_commit();
    ck_assert_int_eq(rig_attempt(0)->request.attempt, 1);
}
END_TEST

START_TEST(an_old_notification_is_given_up_after_eleven_attempts)
{
    post("old");
    rig_commit();
    aeSimulateStep(rig.loop, 4 * DAY_MS);
    rig_pass(0);
    post("new");
    for (int i = 0; i < 11; i++) {
        ck_assert_str_eq(under_way(), "old ");
        rig_exit(1);
        rig_pass(11 * MINUTE_MS);
    }
    rig_commit();
    ck_assert_str_eq(under_way(), "new ");
    rig_exit(1);
    ck_assert_int_eq(count(), 1);
}
END_TEST

static const struct {
    struct run_status status;
    const char *output, *reason;
} failures[] = {
    {{.phase = PHASE_ENDED, .exit_code = 7}, "no route\nmore\n", "(it exited with 7: no route)"},
    {{.phase = PHASE_ENDED, .exit_code = -1, .signal = 9}, NULL, "(it was killed by signal 9)"},
    {{.phase = PHASE_ENDED, .end_cause = END_TIMEOUT}, NULL, "(it timed out)"},
    {{.phase = PHASE_ENDED, .end_cause = END_STOPPED}, NULL, "(it was stopped)"},
    {{.phase = PHASE_ENDED, .end_cause = END_ERROR, .message = "no shell"}, NULL, "(no shell)"},
    {{.phase = PHASE_STARTED}, NULL, "(its supervisor died)"},
};

START_TEST(a_problem_says_why_the_attempt_failed)
{
    post("one");
    rig_commit();
    rig.output = failures[_i].output;
    rig_end_attempt(rig_attempt(0), failures[_i].status);
    assert_contains(problem(), failures[_i].reason);
    assert_contains(problem(), "; 1 waiting");
}
END_TEST

START_TEST(each_owner_has_places_of_its_own)
{
    post_as(ALICE, 1, "a1");
    post_as(ALICE, 2, "a2");
    post_as(ALICE, 3, "a3");
    post_as(ALICE, 4, "a4");
    post_as(ALICE, 5, "a5");
    post_as(BOB, 6, "b1");
    rig_commit();
    ck_assert_str_eq(under_way(), "a1 a2 a3 a4 b1 ");
    ck_assert_uint_eq(rig_attempt(0)->request.owner, ALICE);
    rig_exit(0);
    ck_assert_str_eq(under_way(), "a2 a3 a4 b1 a5 ");
    ck_assert_int_eq(delivery_count(rig.delivery, BOB, true), 1);
    ck_assert_int_eq(delivery_count(rig.delivery, OWNER_ADMIN, false), 0);
}
END_TEST

START_TEST(retries_leave_a_place_for_a_first_attempt)
{
    post_as(ALICE, 1, "a1");
    post_as(ALICE, 2, "a2");
    post_as(ALICE, 3, "a3");
    rig_commit();
    for (int i = 0; i < 3; i++)
        rig_exit(1);
    rig_pass(MINUTE_MS);
    ck_assert_uint_eq(rig.processes.count, 2);
    post_as(ALICE, 4, "a4");
    rig_commit();
    ck_assert_str_eq(rig_attempt(2)->request.input, "a4");
}
END_TEST

START_TEST(a_full_channel_keeps_its_oldest_and_its_newest)
{
    post("oldest");
    post("dropped");
    post("kept");
    for (int i = 3; i < 1001; i++)
        post("more");
    ck_assert_int_eq(count(), 1000);
    rig_commit();
    rig_crash();
    ck_assert_int_eq(count(), 1000);
    ck_assert_str_eq(under_way(), "oldest ");
    rig_exit(0);
    rig_commit();
    ck_assert_str_eq(under_way(), "kept ");
}
END_TEST

START_TEST(an_owner_far_over_its_share_loses_what_it_adds)
{
    post_large(1, 15 * MIB);
    post_large(2, 2 * MIB);
    post_as(BOB, 3, "bob");
    ck_assert_int_eq(delivery_count(rig.delivery, ALICE, false), 1);
    ck_assert_int_eq(delivery_count(rig.delivery, BOB, false), 1);
}
END_TEST

START_TEST(one_that_replaces_a_dropped_one_still_waits_for_its_commit)
{
    post_as(ALICE, 1, "small");
    rig_commit();
    rig_exit(1);
    post_large(1, 16 * MIB);
    ck_assert_int_eq(count(), 1);
    rig_pass(MINUTE_MS);
    ck_assert_str_eq(under_way(), "");
    rig_begin_commit();
    rig_end_commit("the disk is full");
    ck_assert_str_eq(under_way(), "xxxxxxxxxx ");
}
END_TEST

/* Raise an alert, or with a ping URL end a run, of a job with these keys. */
static void notify_of(const char *name, const char *keys, enum result result)
{
    struct entry *entry = rig_job(OWNER_ADMIN, name, keys);
    struct row row = rig_row(entry, result);
    enum alert_kind alert = result == RESULT_OK ? ALERT_RECOVERY : ALERT_FAILURE;

    rig_raise(entry, (struct event){.kind = strstr(keys, "ping") ? EVENT_RUN : EVENT_ALERT_DUE,
                                    .alert = alert,
                                    .row = &row});
    rig_commit();
}

static void answer(const char *output)
{
    rig.output = output;
    rig_exit(1);
    rig.output = NULL;
    rig_commit();
}

#define HOOK "notify.webhook=http://127.0.0.1:1/"
#define PING "notify.ping=http://127.0.0.1:1/check"

START_TEST(a_refusal_holds_up_nothing)
{
    notify_of("job", HOOK, RESULT_FAILED);
    notify_of("job", HOOK, RESULT_OK);
    answer("too long\n413 0\n");
    assert_contains(rig_attempt(0)->request.input, "recovery");
    rig_exit(0);
    ck_assert_int_eq(count(), 0);
    ck_assert_str_eq(problem(), "");
}
END_TEST

START_TEST(the_last_refusal_stays_a_problem_untried_until_it_expires)
{
    notify_of("job", HOOK, RESULT_FAILED);
    answer("gone\n410 0\n");
    rig_crash();
    answer("gone\n410 0\n");
    rig_pass(2 * DAY_MS);
    ck_assert_str_eq(under_way(), "");
    assert_contains(problem(), "was refused (gone)");
    ck_assert(!delivery_is_busy(rig.delivery));
    rig_pass(2 * DAY_MS);
    ck_assert_int_eq(count(), 0);
}
END_TEST

START_TEST(a_new_alert_replaces_a_refused_one)
{
    notify_of("job", HOOK, RESULT_FAILED);
    answer("gone\n410 0\n");
    notify_of("job", HOOK, RESULT_OK);
    ck_assert_int_eq(count(), 1);
    assert_contains(rig_attempt(0)->request.input, "recovery");
}
END_TEST

START_TEST(retry_after_holds_back_the_whole_destination_and_no_other)
{
    notify_of("first", HOOK "busy", RESULT_FAILED);
    answer("slow down\n429 600\n");
    notify_of("second", HOOK "busy", RESULT_FAILED);
    notify_of("third", HOOK "idle", RESULT_FAILED);
    rig_pass(10 * MINUTE_MS - 2);
    ck_assert_uint_eq(rig.processes.count, 1);
    assert_contains(rig_attempt(0)->request.input, "/idle");
    rig_pass(4);
    ck_assert_uint_eq(rig.processes.count, 3);
}
END_TEST

START_TEST(a_destination_and_a_host_that_hang_leave_places_for_others)
{
    char name[16], keys[64];

    for (int i = 0; i < 40; i++) {
        snprintf(name, sizeof(name), "job%d", i);
        snprintf(keys, sizeof(keys), HOOK "%d", i < 20 ? 0 : i);
        notify_of(name, keys, RESULT_FAILED);
        if (i == 19)
            ck_assert_uint_eq(rig.processes.count, 4);
    }
    ck_assert_uint_eq(rig.processes.count, 8);
    notify_of("healthy", "notify.webhook=http://127.0.0.1:2/", RESULT_FAILED);
    assert_contains(rig_attempt(8)->request.input, "healthy");
}
END_TEST

/* With `_i`, the daemon restarts in place of seeing the attempt fail. */
START_TEST(only_the_newest_ping_follows_an_outage_and_it_has_no_rid)
{
    notify_of("job", PING, RESULT_RUNNING);
    notify_of("job", PING, RESULT_FAILED);
    if (!_i)
        answer("down\n503 0\n");
    notify_of("job", PING, RESULT_RUNNING);
    notify_of("job", PING, RESULT_OK);
    if (_i)
        rig_crash();
    rig_commit();
    rig_pass(MINUTE_MS);
    for (int restarts = 0; restarts < 2; restarts++) {
        ck_assert_int_eq(count(), 1);
        assert_contains(rig_attempt(0)->request.input, "/check\n");
        rig_crash();
    }
    rig_exit(0);
    rig_commit();
    rig_crash();
    ck_assert_int_eq(count(), 0);
}
END_TEST

static void list_result(void *context, const char *label, const char *failure)
{
    buf_printf(context, "%s: %s; ", label, failure ? failure : "ok");
}

START_TEST(a_notifier_test_needs_no_commit_and_no_second_attempt)
{
    struct entry *entry = rig_job(OWNER_ADMIN, "backup", "notify.mail=ops; notify.command=page");
    struct buf results = {0};

    rig_commit();
    struct notifier_test *test = alert_test(rig.alerter, entry);
    rig_pass(0);
    rig_exit(0);
    ck_assert(!notifier_test_is_over(test));
    rig_exit(5);
    ck_assert(notifier_test_is_over(test));
    ck_assert_int_eq(rig.raised[EVENT_PROGRESS], 2);
    ck_assert_uint_eq(notifier_test_each(test, list_result, &results), 2);
    ck_assert_str_eq(results.data, "notify.mail: ok; notify.command: it exited with 5; ");
    rig_pass(HOUR_MS);
    ck_assert_str_eq(under_way(), "");
    ck_assert_uint_eq(batch_size(&rig.database.deferred), 0);
    notifier_test_free(test);
    buf_destroy(&results);
}
END_TEST

START_TEST(a_successful_test_ends_the_backoff)
{
    post("one");
    rig_commit();
    rig_exit(1);
    struct notifier_test *test =
        alert_test(rig.alerter, rig_job(OWNER_ADMIN, "backup", "notify.command=mended"));
    rig_pass(0);
    rig_exit(0);
    ck_assert_str_eq(under_way(), "one ");
    ck_assert_str_eq(def_get(rig_attempt(0)->request.def, FIELD_COMMAND), "mended");
    notifier_test_free(test);
}
END_TEST

START_TEST(an_abandoned_test_gives_its_places_back)
{
    struct notifier_test *test = alert_test(
        rig.alerter,
        rig_job(ALICE, "other", "notify.mail=a; notify.command=b; notify.ping=http://127.0.0.1/"));

    post_as(ALICE, 1, "one");
    post_as(ALICE, 2, "two");
    rig_commit();
    ck_assert_uint_eq(rig.processes.count, 4);
    notifier_test_free(test);
    rig_pass(0);
    ck_assert_int_eq(rig.stops, 3);
    ck_assert_str_eq(under_way(), "one two ");
}
END_TEST

START_TEST(a_job_without_notifiers_has_no_test)
{
    ck_assert_ptr_null(alert_test(rig.alerter, rig_job(ALICE, "backup", "")));
}
END_TEST

void add_queue_cases(Suite *suite)
{
    TCase *tcase = rig_case(suite, "queue");

    tcase_add_test(tcase, a_notification_waits_for_its_own_commit);
    tcase_add_test(tcase, a_failed_commit_holds_nothing_back);
    tcase_add_test(tcase, the_next_waits_for_the_commit_that_drops_the_previous);
    tcase_add_test(tcase, a_crash_repeats_only_the_latest_and_keeps_the_order);
    tcase_add_test(tcase, new_ids_follow_those_of_the_outbox);
    tcase_add_test(tcase, a_new_database_gets_the_outbox);
    tcase_add_test(tcase, what_is_delivered_stays_out_of_a_new_database);
    tcase_add_test(tcase, a_failing_channel_backs_off_alone);
    tcase_add_test(tcase, an_old_notification_is_given_up_after_eleven_attempts);
    suite_add_table(tcase, a_problem_says_why_the_attempt_failed, failures);
    tcase_add_test(tcase, each_owner_has_places_of_its_own);
    tcase_add_test(tcase, retries_leave_a_place_for_a_first_attempt);
    tcase_add_test(tcase, a_full_channel_keeps_its_oldest_and_its_newest);
    tcase_add_test(tcase, an_owner_far_over_its_share_loses_what_it_adds);
    tcase_add_test(tcase, one_that_replaces_a_dropped_one_still_waits_for_its_commit);
    tcase_add_test(tcase, a_refusal_holds_up_nothing);
    tcase_add_test(tcase, the_last_refusal_stays_a_problem_untried_until_it_expires);
    tcase_add_test(tcase, a_new_alert_replaces_a_refused_one);
    tcase_add_test(tcase, retry_after_holds_back_the_whole_destination_and_no_other);
    tcase_add_test(tcase, a_destination_and_a_host_that_hang_leave_places_for_others);
    tcase_add_loop_test(tcase, only_the_newest_ping_follows_an_outage_and_it_has_no_rid, 0, 2);
    tcase_add_test(tcase, a_notifier_test_needs_no_commit_and_no_second_attempt);
    tcase_add_test(tcase, a_successful_test_ends_the_backoff);
    tcase_add_test(tcase, an_abandoned_test_gives_its_places_back);
    tcase_add_test(tcase, a_job_without_notifiers_has_no_test);
}
