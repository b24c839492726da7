#include "base/mem.h"
#include "cases.h"
#include "ctl/cmdline.h"
#include "ctl/help.h"

static const struct {
    const char *words[9];
    const char *understood;
} lines[] = {
    {{"history", "-n", "5", "x"}, "history count=5 x"},
    {{"-n5", "--json", "history"}, "history count=5 json="},
    {{"--socket=/s", "ls", "--", "--failed"}, "list socket=/s -- --failed"},
    {{"--socket", "list", "ping"}, "ping socket=list"},
    {{"-f", "logs", "add"}, "logs follow= add"},
    {{"-f", "x.yaml", "add"}, "add file=x.yaml"},
    {{"show", "list"}, "show list"},
    {{"add", "x", "--nice", "-5", "--", "ls", "-l", "--"}, "add nice=-5 x -- ls -l --"},
    {{"add", "--quiet", "x", "--enabled", "no", "--env=A=B"},
     "add quiet=true enabled=no env=A=B x"},
    {{"add", "--as", "bob", "--retry-max-delay=1h"}, "add as=bob retry-max-delay=1h"},
    {{"check", "-"}, "check -"},
    {{"lsit", "--failed"}, "unknown command \"lsit\"; did you mean \"list\"?"},
    {{"remove", "x"}, "unknown command \"remove\"; did you mean \"delete\"?"},
    {{"list", "--faild"}, "unknown option \"--faild\"; did you mean \"--failed\"?"},
    {{"--faild", "list"}, "unknown option \"--faild\"; did you mean \"--failed\"?"},
    {{"list", "-failed"}, "unknown option \"-failed\"; did you mean \"--failed\"?"},
    {{"add", "--not_after=x"}, "unknown option \"--not_after\"; did you mean \"--not-after\"?"},
    {{"list", "--every", "5m"}, "unknown option \"--every\""},
    {{"list", "--json=yes"}, "--json takes no value"},
    {{"add", "x", "--every", "--", "date"}, "--every needs a value: --every DURATION"},
    {{"history", "-n"}, "--count needs a value: --count N"},
};

static void spell_out(struct buf *out, const struct cmd *cmd, const struct args *args)
{
    buf_add_str(out, cmd->name);
    for (size_t i = 0; i < args->given_count; i++)
        buf_printf(out, " %s=%s", args->given[i].flag->name, args->given[i].value);
    for (size_t i = 0; i < args->count; i++)
        buf_printf(out, "%s %s", i == args->before_dashes ? " --" : "", args->words[i]);
}

START_TEST(understands_or_explains_a_command_line)
{
    struct cmd_line line = {0};
    struct args args = {0};
    struct buf got = {0};
    struct error err;
    size_t count = 0;

    while (lines[_i].words[count])
        count++;
    if (cmd_parse(&line, &args, lines[_i].words, count, &err))
        spell_out(&got, line.cmd, &args);
    else
        buf_add_str(&got, err.text);
    ck_assert_str_eq(buf_str(&got), lines[_i].understood);
    buf_destroy(&got);
    args_destroy(&args);
    free(line.flags);
}
END_TEST

START_TEST(no_flag_hides_another)
{
    for (const struct cmd_entry *entry = cmd_table; entry->cmd; entry++) {
        struct flag *flags = cmd_flags(entry->cmd);
        const char *clash = "";
        for (const struct flag *flag = flags; flag->name[0]; flag++) {
            for (const struct flag *other = flags; other < flag; other++) {
                if (strcmp(flag->name, other->name) == 0 ||
                    (flag->letter && flag->letter == other->letter))
                    clash = flag->name;
            }
        }
        ck_assert_msg(!*clash, "%s --%s", entry->cmd->name, clash);
        free(flags);
    }
}
END_TEST

START_TEST(each_help_has_an_example_and_fits_80_columns)
{
    for (const struct cmd_entry *entry = cmd_table; entry->cmd; entry++) {
        struct ctl ctl = {.console.style.width = 80};
        char *call = mem_printf("aectl %s", entry->cmd->name);
        size_t longest = 0;
        ck_assert_msg(strstr(entry->cmd->example, call), "%s", call);
        help_print(&ctl, entry->cmd);
        for (char *rest = ctl.console.out.data; rest;) {
            size_t width = strlen(strsep(&rest, "\n"));
            longest = MAX(longest, width);
        }
        ck_assert_msg(longest <= 80, "%s --help has %zu columns", call, longest);
        buf_destroy(&ctl.console.out);
        free(call);
    }
}
END_TEST

void args_tests(TCase *tcase)
{
    suite_add_table(tcase, understands_or_explains_a_command_line, lines);
    tcase_add_test(tcase, no_flag_hides_another);
    tcase_add_test(tcase, each_help_has_an_example_and_fits_80_columns);
}
