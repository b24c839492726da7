#include "helpers.h"

#define USER FORMAT_CRONTAB
#define SYSTEM FORMAT_SYSTEM_CRONTAB
#define ANACRON FORMAT_ANACRONTAB
#define PATH "default_path=/usr/bin:/bin:/usr/sbin:/sbin|"
#define DASH "SHELL=/bin/dash\n@daily "

/* `problem` is NULL if there must be none. "hush" stands for a secret. */
static const struct {
    enum file_format format;
    const char *text, *jobs, *problem;
} crontabs[] = {
    {USER, " 5\t4 * * sun  x  y \n",
     " schedule=5 4 * * sun|command=x  y|overlap=allow|notify.mail=me|notify.when=output|" PATH,
     NULL},
    {USER, "\xef\xbb\xbf# a\r\n\r\nA=b\r\n@daily x\r\n", "command=x|env=A=b|", NULL},
    {USER, "@every 90s x\n", "schedule=@every 90s|command=x|", NULL},
    {USER, "@daily x # kept\n", "command=x # kept|", NULL},
    {USER, "@daily echo \\ \n", "command=echo \\ |", NULL},
    {USER, "@daily date +\\%F \\!\n", "command=date +%F \\!|overlap", NULL},
    {USER, "@daily cat%a%b\\%\\c\n", "command=cat|stdin=a\nb%\\c\n|", NULL},
    {USER, "@daily cat%a%\n", "command=cat|stdin=a\n|", NULL},
    {USER, "@daily cat%\n", "command=cat|overlap", NULL},
    {USER, "@daily date +%F\n", "command=date +|stdin=F\n|", "t:1:14: warning: the command ends"},
    {USER, "@daily date +\\%F-%H\n", "command=date +%F-|", "write \\%"},
    {USER, "@daily find -printf %p\n", "command=find -printf|", "write \\%"},
    {USER, "@daily echo \"a%b\"\n", "command=echo \"a|", "write \\%"},
    {USER, "@daily echo \\\\%a\n", "command=echo \\|stdin=a\n|", "t:1:13: warning: \\\\ becomes"},
    {USER, "-@daily -n x\n", "notify.when=failed_output|quiet=true|", NULL},
    {USER, "0 0 * * 5#2 x\n", "schedule=0 0 * * 5|", "warning: in a crontab the weekday N#K"},
    {USER, "0 22-2 * * * x\n", "schedule=0 22-2 * * *|", "t:1:1: warning: schedule"},
    {USER, "@daily root x\n", "command=root x|", "t:1:8: warning: only a system"},
    {USER, "@daily x", "command=x|", "t:1: warning: there is no final newline"},
    {USER, "@daily x\n# end", "command=x|", NULL},
    {USER, "A = ' b ' \n\"B C\"=d e \nE=\nPATH=/x\n@daily x\nF=g\n",
     "env=A= b |env=B C=d e|env=E=|env=PATH=/x|overlap", NULL},
    {USER, "SHELL=/bin/bash\n@daily x\n", "shell=/bin/bash|overlap", NULL},
    {USER, "LOGNAME=x\n@daily x\n", "command=x|overlap", "warning: LOGNAME"},
    {USER, "A=$HOME/hush\n@daily x\n", "env=A=$HOME/hush|", "t:1:1: warning: A: cron does not"},
    {USER, "A=~/hush\n@daily x\n", "env=A=~/hush|", "does not expand"},
    {USER, "A=hush # c\n@daily x\n", "env=A=hush # c|", "no trailing comment"},
    {USER, "A=\"hush\" # c\n@daily x\n", "command=x|overlap", "error: A: a quoted value"},
    {USER, "export A=hush a b c d\n@daily x\n", "command=x|overlap", "remove \"export\""},
    {USER, "MAILTO=a@b, c,\n@daily x\n", "notify.mail=a@b|notify.mail=c|notify.when=output", NULL},
    {USER, "MAILTO=\"\"\n@daily x\n", "env=MAILTO=|overlap=allow|" PATH, NULL},
    {USER, "MAILTO=-oQ/hush\n@daily x\n", "overlap=allow|" PATH, "warning: MAILTO"},
    {USER, "MAILTO=a,-b\n@daily x\n", "overlap=allow|" PATH, "no mail is sent"},
    {USER, "MAILTO=a;b\n@daily x\n", "overlap=allow|" PATH, "no mail is sent"},
    {USER, "MAILFROM=a\nCONTENT_TYPE=text/html\n@daily x\n",
     "notify.mail_from=a|notify.content_type=text/html|", NULL},
    {USER, "CRON_TZ=Asia/Tokyo\nRANDOM_DELAY=90\n@daily x\n", "timezone=Asia/Tokyo|jitter=1h30m|",
     NULL},
    {USER, "TZ=Asia/Tokyo\nSTART_HOURS_RANGE=3-4\n@hourly x\n", "@hourly|command=x|", NULL},
    {USER, "RANDOM_DELAY=soon\n@daily x\n", "@daily|command=x|", "there is no delay"},
    {USER, "@daily x\nCRON_TZ=Mars\n@daily y\n", "command=x|", "t:3:1: error: timezone"},
    {USER, "61 * * * * y\n@daily x\n", "command=x|", "t:1: warning: Debian's cron ignores"},
    {USER, "*/0 * * * * y\n@daily x\n", "command=x|", "t:1:1: error: schedule"},
    {USER, "0 0 12 * * ? y\n@daily x\n", "command=x|", "t:1:12: error: a crontab has five"},
    {USER, "* * * *\n@daily x\n", "command=x|", "too short"},
    {USER, "0\u00a01\u00a0* * * y\n@daily x\n", "command=x|", "no-break space"},
    {USER, "@daily\n@daily x\n", "command=x|", "no command"},
    {USER, "0 {{ hour }} * * * y\n@daily x\n", "command=x|", "template"},
    {USER, "-\n@daily x\n", "command=x|", "neither"},
    {USER, "~ * * * * -ns -q x\n",
     "command=x|overlap=skip|notify.mail=me|notify.when=failed_output|quiet=true|", NULL},
    {USER, "@daily -x y\n", "command=-x y|", "t:1:8: warning: the command starts with -"},
    {USER, "30 7 * * 2 - 5 x\n", "command=- 5 x|", "t:1:12: warning: a blank has ended"},
    {USER, "30 7 * * 2 ,5 x\n", "command=,5 x|", "a blank has ended"},
    {USER, "0 0 9 * * MON * y\n@daily x\n", "command=x|", "seven are read by aectl import"},
    {USER, "0 0 * * * mon 5\n", "command=mon 5|", NULL},
    {USER, "CRON_TZ=:Europe/Berlin\n@daily x\n", "timezone=Europe/Berlin|", NULL},
    {USER, "TZ=Asia/Kathmandu\n0 9 * * * x\n", "command=x|", "t:2:1: warning: TZ only"},
    {USER, "TZ=Asia/Kathmandu\n*/5 * * * * x\n", "command=x|", NULL},
    {USER, "TZ=Asia/Kathmandu\nCRON_TZ=UTC\n0 9 * * * x\n", "timezone=UTC|", NULL},
    {SYSTEM, "0 1 * * * cd /app && y\n@daily www x\n", "user=www|", "\"cd\" is a command"},
    {SYSTEM, "30 7 * * 2 - 5 root y\n@daily www x\n", "user=www|", "a blank has ended"},
    {SYSTEM, "@daily www -n x\n", "user=www|command=x|overlap=allow|notify.mail=www|", NULL},
    {SYSTEM, "@daily /bin/y z\n@daily www x\n", "user=www|", "t:1:8: error: a system crontab"},
    {ANACRON, "1 5 day x %F\n",
     "anacron.day schedule=35 7 * * *|catchup=once|command=x %F|"
     "overlap=skip|lock=anacron|notify.mail=me|notify.when=output|",
     NULL},
    {ANACRON, "START_HOURS_RANGE=3-22\nRANDOM_DELAY=45\n7 65 w x", "=5 4 * * 0|jitter=45m|", NULL},
    {ANACRON, "START_HOURS_RANGE=3-22\n@yearly 0 y x", "require.hours=3-22|", NULL},
    {ANACRON, "@monthly 0 m a \\\r\n b\r\n", "=30 7 1 * *|catchup=once|command=a  b|", NULL},
    {ANACRON, "3 1 t x", "every=3d|not_before=2000-01-01 07:31|", NULL},
    {ANACRON, "1 0 d \\\nx\n@often 1 t x\n", "command=x|", "t:3:1: error: the period"},
    {ANACRON, "1 0 d x\n1 t x\n", "command=x|", "t:2:1: error: a job is a period"},
};

