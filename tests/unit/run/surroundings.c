/* What a job finds when it starts. */
#include <pwd.h>

#include "cases.h"
#include "rig.h"

#define PRINT_A "printf '[%s]' \"$A\""

START_TEST(environment_is_exactly_the_documented_one)
{
    const struct passwd *me = getpwuid(geteuid());
    const char *name = me ? me->pw_name : rig_printf("%u", geteuid());

    setenv("FOO", "bar", 1);
    ck_assert_str_eq(trial_output(DEF("argv", "env", "env", "AECRON_JOB=x", "env", "B=1=2")),
                     rig_printf("AECRON_ATTEMPT=2\nAECRON_JOB=demo\nAECRON_OUTPUT=\n"
                                "AECRON_RUN_ID=5000000007\n"
                                "AECRON_SLOT=2031-03-01T09:00:00+01:00\nB=1=2\nHOME=%s\n"
                                "LANG=C.UTF-8\nLOGNAME=%s\nPATH=" JOB_DEFAULT_PATH "\n"
                                "SHELL=/bin/sh\nUSER=%s\n",
                                me ? me->pw_dir : "/", name, name));
}
END_TEST

START_TEST(language_and_zone_come_from_the_daemon)
{
    setenv("LANG", "POSIX", 1);
    setenv("TZ", "Asia/Tokyo", 1);
    ck_assert_str_eq(trial_output(DEF("command", "echo $LANG $TZ")), "POSIX Asia/Tokyo\n");
}
END_TEST

static const struct {
    const char *key, *value, *command, *want;
} settings[] = {
    {"umask", "027", "umask", "0027\n"},
    {"description", "", "umask", "0022\n"},
    {"description", "", "cat; ls /proc/self/fd", "0\n1\n2\n3\n"}, /* 3 is ls's own */
    {"description", "", "echo a; echo b >&2; echo c >/dev/stdout", "a\nb\nc\n"},
    {"description", "", "set -- $(cat /proc/$$/stat); echo $(($1 - $6))", "0\n"}, /* a session */
    {"stdin", "a\nb", "cat", "a\nb"},
    {"stdin", "a\n", "cat /dev/stdin", "a\n"},
    {"env", "SHELL=/bin/false", "echo $0 $SHELL", "/bin/sh /bin/false\n"},
    {"shell", "/bin/echo", "some words", "-c some words\n"},
    {"nice", "19", "nice", "19\n"},
    {"ionice", "idle", "ionice", "idle\n"},
    {"ionice", "best-effort:6", "ionice", "best-effort: prio 6\n"},
    {"limits.nofile", "50", "ulimit -n; ulimit -Hn", "50\n50\n"},
    {"limits.memory", "64M", "ulimit -d; ulimit -v", "65536\nunlimited\n"},
    {"limits.cpu_time", "1500ms", "ulimit -t; ulimit -Ht", "2\n3\n"},
};

START_TEST(setting_reaches_the_job)
{
    ck_assert_str_eq(
        trial_output(DEF("command", settings[_i].command, settings[_i].key, settings[_i].value)),
        settings[_i].want);
}
END_TEST

