#include "config/settings.h"

#include <ctype.h>

#include "helpers.h"
#include "support/settings.h"
#include "sys/file.h"

/* Give the problems, which the caller frees. */
static char *read_settings(struct settings *settings, const char *text)
{
    struct problems problems = {0};
    struct buf out = {0};

    settings_init(settings);
    bool ok = settings_read(settings, "t", text, strlen(text), sample_options(FORMAT_YAML).zones,
                            &problems);
    ck_assert(ok == (problems.errors == 0));
    buf_add_str(&out, "");
    describe_problems(&out, &problems);
    problems_destroy(&problems);
    return buf_take(&out);
}

static void read_good_settings(struct settings *settings, const char *text)
{
    char *problems = read_settings(settings, text);

    ck_assert_str_eq(problems, "");
    free(problems);
}

static void assert_initial(const struct settings *got)
{
    ck_assert(got->history.keep_ms == 90 * DAY_MS && got->history.max_size == 512 * MIB);
    ck_assert(got->max_runs == 4096 && got->drain_ms == 5000 && got->idle_timeout_ms == 300000);
    ck_assert(got->users.max_jobs == 10000 && got->users.max_connections == 64);
    ck_assert(got->users.max_runs == 256 && !got->system_crontabs);
    ck_assert_str_eq(got->sendmail, "/usr/sbin/sendmail");
}

START_TEST(a_later_file_replaces_values_locks_and_notifiers)
{
    static const char *const files[] = {
        "max_runs: 1\ndrain: 1s\nlocks: {a: 2, b: 3}\ncluster: {etcd: [http://a, http://b]}\n"
        "notifiers: {ops: {mail: [x, y]}, dev: {mail: z}}",
        "max_runs: 2\nlocks: {a: 4}\nnotifiers: {ops: {mail: w}}\n"
        "cluster: {name: shop, etcd: http://c}",
    };
    struct problems problems = {0};
    struct buf bundle = {0};
    struct settings got;

    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        settings_bundle_add(&bundle, "t", files[i], strlen(files[i]));
    settings_init(&got);
    ck_assert(settings_read_bundle(&got, &bundle, sample_options(FORMAT_YAML).zones, &problems));
    ck_assert(got.max_runs == 2 && got.drain_ms == SECOND_MS);
    ck_assert(settings_lock_capacity(&got, "a") == 4 && settings_lock_capacity(&got, "b") == 3);
    ck_assert_str_eq(settings_find_notifier(&got, "ops", false, NULL)->target, "w");
    ck_assert(got.notifier_count == 2 && got.cluster.etcd.count == 1);
    settings_destroy(&got);
    problems_destroy(&problems);
    buf_destroy(&bundle);
}
END_TEST

START_TEST(absent_keys_keep_their_defaults)
{
    struct settings got;

    read_good_settings(&got, "history:\nmax_runs:\nlocks:\ndefaults:\nx-a: b");
    assert_initial(&got);
    ck_assert(!got.metrics_textfile && !*got.defaults && !got.lock_count && !got.notifier_count);
    settings_destroy(&got);
}
END_TEST

START_TEST(every_kind_of_key_is_read)
{
    struct buf seen = {0};
    struct settings got;

    read_good_settings(&got, "history: {keep: 1d, max_size: 1M}\nsystem_crontabs: yes\n"
                             "metrics: {textfile: /m}\nusers: {max_runs: 2}\n"
                             "defaults: {retry: {attempts: 2}}\nlocks: {a: 2, b: {capacity: 3}}\n"
                             "notifiers:\n  ops: {mail: [a, b], shared: true, command: c}\n"
                             "  up: {ping: 'https://p'}\n");
    ck_assert(got.history.keep_ms == DAY_MS && got.history.max_size == MIB && got.system_crontabs);
    ck_assert_int_eq(got.users.max_runs, 2);
    buf_printf(&seen, "%s ", got.metrics_textfile);
    describe_def(&seen, got.defaults);
    for (size_t i = 0; i < got.lock_count; i++)
        buf_printf(&seen, " %s=%d", got.locks[i].name, (int)got.locks[i].capacity);
    for (const struct notifier *at = got.notifiers; at < got.notifiers + got.notifier_count; at++)
        buf_printf(&seen, " %s/%s/%s/%d", at->name, notifier_kind_name(at->kind), at->target,
                   at->shared);
    ck_assert_str_eq(seen.data, "/m retry.attempts=2| a=2 b=3 ops/mail/a/1 ops/mail/b/1 "
                                "ops/command/c/1 up/ping/https://p/0");
    buf_destroy(&seen);
    settings_destroy(&got);
}
END_TEST