START_TEST(crontabs_keep_their_meaning)
{
    struct run_result got;

    parsed_read(&got, crontabs[_i].format, crontabs[_i].text);
    assert_holds(buf_str(&got.jobs), crontabs[_i].jobs);
    ck_assert_msg(strstr(got.jobs.data, "|\n") == got.jobs.data + got.jobs.len - 2, "%s",
                  got.jobs.data);
    if (crontabs[_i].problem)
        assert_holds(buf_str(&got.problems), crontabs[_i].problem);
    else
        ck_assert_str_eq(buf_str(&got.problems), "");
    assert_lacks(buf_str(&got.problems), "hush");
    ck_assert(!got.file.unusable);
    parsed_destroy(&got);
}
END_TEST

/* `syntax` is NULL if dash understands the command. */
static const struct {
    const char *command, *syntax;
} dash_commands[] = {
    {"x &>/dev/null", "&>"},
    {"x&>>log", "&>"},
    {"x >& log", ">&FILE"},
    {"x |& y", "|&"},
    {"x <<< a", "<<<"},
    {"diff <(a) b", "<("},
    {"source env", "source"},
    {"cd / && A=b source env", "source"},
    {"if [[ -f a ]]; then x; fi", "[["},
    {"[ a == b ] && x", "== in"},
    {"(( 1 < 2 )) && x", "((...))"},
    {"sleep $((RANDOM \\% 60)); x", "$RANDOM"},
    {"sleep $(( RANDOM / 60 ))", "$RANDOM"},
    {"x \"it's $RANDOM\"", "$RANDOM"},
    {"rm a.{b,c}", "{a,b}"},
    {"x {1..3}", "{a,b}"},
    {"x $'a'", "$'...'"},
    {"x ${A//a/b}", "${NAME/"},
    {"x ${A:0:2}", "${NAME/"},
    {"A=(1 2); x", "an array"},
    {"echo -e a", "echo -e"},
    {"set -eo pipefail; x", "set -o"},
    {"x >/dev/null 2>&1 <&- &", NULL},
    {"x 'a &> b' \"[[ {a,b} <(\" \\$RANDOM '$RANDOM' # &>", NULL},
    {"bash -c 'source a &>b'", NULL},
    {"x source == -e; echo a -e > source", NULL},
    {"find . -exec x {} \\; ; { a,b; }", NULL},
    {"x ${A:-b} ${A#*/} ${A:=c} $(awk '{print $1,$2}') $((1 << 2)) \"$\"", NULL},
    {"((a; b) | c); SECONDS=5; x $SECONDS $RANDOM_DELAY", NULL},
    {"grep 'a$' \"b$\"'c'", NULL},
};

