#include "helpers.h"

/* A job that lacks only its command, whose next key is on line 4, and one that lacks nothing. */
#define TIMED "jobs:\n  a:\n    every: 1m\n    "
#define WHOLE TIMED "command: x\n    "
#define PLAIN "a every=1m|command=x|"

static const struct {
    const char *text, *jobs;
} good[] = {
    {"", ""},
    {"# nothing\n\n", ""},
    {"---\n...\n---\njobs:\n", ""},
    {"jobs: []", ""},
    {WHOLE, PLAIN "\n"},
    {"\xef\xbb\xbfjobs:\r\n  a:\r\n    every: 1m\r\n    command: x # why\r\n", PLAIN "\n"},
    {"{\"jobs\": {\"a\": {\"every\": \"1m\", \"command\": \"x\"}}}", PLAIN "\n"},
    {TIMED "command: date +%F", "a every=1m|command=date +%F|\n"},
    {TIMED "command: [ls, '', ~, null]", "a every=1m|argv=ls|argv=|argv=~|argv=null|\n"},
    {TIMED "command: !!binary /w==", "a every=1m|command=\xff|\n"},
    {TIMED "command: !!str null", "a every=1m|command=null|\n"},
    {WHOLE "retry: {attempts: 3, delay: 5m}", PLAIN "retry.attempts=3|retry.delay=5m|\n"},
    {WHOLE "env: {A: 010, B: no, C: ''}", PLAIN "env=A=010|env=B=no|env=C=|\n"},
    {WHOLE "env: [A=1, B=2=3]", PLAIN "env=A=1|env=B=2=3|\n"},
    {WHOLE "success_codes: [0, 24]", PLAIN "success_codes=0|success_codes=24|\n"},
    {"defaults: {lock: l}\n" WHOLE, PLAIN "lock=l|\n"},
    {WHOLE "\ndefaults: {lock: l, schedule: '@daily'}", PLAIN "lock=l|\n"},
    {WHOLE "lock: null\ndefaults: {lock: l}", PLAIN "lock=|\n"},
    {WHOLE "notify: {to: []}\ndefaults: {notify: {to: ops}}", PLAIN "notify.to=|\n"},
    {WHOLE "env: []\ndefaults: {env: {A: b}}", PLAIN "env=|\n"},
    {WHOLE "env: {A: 2}\ndefaults: {env: {A: 1, B: 1}}", PLAIN "env=A=2|env=B=1|\n"},
    {WHOLE "limits:\ndefaults: {limits: {nofile: 9}}",
     PLAIN "limits.memory=|limits.cpu_time=|limits.nofile=|limits.cpu=|limits.tasks=|\n"},
    {"x-a: &a {command: y, lock: l}\n" WHOLE "<<: *a", PLAIN "lock=l|\n"},
    {"x-a: &a {command: y}\n" TIMED "<<: *a\n    command: x", PLAIN "\n"},
    {"x-a: &a {lock: l}\nx-b: &b {lock: m, nice: 1}\n" WHOLE "<<: [*a, *b, *a]",
     PLAIN "lock=l|nice=1|\n"},
    {"x-a: &a {A: 1}\n" WHOLE "env: {<<: *a, '<<': 2}", PLAIN "env=<<=2|env=A=1|\n"},
    {"jobs:\n  a: &a {every: 1m, command: x}\n  b: {every: 2m, command: y}\n  c: *a",
     PLAIN "\nb every=2m|command=y|\nc every=1m|command=x|\n"},
    {"x-j: &j {a: {every: 1m, command: x}}\njobs: *j", PLAIN "\n"},
    {"jobs: &j {a: {every: 1m, command: x}}\nx-j: *j", PLAIN "\n"},
    {"x-j: &j {a: {every: 9m, command: y}, b: {after: a, command: z}}\n" WHOLE "\n  <<: *j",
     PLAIN "\nb after=a|command=z|\n"},
    {"defaults: {lock: l}\n---\n" WHOLE "\n---\ndefaults: {nice: 1}\njobs: {b: {after: a, "
     "command: y}}",
     PLAIN "lock=l|\nb after=a|command=y|nice=1|\n"},
};

START_TEST(good_files_give_their_jobs)
{
    struct run_result got;

    parsed_read(&got, FORMAT_YAML, good[_i].text);
    ck_assert_str_eq(buf_str(&got.problems), "");
    ck_assert_str_eq(buf_str(&got.jobs), good[_i].jobs);
    ck_assert(!got.file.unusable);
    parsed_destroy(&got);
}
END_TEST

