/* aecron-run --container. */
#include <limits.h>

#include "base/text.h"
#include "cases.h"
#include "rig.h"

/* Append what is on the template's stdout now. */
static const char *take_stdout(const struct rig_template *template, struct buf *out)
{
    for (ssize_t got; (got = read(template->out, buf_reserve(out, MIB), MIB)) > 0;)
        buf_set_len(out, out->len + (size_t)got);
    return buf_str(out);
}

static const char *stdout_of(struct run_request request)
{
    const struct rig_template *template = rig_start((struct rig_template){.container = true});
    struct buf out = {0};

    ck_assert_int_eq(trial_run_request(request).status.exit_code, 0);
    const char *text = rig_printf("%s", take_stdout(template, &out));
    buf_destroy(&out);
    return text;
}

static const struct {
    const char *command, *want;
} lines[] = {
    {"echo $FOO $NOTIFY_SOCKET $HOME", "demo | bar /daemon\n"},
    {"printf 'a\\n\\nb'; printf 'c\\r\\nd' >&2", "demo | a\ndemo | \ndemo | bc\ndemo | d\n"},
    {"printf '\\033[2J\\rx\\0\\377\\303\\251'", "demo | \\x1b[2J\\x0dx\\x00\\xff\xc3\xa9\n"},
    {"exit 0", ""},
};

START_TEST(output_is_copied_under_the_jobs_name)
{
    setenv("FOO", "bar", 1);
    setenv("HOME", "/daemon", 1);
    setenv("NOTIFY_SOCKET", "/gone", 1);
    ck_assert_str_eq(stdout_of((struct run_request){.def = DEF("command", lines[_i].command)}),
                     lines[_i].want);
}
END_TEST

START_TEST(only_jobs_are_copied)
{
    const char *def = DEF("command", "echo a", "require.command", "echo b");

    ck_assert_str_eq(stdout_of((struct run_request){.task = TASK_HELPER, .def = def}), "");
    ck_assert_str_eq(stdout_of((struct run_request){.task = TASK_PROBE, .def = def}), "");
}
END_TEST

START_TEST(long_line_is_split_between_characters)
{
    const char *def = DEF("command", "yes \xe2\x82\xac | head -n 6000 | tr -d '\\n'");
    size_t bytes = 0;

    for (const char *line = stdout_of((struct run_request){.def = def}); *line;) {
        size_t len = strcspn(line, "\n") + 1;
        ck_assert(text_starts_with(line, "demo | ") && text_is_utf8(line, len));
        ck_assert_uint_le(len, PIPE_BUF);
        bytes += len - strlen("demo | \n");
        line += len;
    }
    ck_assert_uint_eq(bytes, 18000);
}
END_TEST

START_TEST(every_line_is_copied_or_counted_as_dropped)
{
    const struct rig_template *template = rig_start((struct rig_template){.container = true});
    struct trial trial = trial_prepare(
        DEF("command", "seq 50000; until [ -e release ]; do sleep 0.01; done; echo end"));
    struct buf out = {0};
    long shown = 0, dropped = 0;

    trial_go(&trial);
    trial_await_output(&trial, "50000\n");
    take_stdout(template, &out);
    rig_write("release", "", 0644);
    WAIT_UNTIL(take_stdout(template, &out) && runfile_lock(trial.file));
    for (const char *line = take_stdout(template, &out); *line; line = strchr(line, '\n') + 1) {
        if (text_starts_with(line, "demo | ["))
            dropped += strtol(line + strlen("demo | ["), NULL, 10);
        else
            shown++;
    }
    ck_assert_int_gt(dropped, 0);
    ck_assert_int_eq(shown + dropped, 50001);
    buf_destroy(&out);
}
END_TEST

START_TEST(reader_that_never_returns_blocks_nothing)
{
    rig_start((struct rig_template){.container = true});
    struct trial trial = trial_run(DEF("command", "seq 100000"));

    ck_assert_int_eq(trial.status.exit_code, 0);
    ck_assert_int_eq(strlen(trial.output), 588895);
    ASSERT_HAS(trial.status.message, "lines were not copied to stdout");
}
END_TEST

void add_containers(TCase *tcase)
{
    suite_add_table(tcase, output_is_copied_under_the_jobs_name, lines);
    tcase_add_test(tcase, only_jobs_are_copied);
    tcase_add_test(tcase, long_line_is_split_between_characters);
    tcase_add_test(tcase, every_line_is_copied_or_counted_as_dropped);
    tcase_add_test(tcase, reader_that_never_returns_blocks_nothing);
}
