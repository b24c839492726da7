/* Health, metrics and the log, and the cluster's answers when there is none. */
#include <stdio.h>
#include <unistd.h>

#include "daemon/observe/health.h"
#include "daemon/observe/log.h"
#include "unit/notifications/rig.h"

/* What the last call of health() or metrics() gave. */
static struct resp answer;

static enum severity health(uint32_t viewer)
{
    struct health_parts parts = {.engine = &rig.engine,
                                 .settings = &rig.settings,
                                 .notices = &rig.notices,
                                 .owners = rig.owners,
                                 .delivery = rig.delivery,
                                 .sources = rig.sources};

    buf_clear(&answer.buf);
    return health_survey(&parts, &(struct viewer){.owner = viewer, .everybody = true}, &answer)
        .severity;
}

/* Gives the number of pages. */
static int metrics(uint32_t viewer, bool everybody)
{
    int64_t cursor = 0;
    int pages = 0;

    buf_clear(&answer.buf);
    do {
        struct buf page = {0};
        cursor = metrics_write(
            rig.metrics, &(struct viewer){.owner = viewer, .everybody = everybody}, cursor, &page);
        buf_add(&answer.buf, buf_str(&page), page.len);
        buf_destroy(&page);
        pages++;
    } while (cursor);
    return pages;
}

static const char *text(void)
{
    return buf_str(&answer.buf);
}

static int occurrences(const char *part)
{
    int count = 0;

    for (const char *at = text(); (at = strstr(at, part)); at++)
        count++;
    return count;
}

static void add_failing_job(uint32_t owner, const char *name, const char *keys)
{
    struct record *record = &entry_activity(rig_job(owner, name, keys))->record;

    record->alerted = ALERTED_FAILURE;
    record->failures = 2;
}

static void add_failing_jobs(int count)
{
    for (int i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof(name), "job%d", i);
        add_failing_job(ALICE, name, "");
    }
}

static void raise_run(const struct entry *entry, enum result result, int64_t count)
{
    struct row row = rig_row(entry, result);

    row.count = count;
    rig_raise(entry, (struct event){.kind = EVENT_RUN, .row = &row});
}

static const struct {
    const char *kind;
    enum severity for_admin, for_user;
} notices[NOTICE_KINDS] = {
    [NOTICE_DISK_STALLED] = {"\r\nstore\r\n", SEVERITY_CRITICAL, SEVERITY_CRITICAL},
    [NOTICE_CLUSTER] = {"\r\ncluster\r\n", SEVERITY_CRITICAL, SEVERITY_OK},
    [NOTICE_COMPACTION] = {"\r\ncluster\r\n", SEVERITY_WARNING, SEVERITY_OK},
    [NOTICE_JOURNAL] = {"\r\nstore\r\n", SEVERITY_WARNING, SEVERITY_OK},
    [NOTICE_REUSED_UID] = {"\r\ndaemon\r\n", SEVERITY_WARNING, SEVERITY_OK},
    [NOTICE_WATCHER] = {"\r\ndaemon\r\n", SEVERITY_WARNING, SEVERITY_OK},
    [NOTICE_TEXTFILE] = {"\r\ndaemon\r\n", SEVERITY_WARNING, SEVERITY_OK},
    [NOTICE_SET_ASIDE] = {"\r\ndaemon\r\n", SEVERITY_WARNING, SEVERITY_OK},
};

START_TEST(each_notice_has_a_kind_and_a_severity)
{
    notices_set(&rig.notices, _i, "it is broken");
    ck_assert_int_eq(health(OWNER_ADMIN), notices[_i].for_admin);
    assert_contains(text(), notices[_i].kind);
    ck_assert_int_eq(health(ALICE), notices[_i].for_user);
    ck_assert_int_eq(occurrences("it is broken"), notices[_i].for_user != SEVERITY_OK);
    notices_set(&rig.notices, _i, NULL);
    ck_assert_int_eq(health(OWNER_ADMIN), SEVERITY_OK);
    ck_assert_str_eq(text(), "*0\r\n");
}
END_TEST

START_TEST(everybody_sees_an_unwritable_database_and_another_cron)
{
    rig.other_cron = "cron is running";
    ck_assert_int_eq(health(ALICE), SEVERITY_WARNING);
    rig.commit_failure = "the disk is full";
    ck_assert_int_eq(health(ALICE), SEVERITY_CRITICAL);
    assert_contains(text(), "cannot be written (the disk is full)");
    metrics(ALICE, false);
    assert_contains(text(), "\naecron_store_writable 0\n");
}
END_TEST

START_TEST(a_failing_job_is_critical_only_for_its_owner)
{
    add_failing_job(ALICE, "backup", "");
    add_failing_job(BOB, "retired", "enabled=false");
    ck_assert_int_eq(health(ALICE), SEVERITY_CRITICAL);
    ck_assert_int_eq(health(BOB), SEVERITY_OK);
    ck_assert_int_eq(health(OWNER_ADMIN), SEVERITY_OK);
    assert_contains(text(), "alice/backup is failing (2 in a row)");
}
END_TEST