static const struct {
    const char *text, *problem;
} flawed[] = {
    {"histroy: {keep: 1d}", "t:1:1: error: unknown key \"histroy\"; did you mean \"history\"?"},
    {"history: {kep: 1d}", "did you mean \"history.keep\"?"},
    {"history: 1d", "t:1:10: error: history must be a mapping"},
    {"history: {keep: 0}", "below the minimum of 1s"},
    {"history: {max_size: 512}", "below the minimum of 64K"},
    {"max_runs: 0", "t:1:11: error: max_runs"},
    {"max_runs: [1]", "single value"},
    {"drain: 1s\n---\ndrain: 2s", "t:3:1: error: drain is given twice"},
    {"sendmail: mail", "start with /"},
    {"jobs: {}", "jobs.d"},
    {"defaults: {command: x}", "what runs or when"},
    {"defaults: {timezone: Mars}", "t:1:22: error: timezone"},
    {"defaults: {not_after: soon}", "t:1:23: error: not_after"},
    {"locks: {a: 0}", "capacity"},
    {"locks: {a: {size: 2}}", "did you mean \"capacity\"?"},
    {"locks: {a b: 2}", "not a name"},
    {"notifiers: {a: {shared: true}}", "needs one of"},
    {"notifiers: {a: {webhok: hush}}", "did you mean \"webhook\"?"},
    {"notifiers: {a: {webhook: hush}}", "https://"},
    {"notifiers: {a: 'https://hush'}", "mapping"},
    {"notifiers: {a: {mail: '|x'}}", "not a mail address"},
    {"notifiers: {a: {webhook: 'https://hush', format: hush}}", "slack, discord"},
    {"notifiers: {a: {webhook: 'https://hush', header: {A: hush}}}", "did you mean \"headers\"?"},
    {"notifiers: {a: {webhook: 'https://hush', headers: ['A: hush']}}", "mapping"},
    {"notifiers: {a: {webhook: 'https://hush', headers: {'A: hush': b}}}", "Name: value"},
    {"notifiers: {a: {webhook: 'https://hush', headers: {A: b, hush}}}", "Name: value"},
    {"notifiers: {a: {webhook: 'https://hush', headers: {A: \"hush\\nB: c\"}}}", "one line"},
    {"notifiers: {a: {webhook: 'https://hush', headers: {A: '${hush}'}}}", "no env_file"},
    {"notifiers: {a: {webhook: 'https://hush', proxy: 'hush:3128'}}", "socks5h://"},
    {"notifiers: {a: {webhook: 'https://hush', ca_file: hush}}", "start with /"},
    {"notifiers: {a: {webhook: '${hush}'}}", "no env_file"},
    {"notifiers: {a: {ping: 'https://hush', format: slack}}", "with a webhook"},
    {"notifiers: {a: {command: hush, env_file: /a}}", "webhook or a ping"},
    {"crontab_alerts: [a, b]\nnotifiers: {a: {mail: a}}", "no notifier \"b\""},
    {"a: b: c", "not valid YAML"},
};

START_TEST(flaws_are_explained)
{
    struct settings got;
    char *problems = read_settings(&got, flawed[_i].text);

    assert_holds(problems, flawed[_i].problem);
    assert_lacks(problems, "hush");
    free(problems);
    settings_destroy(&got);
}
END_TEST

static char *read_source(const char *name)
{
    char *path = mem_printf("%s/%s", getenv("AECRON_SOURCE"), name);
    struct buf text = {0};
    struct error err;

    ck_assert_msg(file_read(path, MIB, &text, &err), "%s", err.text);
    free(path);
    return buf_take(&text);
}

START_TEST(the_samples_are_right)
{
    char *text = read_source("etc/aecrond.yaml"), *jobs = read_source("etc/jobs.d/example.yaml");
    struct buf active = {0};
    struct settings got;
    struct run_result parsed;

    for (const char *at = text; *at; at++) {
        if (*at != '#' || !(islower((unsigned char)at[1]) || text_starts_with(at, "#  ")))
            buf_add_char(&active, *at);
    }
    read_good_settings(&got, buf_str(&active));
    assert_initial(&got);
    ck_assert_uint_gt(got.notifier_count, 0);
    parsed_read(&parsed, FORMAT_YAML, jobs);
    ck_assert_str_eq(buf_str(&parsed.problems), "");
    ck_assert_uint_gt(parsed.file.count, 0);
    parsed_destroy(&parsed);
    settings_destroy(&got);
    buf_destroy(&active);
    free(jobs);
    free(text);
}
END_TEST

void add_settings_tests(Suite *suite)
{
    TCase *tcase = suite_case(suite, "settings");

    tcase_add_test(tcase, absent_keys_keep_their_defaults);
    tcase_add_test(tcase, every_kind_of_key_is_read);
    tcase_add_test(tcase, a_later_file_replaces_values_locks_and_notifiers);
    suite_add_table(tcase, flaws_are_explained, flawed);
    if (getenv("AECRON_SOURCE")) {
        tcase_add_test(tcase, the_samples_are_right);
    }
}
