/* What alerts and pings say, and where they go. */
#include "base/json.h"
#include "unit/notifications/rig.h"

#define URL "http://127.0.0.1/check"

static void raise_alert(const struct entry *entry, enum alert_kind alert, enum result result)
{
    struct row row = rig_row(entry, result);

    rig_raise(entry, (struct event){.kind = EVENT_ALERT_DUE,
                                    .alert = alert,
                                    .row = result == RESULT_NONE ? NULL : &row});
    rig_commit();
}

static const char *message(void)
{
    return rig_attempt(0)->request.input;
}

static const struct {
    enum alert_kind alert;
    enum result result;
    const char *subject, *says;
} alerts[] = {
    {ALERT_FAILURE, RESULT_FAILED, "failure", ": failed with exit code 3 after 2s.\n"},
    {ALERT_FAILURE, RESULT_FAILED, "failure", "Last success: never.\n4 slots in a row have failed"},
    {ALERT_RECOVERY, RESULT_OK, "recovery", " has recovered: "},
    {ALERT_RECOVERY, RESULT_OK, "recovery", "before this: never.\n4 slots in a row had failed"},
    {ALERT_STALE, RESULT_NONE, "stale", " is stale: it has had no success for 2h.\n"},
    {ALERT_MISSED, RESULT_MISSED, "missed", " missed 1 slot, from 2026-06-01 12:00"},
    {ALERT_SUCCESS, RESULT_OK, "success", "For more: aectl why alice/backup\n"},
};

START_TEST(an_alert_says_what_happened)
{
    struct entry *entry = rig_job(ALICE, "backup", "notify.mail=ops; expect_success_within=2h");
    char *subject = mem_printf("Subject: [aecron] %s: alice/backup on ", alerts[_i].subject);

    entry_activity(entry)->record.failures = 4;
    raise_alert(entry, alerts[_i].alert, alerts[_i].result);
    assert_contains(message(), subject);
    assert_contains(message(), "From: alice (aecron)\nTo: ops\n");
    assert_contains(message(), alerts[_i].says);
    ck_assert_int_eq(rig.raised[EVENT_ALERT_QUEUED], 1);
    free(subject);
}
END_TEST

START_TEST(a_command_gets_json_with_the_last_twenty_lines)
{
    struct buf output = {0};

    for (int line = 1; line <= 30; line++)
        buf_printf(&output, "line %d\n", line);
    rig.output = output.data;
    raise_alert(rig_job(ALICE, "backup", "notify.command=page"), ALERT_FAILURE, RESULT_FAILED);
    json_t *object = json_loads(message(), 0, NULL);
    ck_assert_str_eq(json_text_at(object, "event"), "failure");
    ck_assert_str_eq(json_text_at(object, "job"), "backup");
    ck_assert_str_eq(json_text_at(object, "output"), strstr(output.data, "line 11\n"));
    ck_assert_str_eq(json_text_at(json_object_get(object, "run"), "result"), "failed");
    json_decref(object);
    buf_destroy(&output);
}
END_TEST

START_TEST(a_slot_without_a_run_has_no_output)
{
    rig.output = "of another run\n";
    raise_alert(rig_job(ALICE, "backup", "notify.mail=ops"), ALERT_MISSED, RESULT_MISSED);
    assert_lacks(message(), "another run");
}
END_TEST

START_TEST(output_is_mailed_as_cron_does_and_by_the_jobs_user)
{
    rig.output = "all of it\n";
    raise_alert(rig_job(OWNER_ADMIN, "backup", "notify.mail=ops; user=www"), ALERT_OUTPUT,
                RESULT_OK);
    assert_contains(message(), "From: www (Cron Daemon)\n");
    assert_contains(message(), "Subject: Cron <www@");
    assert_contains(message(), "> backup --all\n");
    assert_contains(message(), "\n\nall of it\n");
    ck_assert_str_eq(def_get(rig_attempt(0)->request.def, FIELD_USER), "www");
    ck_assert_int_eq(rig.raised[EVENT_ALERT_QUEUED], 0);
}
END_TEST

START_TEST(mailed_output_holds_up_no_alert)
{
    struct entry *entry = rig_job(ALICE, "backup", "notify.mail=ops");

    raise_alert(entry, ALERT_FAILED_OUTPUT, RESULT_FAILED);
    raise_alert(entry, ALERT_FAILURE, RESULT_FAILED);
    assert_contains(rig_attempt(1)->request.input, "Subject: [aecron] failure");
}
END_TEST