START_TEST(a_crontab_line_is_stuck_whatever_its_mail_is_for)
{
    struct entry *entry = rig_job(ALICE, "backup", "notify.when=output");

    entry_activity(entry)->record.alerted = ALERTED_STUCK;
    entry->inherits = false;
    entry->source = SOURCE_API;
    ck_assert_int_eq(health(ALICE), SEVERITY_OK);
    entry->source = SOURCE_API + 1;
    ck_assert_int_eq(health(ALICE), SEVERITY_CRITICAL);
}
END_TEST

START_TEST(errors_in_files_are_listed_by_line_and_by_owner)
{
    struct source *source = sources_need(rig.sources, "/spool/alice");

    source->owner = ALICE;
    source->errors = mem_strdup("bad minute\nbad hour\n");
    rig.reload_errors = "bad settings\n";
    health(OWNER_ADMIN);
    ck_assert_int_eq(occurrences("\r\nfile\r\n"), 3);
    health(ALICE);
    ck_assert_int_eq(occurrences("\r\nerror\r\n"), 2);
    ck_assert_int_eq(health(BOB), SEVERITY_OK);
    metrics(OWNER_ADMIN, true);
    assert_contains(text(), "\naecron_reload_broken_files 2\n");
}
END_TEST

START_TEST(failed_deliveries_and_unknown_notifiers_are_problems)
{
    struct entry *entry = rig_job(ALICE, "backup", "notify.command=page; notify.to=nobody");

    rig_raise(entry, (struct event){.kind = EVENT_ALERT_DUE, .alert = ALERT_STALE});
    rig_commit();
    rig_exit(1);
    ck_assert_int_eq(health(ALICE), SEVERITY_WARNING);
    ck_assert_int_eq(health(OWNER_ADMIN), SEVERITY_OK);
    assert_contains(text(), "alice/backup: Delivery to notify.command has failed");
    assert_contains(text(), "alice/backup notifies \"nobody\"");
    ck_assert_int_eq(health(BOB), SEVERITY_OK);
    metrics(ALICE, false);
    assert_contains(text(), "\naecron_alerts_undelivered 1\n");
}
END_TEST

START_TEST(a_long_list_is_cut_short_but_keeps_the_admins_problems)
{
    add_failing_jobs(120);
    add_failing_job(OWNER_ADMIN, "own", "");
    notices_set(&rig.notices, NOTICE_CLUSTER, "etcd is down");
    health(OWNER_ADMIN);
    ck_assert_mem_eq(text(), "*103\r\n", 6);
    assert_contains(text(), "etcd is down");
    assert_contains(text(), "and 20 more");
    assert_contains(text(), "\nown is failing");
    metrics(OWNER_ADMIN, true);
    assert_contains(text(), "\naecron_problems 122\n");
    assert_contains(text(), "\naecron_health_status 2\n");
}
END_TEST

START_TEST(metrics_count_final_results_only)
{
    struct entry *entry = rig_job(ALICE, "backup", "");

    raise_run(entry, RESULT_RUNNING, 1);
    raise_run(entry, RESULT_FAILED, 1);
    raise_run(entry, RESULT_MISSED, 5);
    metrics(OWNER_ADMIN, false);
    assert_contains(text(), "\naecron_runs_total{result=\"ok\"} 0\n");
    assert_contains(text(), "\naecron_runs_total{result=\"failed\"} 1\n");
    assert_contains(text(), "\naecron_runs_total{result=\"missed\"} 5\n");
    ck_assert_int_eq(occurrences("\naecron_runs_total{"), 10);
    assert_contains(text(), "duration_seconds_bucket{le=\"1\"} 0\n");
    assert_contains(text(), "duration_seconds_bucket{le=\"10\"} 1\n");
    assert_contains(text(), "duration_seconds_count 1\naecron_run_duration_seconds_sum 2\n");
    assert_lacks(text(), "aecron_cluster_reachable");
}
END_TEST

START_TEST(a_user_gets_the_metrics_of_its_own_jobs)
{
    struct activity *activity = entry_activity(rig_job(ALICE, "backup", "description=private"));

    activity->totals[RESULT_LOST] = 3;
    activity->record.last_success.ms = 1050;
    rig_job(BOB, "secret", "");
    metrics(ALICE, true);
    assert_contains(text(), "aecron_job_info{aecron_job=\"backup\",owner=\"alice\"} 1\n");
    assert_contains(text(), "owner=\"alice\"} 1.050\n");
    assert_contains(text(), "result=\"lost\"} 3\n");
    ck_assert_int_eq(occurrences("\naecron_job_runs_total{"), 3);
    assert_contains(text(), "\naecron_jobs 1\n");
    assert_lacks(text(), "secret");
    assert_lacks(text(), "aecron_runs_total");
}
END_TEST