START_TEST(no_signal_is_blocked_or_ignored)
{
    ck_assert_str_eq(
        trial_output(DEF("argv", "grep", "argv", "^Sig[BI]", "argv", "/proc/self/status")),
        "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
}
END_TEST

START_TEST(large_input_need_not_be_read)
{
    struct run_request request = {.input = mem_zalloc(3 * MIB), .input_size = 3 * MIB};

    request.def = DEF("command", "wc -c", "stdin", "replaced");
    ck_assert_str_eq(trial_run_request(request).output, "3145728\n");
    request.def = DEF("command", "exit 0");
    ck_assert_int_eq(trial_run_request(request).status.exit_code, 0);
    free((char *)request.input);
}
END_TEST

static const char *directory_of(const char *home, const char *workdir)
{
    return trial_output(
        DEF("command", "pwd", "env", rig_printf("HOME=%s", home), "workdir", workdir));
}

START_TEST(workdir_starts_from_the_home)
{
    const char *home = rig_path(""), *sub = rig_printf("%s/sub\n", home);

    rig_write("sub/vars", rig_printf("HOME=%s/sub", home), 0644);
    ck_assert_str_eq(directory_of(home, ""), rig_printf("%s\n", home));
    ck_assert_str_eq(directory_of(home, "sub"), sub);
    ck_assert_str_eq(directory_of(home, "~/sub"), sub);
    ck_assert_str_eq(directory_of(rig_path("gone"), ""), "/\n");
    ck_assert_str_eq(
        trial_output(DEF("command", "pwd", "workdir", "", "env_file", rig_path("sub/vars"))), sub);
    ASSERT_HAS(trial_error(DEF("command", "pwd", "workdir", rig_path("gone"))), "/gone: No such");
    ASSERT_HAS(trial_error(DEF("command", "pwd", "workdir", "etc", "env", "HOME=/gone")),
               "cannot enter the workdir /gone/etc");
}
END_TEST

static const struct {
    const char *file, *want;
} env_files[] = {
    {"", "[]"},
    {"A=1", "[1]"},
    {"\xef\xbb\xbf"
     "A=1\r\n\r\n# c\r\n",
     "[1]"},
    {"B=0\rA=1\r", "[1]"},
    {"A=1\nA=2\n", "[2]"},
    {"  export\tA = a b  # note\n", "[a b]"},
    {"export A=a b # c=d", "[a b]"},
    {"A=a b=c", "[a b=c]"},
    {"A=a#b", "[a#b]"},
    {"A=#b", "[#b]"},
    {"A= # none", "[]"},
    {"exported=1\nlog.level=2\nA=$HOME `x` it's", "[$HOME `x` it's]"},
    {"A='a # \\n \"b\"' # note", "[a # \\n \"b\"]"},
    {"A=\"a\\n\\\"\\\\\\$\\q\"", "[a\n\"\\$\\q]"},
    {"export A='it'\\''s'", "[it's]"},
    {"A='it'\"'\"'s'", "[it's]"},
    {"export A=it\\'s\\ a'  'b", "[it's a  b]"},
    {"export A=it's\nB='b'", "[it's]"},
    {"A=C:\\ a\\'", "[C:\\ a\\']"},
    {"A=$'a\\n\\'\\303\\xa9'", "[a\n'\xc3\xa9]"},
    {"declare -x OLDPWD\ndeclare -x A=\"a\\\"\"", "[a\"]"},
    {"A=/tmp/a; export A;", "[/tmp/a]"},
    {"A=a;b", "[a;b]"},
    {"A='a';\nexport A", "[a]"},
    {"A=\"one\r\ntwo\"\r\n", "[one\ntwo]"},
};

START_TEST(env_file_is_read_as_people_write_it)
{
    rig_write("vars", env_files[_i].file, 0600);
    rig_write("want", env_files[_i].want, 0600);
    /* The value itself would be masked in the output. */
    ck_assert_str_eq(trial_output(DEF("command", rig_printf("%s >got; cmp got want", PRINT_A),
                                      "env_file", "vars")),
                     "");
}
END_TEST

static const struct {
    const char *file, *want;
} bad_env_files[] = {
    {"A=1\nsecret\n", "vars:2: write NAME=VALUE"},
    {"A: secret", "vars:1: write NAME=VALUE"},
    {"=secret", "vars:1: write NAME=VALUE"},
    {"\n\nA=\"secret\nB=2\\", "vars:3: a quote is never closed"},
    {"export G=secret H=2", "vars:1: export one variable"},
    {"export G= H=secret", "vars:1: export one variable"},
    {"export G=secret; export H=2", "vars:1: export one variable"},
    {"A='x' secret", "vars:1: there is text after"},
};

START_TEST(bad_env_file_shows_no_value)
{
    rig_write("vars", bad_env_files[_i].file, 0600);
    const char *message = trial_error(DEF("command", "exit 0", "env_file", "vars"));
    ASSERT_HAS(message, bad_env_files[_i].want);
    ck_assert_ptr_null(strstr(message, "secret"));
}
END_TEST

START_TEST(unusable_env_file_is_an_error)
{
    ASSERT_HAS(trial_error(DEF("command", "exit 0", "env_file", "vars")), "cannot open vars");
    ASSERT_HAS(trial_error(DEF("command", "exit 0", "env_file", "/dev/zero")), "maximum of 1M");
    trial_output(DEF("command", "printf 'A\\0=\\0' >vars"));
    ASSERT_HAS(trial_error(DEF("command", "exit 0", "env_file", "vars")), "save it as UTF-8");
}
END_TEST

START_TEST(env_file_lies_between_the_base_and_env)
{
    struct trial trial = trial_prepare(
        DEF("command", "echo $A $USER $AECRON_JOB", "env_file", "vars", "env", "A=e"));

    trial_waiting_child(&trial);
    rig_write("vars", "A=f\nUSER=f\nAECRON_JOB=f", 0600);
    trial_go(&trial);
    trial_finish(&trial);
    ck_assert_str_eq(trial.output, "e f demo\n");
}
END_TEST

START_TEST(missing_program_shows_the_path)
{
    rig_write("bin/found", "#!/bin/sh\necho \"[$1][$2]\"", 0755);
    rig_write("bin/dos", "#!/bin/sh\r\n", 0755);
    rig_write("vars", "PATH=/secret", 0644);
    ck_assert_str_eq(trial_output(DEF("argv", "found", "argv", "", "argv", "$A *", "env",
                                      rig_printf("PATH=/gone:%s", rig_path("bin")))),
                     "[][$A *]\n");
    ck_assert_str_eq(trial_error(DEF("argv", "found", "env", "PATH=/a:/b")),
                     "cannot find \"found\" in PATH=/a:/b");
    ck_assert_str_eq(trial_error(DEF("argv", "found", "env_file", "vars")),
                     "cannot find \"found\" in the PATH from env_file");
    ASSERT_HAS(trial_error(DEF("argv", "./vars")), "Permission denied");
    ASSERT_HAS(trial_error(DEF("argv", "bin/dos")), "CRLF");
    ASSERT_HAS(trial_error(DEF("command", "x", "shell", "/gone")), "cannot run /gone");

    struct trial trial = trial_run(DEF("command", "found"));
    ck_assert_int_eq(trial.status.exit_code, 127);
    ASSERT_HAS(trial.status.message, "PATH=" JOB_DEFAULT_PATH);
}
END_TEST

void add_surroundings(TCase *tcase)
{
    tcase_add_test(tcase, environment_is_exactly_the_documented_one);
    tcase_add_test(tcase, language_and_zone_come_from_the_daemon);
    suite_add_table(tcase, setting_reaches_the_job, settings);
    tcase_add_test(tcase, no_signal_is_blocked_or_ignored);
    tcase_add_test(tcase, large_input_need_not_be_read);
    tcase_add_test(tcase, workdir_starts_from_the_home);
    suite_add_table(tcase, env_file_is_read_as_people_write_it, env_files);
    suite_add_table(tcase, bad_env_file_shows_no_value, bad_env_files);
    tcase_add_test(tcase, unusable_env_file_is_an_error);
    tcase_add_test(tcase, env_file_lies_between_the_base_and_env);
    tcase_add_test(tcase, missing_program_shows_the_path);
}