/* "hush" stands for a secret. */
static const struct {
    const char *text, *start, *advice;
} flawed[] = {
    {"jobs:\n  a:\n    schedule: */5 * * * *", "t:3:16: error", "quotes around \"*/5 * * * *\""},
    {"jobs:\n  a:\n    schedule: * * * * *", "t:3:16: error", "quotes around \"* * * * *\""},
    {"jobs:\n  a:\n    schedule: @daily\r\n", "t:3:15: error", "quotes around \"@daily\""},
    {"jobs: {a: {schedule: [0 1,13 * * *], command: x}}", "t:1:23: error", "a comma ends"},
    {TIMED "command: [ -f x ] && y", "t:4:", "quotes around \"[ -f x ] && y\""},
    {TIMED "command: echo a: b", "t:4:20: error", "quotes around \"echo a: b\""},
    {TIMED "command: \"$X\" arg", "t:4:19: error", "'\"$X\" arg'"},
    {TIMED "command: \"grep \\d\"", "t:4:", "single quotes"},
    {TIMED "command: \"echo\n  b:\n", "t:4:14: error", "never closed"},
    {TIMED "command: [a, b\n  b:\n", "t:4:14: error", "close each bracket"},
    {TIMED "command: ! grep x f", "t:4:14: error", "for a tag"},
    {TIMED "command: &x foo", "t:4:14: warning", "anchor"},
    {TIMED "command: echo a #b", "t:4:14: warning", "comment"},
    {"# \xc3\xa9\n" TIMED "command: echo \"\xc3\xa9 # b\"", "t:5:14: warning", "comment"},
    {TIMED "command: [ -f x ]", "t:4:14: warning", "no shell"},
    {TIMED "command: x\n    timeout: {{ x }}", "t:5:14: error", "template"},
    {TIMED "command: {{ x }}", "t:4:14: error", "put quotes"},
    {TIMED "command: [echo, a: b]", "t:4:21: error", "put quotes"},
    {TIMED "command: \"a\\0b\"", "t:4:14: error", "NUL"},
    {TIMED "command: !!binary '?'", "t:4:14: error", "base64"},
    {TIMED "command: caf\xe9 x", "t:4:", "UTF-8"},
    {TIMED "command: a\x01", "t:4:15: error", "control"},
    {TIMED "command: []", "t:4:14: error", "empty"},
    {TIMED "comand: x", "t:4:5: error", "did you mean \"command\"?"},
    {TIMED "argv: [x]", "t:4:5: error", "\"command\""},
    {TIMED, "t:2:3: error", "no command"},
    {WHOLE "notfy: {to: a}", "t:5:5: error", "did you mean \"notify\"?"},
    {WHOLE "retry: {atempts: 2}", "t:5:13: error", "did you mean \"retry.attempts\"?"},
    {WHOLE "retry: 3", "t:5:12: error", "{attempts: 3}"},
    {WHOLE "timeout: [1m]", "t:5:14: error", "single value"},
    {WHOLE "timeout: 5", "t:5:14: error", "timeout: "},
    {WHOLE "timezone: Mars/Base", "t:5:15: error", "Mars/Base"},
    {WHOLE "\n  b: {after: a, command: x}\ndefaults: {timezone: Mars}", "t:7:22: error", "Mars"},
    {WHOLE "schedule: '@daily'", "t:3:12: error", "keep one"},
    {WHOLE "every: 2m", "t:5:5: error", "also on line 3"},
    {WHOLE "\n  a: {every: 1m, command: x}", "t:6:3: error", "also on line 2"},
    {WHOLE "\n---\n" WHOLE, "t:8:3: error", "also on line 2"},
    {WHOLE "[a]: b", "t:5:5: error", "a key must be"},
    {WHOLE "<<: *nowhere", "t:5:9: error", "no anchor"},
    {WHOLE "<<: x", "t:5:9: error", "mapping"},
    {WHOLE "<<: {}\n    <<: {}", "t:6:5: error", "[*first, *second]"},
    {"x-a: &a [*a]", "t:1:10: error", "no anchor"},
    {"x-a: &a {}\n---\nx-b: *a", "t:3:6: error", "no anchor"},
    {WHOLE "\n---\ndefaults: {nice: 1}", "t:7:1: warning", "no job"},
    {WHOLE "# note\r    user: root", "t:5:11: error", "carriage return"},
    {WHOLE "# note\xc2\x85    user: root", "t:5:11: error", "U+0085"},
    {WHOLE "# note\xe2\x80\xa8    user: root", "t:5:11: error", "U+2028"},
    {WHOLE "# note\xe2\x80\xa9    user: root", "t:5:11: error", "U+2029"},
    {"defaults:\n  nice:\xc2\xa0-1", "t:2:3: error", "no-break space"},
    {WHOLE "nice:\xc2\xa0-1\n", "t:5:5: error", "no-break space"},
    {"```yaml\n" WHOLE, "t:1:1: error", "Markdown"},
    {"jobs:\n\ta:\n", "t:2:1: error", "replace the tab"},
    {"jobs:\n  a:\n    every: 1m\n   command: x", "t:4:4: error", "indented"},
    {"jobs:\n  - name: a", "t:2:3: error", "not a list"},
    {"- name: a", "t:1:1: error", "\"jobs:\""},
    {"a:\n  every: 1m\n  command: x", "t:1:1: error", "indent it under \"jobs:\""},
    {"job: {}", "t:1:1: error", "did you mean \"jobs\"?"},
    {"jobs:\n  command: x", "t:2:3: error", "under the job's name"},
    {"jobs:\n  a b: {every: 1m, command: x}", "t:2:3: error", "not a name"},
    {"0 5 * * * backup\n", "t:1:1: error", "aectl import"},
    {"*/5 * * * * backup\n", "t:1:2: error", "aectl import"},
    {"jobs: {a: {schedule: '0 22-2 * * *', command: x}}", "t:1:22: error", "22-23,0-2"},
    {"jobs:\n  a: {after: b, command: x}\n  b: {after: a, command: x}", "t:3: error",
     "a -> b -> a"},
    {WHOLE "env:\n      A: hush: x", "t:6:", "put quotes"},
    {WHOLE "env:\n      A: *hush", "t:6:10: error", "put quotes"},
    {WHOLE "env:\n      A: !hush", "t:6:10: error", "put quotes"},
    {WHOLE "env:\n      A: &hush", "t:6:10: warning", "put quotes"},
    {WHOLE "env:\n      A: @a * hush", "t:6:10: error", "put quotes"},
    {WHOLE "env:\n      command: @hush", "t:6:16: error", "put quotes"},
    {WHOLE "env: [hush]", "t:5:11: error", "NAME=VALUE"},
    {WHOLE "env: {A: x,hush}", "t:5:16: error", "a comma ends"},
    {WHOLE "notify: {webhook: ftp://hush}", "t:5:23: error", "https://"},
    {WHOLE "notify: {ping: https://a/b,hush}", "t:5:32: error", "a comma ends"},
};