START_TEST(pages_have_each_job_and_each_heading_once)
{
    add_failing_jobs(700);
    ck_assert_int_gt(metrics(ALICE, false), 2);
    ck_assert_int_eq(occurrences("\naecron_job_paused{"), 700);
    ck_assert_int_eq(occurrences("\naecron_job_consecutive_failures{"), 700);
    ck_assert_int_eq(occurrences("# TYPE aecron_job_"), 10);
}
END_TEST

static const struct {
    const char *keys;
    enum result previous, result;
    const char *line; /* NULL for none */
} lines[] = {
    {"", RESULT_NONE, RESULT_RUNNING, NULL},
    {"", RESULT_OK, RESULT_OK, "run 7 "},
    {"quiet=true", RESULT_NONE, RESULT_OK, NULL},
    {"quiet=true", RESULT_FAILED, RESULT_FAILED, "run 7 failed with exit code 3"},
    {"", RESULT_OK, RESULT_SKIPPED, "1 slot "},
    {"", RESULT_SKIPPED, RESULT_SKIPPED, NULL},
    {"cluster=true", RESULT_OK, RESULT_SKIPPED, NULL},
    {"cluster=true", RESULT_SKIPPED, RESULT_MISSED, "1 slot "},
};

START_TEST(the_log_leaves_out_what_is_routine)
{
    struct event_log *log = event_log_new(&rig.events, rig.owners, &rig.database, NULL);
    struct entry *entry = rig_job(OWNER_ADMIN, "backup", lines[_i].keys);
    FILE *capture = tmpfile();
    int saved = dup(STDERR_FILENO);
    char line[256] = "";

    ck_assert(capture && saved >= 0);
    record_add_result(&entry_activity(entry)->record, lines[_i].previous);
    dup2(fileno(capture), STDERR_FILENO);
    raise_run(entry, lines[_i].result, 1);
    dup2(saved, STDERR_FILENO);
    ck_assert_int_eq(pread(fileno(capture), line, sizeof(line) - 1, 0) > 0, lines[_i].line != NULL);
    if (lines[_i].line)
        assert_contains(line, lines[_i].line);
    close(saved);
    fclose(capture);
    event_log_free(log);
}
END_TEST

START_TEST(a_daemon_event_is_committed_at_once)
{
    struct event_log *log = event_log_new(&rig.events, rig.owners, &rig.database, NULL);

    rig_commit();
    events_announce(&rig.events, "clock", "the clock was set");
    ck_assert_int_eq(rig.need, LEDGER_NOW);
    ck_assert_uint_gt(batch_size(&rig.database.deferred), 0);
    event_log_free(log);
}
END_TEST

START_TEST(without_a_cluster_each_host_alerts_for_itself)
{
    struct entry *entry = rig_job(OWNER_ADMIN, "backup", "cluster=true");
    struct view view;

    engine_view(&rig.engine, entry, &view);
    ck_assert(!cluster_takes_alert(
        rig.cluster, &(struct event){.entry = entry, .job = &view.job, .alert = ALERT_STALE}));
    ck_assert_ptr_null(cluster_name(rig.cluster));
    ck_assert_ptr_null(cluster_state_name(rig.cluster));
}
END_TEST

START_TEST(the_answer_to_an_abandoned_reset_is_not_kept_for_ever)
{
    int64_t abandoned = cluster_reset(rig.cluster, "backup");
    struct error failure;

    rig_pass(2 * MINUTE_MS);
    ck_assert(cluster_reset_is_over(rig.cluster, cluster_reset(rig.cluster, "backup"), &failure));
    ck_assert_str_eq(failure.text, "aecron-cluster is not running");
    ck_assert(cluster_reset_is_over(rig.cluster, abandoned, &failure));
    ck_assert_str_eq(failure.text, "the answer was not collected in time");
}
END_TEST

void add_observer_cases(Suite *suite)
{
    TCase *tcase = rig_case(suite, "observers");

    suite_add_table(tcase, each_notice_has_a_kind_and_a_severity, notices);
    tcase_add_test(tcase, everybody_sees_an_unwritable_database_and_another_cron);
    tcase_add_test(tcase, a_failing_job_is_critical_only_for_its_owner);
    tcase_add_test(tcase, a_crontab_line_is_stuck_whatever_its_mail_is_for);
    tcase_add_test(tcase, errors_in_files_are_listed_by_line_and_by_owner);
    tcase_add_test(tcase, failed_deliveries_and_unknown_notifiers_are_problems);
    tcase_add_test(tcase, a_long_list_is_cut_short_but_keeps_the_admins_problems);
    tcase_add_test(tcase, metrics_count_final_results_only);
    tcase_add_test(tcase, a_user_gets_the_metrics_of_its_own_jobs);
    tcase_add_test(tcase, pages_have_each_job_and_each_heading_once);
    suite_add_table(tcase, the_log_leaves_out_what_is_routine, lines);
    tcase_add_test(tcase, a_daemon_event_is_committed_at_once);
    tcase_add_test(tcase, without_a_cluster_each_host_alerts_for_itself);
    tcase_add_test(tcase, the_answer_to_an_abandoned_reset_is_not_kept_for_ever);
}