START_TEST(syntax_of_bash_is_named_under_dash)
{
    char *text = mem_printf(DASH "%s\nSHELL=/bin/bash\n@daily %s\n", dash_commands[_i].command,
                            dash_commands[_i].command);
    struct run_result got;

    parsed_read(&got, USER, text);
    ck_assert_msg(got.file.problems.count == (dash_commands[_i].syntax != NULL), "%s: %s", text,
                  buf_str(&got.problems));
    if (dash_commands[_i].syntax) {
        assert_holds(got.problems.data, dash_commands[_i].syntax);
        ck_assert(got.file.problems.items[0].is_trap);
    }
    parsed_destroy(&got);
    free(text);
}
END_TEST

START_TEST(odd_bytes_are_named)
{
    struct jobfile_options options = sample_options(USER);
    struct run_result got;

    parsed_read_with(&got, &options, "@daily rm a\0b\n", 14);
    ck_assert_uint_eq(got.jobs.len, 0);
    assert_holds(buf_str(&got.problems), "NUL");
    parsed_destroy(&got);
    parsed_read(&got, USER, "# old\r@daily x\r");
    assert_holds(buf_str(&got.problems), "carriage return");
    parsed_destroy(&got);
}
END_TEST

static const struct {
    const char *command, *name;
} programs[] = {
    {"/usr/bin/backup.sh --all", "t.backup.sh-"},
    {"test -x /usr/sbin/guard || { cd / && run-parts /etc/daily; }", "t.daily-"},
    {"if [ -x /a/guard ]; then /b/rotate; fi", "t.rotate-"},
    {"command -v sa1 >/dev/null 2>&1 && MODE=1 nice -n 19 sa2", "t.sa2-"},
    {"perl -e 'sleep int(rand(9))' && flock -n /run/lock timeout 5m renew", "t.renew-"},
    {"sh -c 'python3 /srv/report.py'", "t.report.py-"},
    {"sleep 5", "t.sleep-"},
    {"$HOME/caf\xc3\xa9s", "t.caf-s-"},
    {"> /a", "t.a-"},
    {"???x???", "t.x-"},
    {"/", "t.job-"},
};

