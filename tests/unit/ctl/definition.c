#include <sys/stat.h>

#include "base/mem.h"
#include "cases.h"
#include "ctl/commands/atd.h"
#include "ctl/common/inputs.h"
#include "ctl/common/oneshot.h"
#include "ctl/common/program.h"
#include "ctl/view/tojson.h"

static void check_json(struct draft *draft, const char *expected)
{
    struct buf json = {0};

    tojson_add(&json, tojson_definition(NULL, draft_def(draft), true));
    ck_assert_str_eq(buf_str(&json), expected);
    buf_destroy(&json);
    draft_destroy(draft);
}

static const struct {
    const char *pairs[8];
    const char *json;
} definitions[] = {
    {{"schedule", "@daily", "argv", "ls", "argv", ""},
     "{\"schedule\": \"@daily\", \"command\": [\"ls\", \"\"]}"},
    {{"after", "a,b", "enabled", "no"}, "{\"after\": [\"a\", \"b\"], \"enabled\": false}"},
    {{"retry.attempts", "3", "retry.backoff", "1.1", "success_codes", "0"},
     "{\"retry\": {\"attempts\": 3, \"backoff\": 1.1}, \"success_codes\": [0]}"},
    {{"env", "A=b=c", "env", "\xff=", "timeout", ""},
     "{\"env\": {\"A\": \"b=c\", \"\xef\xbf\xbd\": \"\"}, \"timeout\": null}"},
    {{"notify.ping", "https://example.org/token", "notify.to", ""},
     "{\"notify\": {\"to\": [], \"ping\": \"(hidden)\"}}"},
};

START_TEST(json_is_nested_and_typed_as_yaml_is)
{
    struct draft draft = {0};
    struct error err;

    for (const char *const *pair = definitions[_i].pairs; *pair; pair += 2)
        ck_assert(draft_add_key(&draft, pair[0], pair[1], strlen(pair[1]), &err));
    check_json(&draft, definitions[_i].json);
}
END_TEST

static const struct {
    struct oneshot oneshot;
    const char *json;
} oneshots[] = {
    {{{60000}, 'a', ONESHOT_MAIL_NEVER, NULL},
     "{\"at\": \"1970-01-01T00:01:00+00:00\", \"notify\": {\"mail\": []}, \"queue\": \"a\"}"},
    {{{60000}, 'b', ONESHOT_MAIL_OUTPUT, "ann"},
     "{\"at\": \"1970-01-01T00:01:00+00:00\", \"lock\": \"batch\", "
     "\"require\": {\"max_load\": 1.5, \"wait\": \"3650d\"}, \"nice\": 4, "
     "\"notify\": {\"mail\": [\"ann\"], \"when\": [\"output\"]}, \"queue\": \"b\"}"},
};

START_TEST(a_one_shot_has_the_rules_of_its_queue_and_mail_flag)
{
    struct ctl ctl = {0};
    struct draft draft = {0};

    setenv("TZ", "UTC", 1);
    ctl.zones = zones_new();
    ck_assert(oneshot_describe(&ctl, &oneshots[_i].oneshot, &draft));
    check_json(&draft, oneshots[_i].json);
    zones_free(ctl.zones);
}
END_TEST

START_TEST(a_one_shot_keeps_the_environment_but_not_the_terminal)
{
    struct draft draft = {0};
    struct error err;
    struct job job;

    umask(027);
    setenv("TERM", "vt100", 1);
    setenv("TERMINAL", "a\nb", 1);
    setenv("BASH_FUNC_f%%", "() { :; }", 1);
    ck_assert(oneshot_capture(&draft, &err));
    job_unpack(&job, draft_def(&draft));
    ck_assert_int_eq(job.umask, 027);
    ck_assert_pstr_eq(job_getenv(&job, "TERMINAL"), "a\nb");
    ck_assert(job.workdir && !job_getenv(&job, "TERM") && !job_getenv(&job, "BASH_FUNC_f%%"));
    draft_destroy(&draft);
}
END_TEST

static const struct {
    const char *name;
    int64_t minutes; /* 0 if it is no job */
} spool_names[] = {
    {"a0001f01c9c380", 30000000},   {"Z0001f01c9c380", 30000000}, {"=0001f01c9c380", 0},
    {"imported-a0001f01c9c380", 0}, {"a0001f01c9c38", 0},         {".SEQ", 0},
};

START_TEST(the_name_of_an_atd_job_holds_its_time)
{
    struct wall at = {0};
    char queue;

    ck_assert_int_eq(atd_parse_name(spool_names[_i].name, &queue, &at),
                     spool_names[_i].minutes != 0);
    ck_assert_int_eq(at.ms, spool_names[_i].minutes * MINUTE_MS);
}
END_TEST

static const struct {
    const char *path;
    enum file_format format;
} paths[] = {
    {"/etc/crontab", FORMAT_SYSTEM_CRONTAB},  {"/etc/cron.d", FORMAT_SYSTEM_CRONTAB},
    {"/old/cron.d/x", FORMAT_SYSTEM_CRONTAB}, {"/etc/anacrontab", FORMAT_ANACRONTAB},
    {"/var/spool/cron/ann", FORMAT_CRONTAB},  {"/home/ann/my.crontab", FORMAT_CRONTAB},
    {"/etc/cron.d/crontab.YML", FORMAT_YAML}, {"/srv/crontab-project/jobs", FORMAT_YAML},
};

START_TEST(a_path_suggests_the_format)
{
    ck_assert_int_eq(inputs_guess_format(paths[_i].path, FORMAT_YAML), paths[_i].format);
}
END_TEST

static const struct {
    const char *command, *env;
    bool warns;
} programs[] = {
    {"sh -c true", "A=b", false},        {" sh;true", "PATH=/nowhere", true},
    {"/bin/sh", "PATH=/nowhere", false}, {"no-such-program", "PATH=/nowhere", false},
    {"sh", "PATH=/nowhere:/bin", false}, {"echo hi", "PATH=/nowhere", false},
};

START_TEST(warns_of_a_program_that_only_the_caller_finds)
{
    struct program_finder finder = {.path = "/bin"};
    struct draft draft = {0};
    struct error warning;
    struct job job;

    draft_put(&draft, FIELD_COMMAND, programs[_i].command);
    draft_put(&draft, FIELD_ENV, programs[_i].env);
    job_unpack(&job, draft_def(&draft));
    ck_assert_int_eq(program_is_callers_only(&finder, &job, &warning), programs[_i].warns);
    program_finder_destroy(&finder);
    draft_destroy(&draft);
}
END_TEST

void definition_tests(TCase *tcase)
{
    suite_add_table(tcase, json_is_nested_and_typed_as_yaml_is, definitions);
    suite_add_table(tcase, a_one_shot_has_the_rules_of_its_queue_and_mail_flag, oneshots);
    tcase_add_test(tcase, a_one_shot_keeps_the_environment_but_not_the_terminal);
    suite_add_table(tcase, the_name_of_an_atd_job_holds_its_time, spool_names);
    suite_add_table(tcase, a_path_suggests_the_format, paths);
    suite_add_table(tcase, warns_of_a_program_that_only_the_caller_finds, programs);
}