START_TEST(flaws_are_placed_and_explained)
{
    struct run_result got;

    parsed_read(&got, FORMAT_YAML, flawed[_i].text);
    const char *text = buf_str(&got.problems);
    ck_assert_msg(text_starts_with(text, flawed[_i].start), "%s", text);
    assert_holds(text, flawed[_i].advice);
    assert_lacks(text, "hush");
    ck_assert_msg(got.file.problems.count == (strstr(flawed[_i].text, "1,13") ? 2 : 1), "%s", text);
    ck_assert(got.file.unusable == !strstr(flawed[_i].start, "warning"));
    parsed_destroy(&got);
}
END_TEST

START_TEST(all_errors_come_at_once_in_order)
{
    struct run_result got;

    parsed_read(&got, FORMAT_YAML,
                "jobs:\n  a: {every: 1m}\n  b: {every: x, command: x, timezone: Mars}\n"
                "  c: {every: 1m, command: x}\nother: 1");
    ck_assert_uint_eq(got.file.problems.count, 4);
    for (size_t i = 0; i < 4; i++)
        ck_assert_uint_eq(got.file.problems.items[i].line, ((uint32_t[]){2, 3, 3, 5})[i]);
    ck_assert(got.file.jobs[0].broken && got.file.jobs[1].broken && !got.file.jobs[2].broken);
    parsed_destroy(&got);
}
END_TEST

START_TEST(utf16_is_read_in_both_orders)
{
    struct jobfile_options options = sample_options(FORMAT_YAML);
    struct buf text = {0};
    struct run_result got;

    buf_add_str(&text, _i ? "\xfe\xff" : "\xff\xfe");
    for (const char *at = WHOLE; *at; at++)
        buf_add(&text, (char[]){0, *at, 0} + !_i, 2);
    parsed_read_with(&got, &options, text.data, text.len);
    ck_assert_str_eq(buf_str(&got.jobs), PLAIN "\n");
    parsed_destroy(&got);
    parsed_read_with(&got, &options, text.data, text.len - 1);
    assert_holds(buf_str(&got.problems), "UTF-16");
    parsed_destroy(&got);
    buf_destroy(&text);
}
END_TEST

START_TEST(damaged_files_are_refused_or_sound)
{
    struct jobfile_options options = sample_options(FORMAT_YAML);
    struct random random = {(uint64_t)_i};
    static const char marks[] = "*&!:-[]{},#\"'\n\t |<%\\\xc3";

    for (int round = 0; round < 100 && *good[_i].text; round++) {
        char *text = mem_strdup(good[_i].text);
        int64_t len = (int64_t)strlen(text);
        struct run_result got;
        text[random_between(&random, 0, len - 1)] =
            marks[random_between(&random, 0, sizeof(marks) - 1)];
        parsed_read_with(&got, &options, text,
                         (size_t)(round % 4 ? len : random_between(&random, 0, len)));
        for (size_t i = 0; i < got.file.count; i++) {
            const char *def = named_def(got.file.jobs[i].named);
            ck_assert(got.file.unusable ||
                      (!got.file.jobs[i].broken && def_is_sound(def, def_size(def))));
        }
        parsed_destroy(&got);
        free(text);
    }
}
END_TEST

void add_yaml_tests(Suite *suite)
{
    TCase *tcase = suite_case(suite, "yaml");

    suite_add_table(tcase, good_files_give_their_jobs, good);
    suite_add_table(tcase, flaws_are_placed_and_explained, flawed);
    suite_add_table(tcase, damaged_files_are_refused_or_sound, good);
    tcase_add_test(tcase, all_errors_come_at_once_in_order);
    tcase_add_loop_test(tcase, utf16_is_read_in_both_orders, 0, 2);
}