START_TEST(names_tell_the_program)
{
    char *text = mem_printf("@daily %s\n", programs[_i].command);
    struct run_result got;

    parsed_read(&got, USER, text);
    ck_assert_msg(text_starts_with(buf_str(&got.jobs), programs[_i].name), "%s", got.jobs.data);
    parsed_destroy(&got);
    free(text);
}
END_TEST

START_TEST(names_depend_on_their_own_line_only)
{
    struct run_result got;

    parsed_read(&got, USER,
                "A=b\n1 0 * * * x y\n0\t0  * * *  x   y \n0 0 * * * x y\n"
                "0 0 * * * x y\n0 0 * * * x z\n");
    /* A change here would part every crontab's jobs from their history. */
    ck_assert_str_eq(got.file.jobs[1].named, "t.x-s4nfvdyx");
    ck_assert_str_eq(got.file.jobs[2].named, "t.x-s4nfvdyx-2");
    ck_assert_str_eq(got.file.jobs[3].named, "t.x-s4nfvdyx-3");
    assert_lacks(got.file.jobs[0].named, got.file.jobs[1].named);
    assert_lacks(got.file.jobs[4].named, got.file.jobs[1].named);
    parsed_destroy(&got);
}
END_TEST

START_TEST(a_spool_gives_the_user_and_not_the_content)
{
    struct jobfile_options options = sample_options(USER);
    const char *text = "USER=root\nLOGNAME=root\n@daily x\n";
    struct run_result got;

    options.path = "/spool/ann";
    options.user = "ann";
    parsed_read_with(&got, &options, text, strlen(text));
    ck_assert(text_starts_with(buf_str(&got.jobs), "cron.x-"));
    assert_holds(got.jobs.data, "|user=ann|");
    assert_holds(got.jobs.data, "|notify.mail=ann|");
    parsed_destroy(&got);
}
END_TEST

void add_crontab_tests(Suite *suite)
{
    TCase *tcase = suite_case(suite, "crontabs");

    suite_add_table(tcase, crontabs_keep_their_meaning, crontabs);
    suite_add_table(tcase, names_tell_the_program, programs);
    suite_add_table(tcase, syntax_of_bash_is_named_under_dash, dash_commands);
    tcase_add_test(tcase, odd_bytes_are_named);
    tcase_add_test(tcase, names_depend_on_their_own_line_only);
    tcase_add_test(tcase, a_spool_gives_the_user_and_not_the_content);
}