static const struct {
    enum result result;
    int attempt;
    int64_t retry_id;
    const char *keys, *url; /* NULL for no ping */
} pings[] = {
    {RESULT_RUNNING, 1, 0, "notify.ping=" URL, URL "\n--path /start\n--query rid="},
    {RESULT_OK, 2, 0, "notify.ping=" URL, URL "\n--query rid="},
    {RESULT_FAILED, 1, 0, "notify.ping=" URL, URL "\n--path /fail\n"},
    {RESULT_RUNNING, 2, 0, "notify.ping=" URL, NULL},
    {RESULT_FAILED, 1, 8, "notify.ping=" URL, NULL},
    {RESULT_SKIPPED, 1, 0, "notify.ping=" URL, NULL},
    {RESULT_RUNNING, 1, 0, "notify.ping=" URL "; cluster=true", NULL},
    {RESULT_FAILED, 1, 0, "notify.webhook=" URL, NULL},
};

START_TEST(pings_tell_of_the_first_start_and_the_last_end)
{
    struct entry *entry = rig_job(OWNER_ADMIN, "backup", pings[_i].keys);
    struct row row = rig_row(entry, pings[_i].result);

    row.attempt = pings[_i].attempt;
    row.retry_id = pings[_i].retry_id;
    rig_raise(entry, (struct event){.kind = EVENT_RUN, .row = &row});
    rig_commit();
    ck_assert_uint_eq(rig.processes.count, pings[_i].url != NULL);
    if (pings[_i].url)
        assert_contains(message(), pings[_i].url);
    ck_assert_int_eq(rig.raised[EVENT_ALERT_QUEUED], 0);
}
END_TEST

START_TEST(a_false_guard_pings_as_a_success)
{
    struct entry *entry = rig_job(OWNER_ADMIN, "backup", "notify.ping=" URL);
    struct row row = rig_row(entry, RESULT_FAILED);

    row.result = RESULT_SKIPPED;
    rig_raise(entry, (struct event){.kind = EVENT_RUN, .row = &row});
    rig_commit();
    assert_contains(message(), URL "\n--query rid=");
}
END_TEST

START_TEST(a_ping_url_gets_no_alerts)
{
    raise_alert(rig_job(ALICE, "backup", "notify.ping=" URL), ALERT_FAILURE, RESULT_FAILED);
    ck_assert_uint_eq(rig.processes.count, 0);
    ck_assert_int_eq(rig.raised[EVENT_ALERT_QUEUED], 0);
}
END_TEST

START_TEST(a_user_reaches_only_shared_notifiers_and_never_sees_their_urls)
{
    rig_read_settings("notifiers:\n"
                      "  team: {webhook: '" URL "', shared: true}\n"
                      "  pager: {command: page}\n");
    struct entry *entry = rig_job(ALICE, "backup", "notify.to=team; notify.to=pager");

    raise_alert(entry, ALERT_FAILURE, RESULT_FAILED);
    ck_assert_uint_eq(rig.processes.count, 1);
    assert_contains(message(), URL "\napplication/json\n");
    ck_assert_uint_eq(rig_attempt(0)->request.owner, OWNER_ADMIN);
    ck_assert_str_eq(def_get(rig_attempt(0)->request.def, FIELD_USER), "nobody");
    ck_assert_str_eq(alert_unknown_notifier(&rig.settings, ALICE, entry_def(entry)), "pager");
    ck_assert_ptr_null(alert_unknown_notifier(&rig.settings, OWNER_ADMIN, entry_def(entry)));
}
END_TEST

void add_alert_cases(Suite *suite)
{
    TCase *tcase = rig_case(suite, "alerts");

    suite_add_table(tcase, an_alert_says_what_happened, alerts);
    tcase_add_test(tcase, a_command_gets_json_with_the_last_twenty_lines);
    tcase_add_test(tcase, a_slot_without_a_run_has_no_output);
    tcase_add_test(tcase, output_is_mailed_as_cron_does_and_by_the_jobs_user);
    tcase_add_test(tcase, mailed_output_holds_up_no_alert);
    suite_add_table(tcase, pings_tell_of_the_first_start_and_the_last_end, pings);
    tcase_add_test(tcase, a_false_guard_pings_as_a_success);
    tcase_add_test(tcase, a_ping_url_gets_no_alerts);
    tcase_add_test(tcase, a_user_reaches_only_shared_notifiers_and_never_sees_their_urls);
}
