#include "config/yaml/stream.h"
#include "config/yaml/text.h"
#include "helpers.h"

#define JOB "jobs: {a: {every: 1m, command: "

/* `most` repeats of `open` and of `close` are within the limit, and one more is past it. */
static const struct {
    enum file_format format;
    const char *before, *open, *close, *after;
    size_t most;
    const char *message;
} edges[] = {
    {FORMAT_YAML, "x-a: ", "[", "]", "", STREAM_MAX_DEPTH - 1, "maximum of 32"},
    {FORMAT_YAML, "x-a: &a ", "[", "]", "\nx-b: [*a]", STREAM_MAX_DEPTH - 2, "maximum of 32"},
    {FORMAT_YAML, JOB, "x", "", "}}", FIELD_COMMAND_MAX, " of 65536"},
    {FORMAT_YAML, JOB "[a, ", "x", "", "]}}", FIELD_COMMAND_MAX - 2, " of 65536"},
    {FORMAT_YAML, "jobs: {", "a", "", ": {every: 1m, command: x}}", JOB_NAME_MAX, " of 128"},
    {FORMAT_CRONTAB, "@daily ", "x", "", "\n", FIELD_COMMAND_MAX, " of 65536"},
    {FORMAT_CRONTAB, "@daily cat%", "x", "", "\n", 256 * KIB - 1, " of 262144"},
    {FORMAT_CRONTAB, "@daily x", " ", "", "\n", DEF_MAX_SIZE - 8, "maximum of 512K"},
    {FORMAT_CRONTAB, "A=", "x", "", "\n", 128 * KIB - 3, " of 131071"},
};

static void assert_refused(enum file_format format, struct buf *text, const char *message)
{
    struct run_result got;

    parsed_read(&got, format, text->data);
    assert_holds(buf_str(&got.problems), message);
    ck_assert(got.file.unusable);
    parsed_destroy(&got);
    buf_destroy(text);
}

START_TEST(limits_hold_at_and_one_past)
{
    for (size_t past = 0; past <= 1; past++) {
        struct buf text = {0};
        struct run_result got;
        buf_add_str(&text, edges[_i].before);
        add_repeated(&text, edges[_i].open, edges[_i].most + past);
        add_repeated(&text, edges[_i].close, edges[_i].most + past);
        buf_add_str(&text, edges[_i].after);
        parsed_read(&got, edges[_i].format, text.data);
        ck_assert_uint_eq(got.file.problems.errors, past);
        assert_holds(buf_str(&got.problems), past ? edges[_i].message : "");
        parsed_destroy(&got);
        buf_destroy(&text);
    }
}
END_TEST

START_TEST(jobs_and_their_bytes_are_limited)
{
    const char *text = _i ? "@daily x\n@daily y\n" : JOB "x}, b: {every: 1m, command: y}}";
    struct run_result got;

    parsed_read(&got, _i, text);
    size_t bytes = 2 * def_size(named_def(got.file.jobs[0].named));
    parsed_destroy(&got);
    for (size_t i = 0; i < 4; i++) {
        struct jobfile_options options = sample_options(_i);
        options.max_jobs = 2 - (i == 1);
        options.max_bytes = bytes - (i == 3);
        parsed_read_with(&got, &options, text, strlen(text));
        ck_assert(got.file.unusable == i % 2);
        parsed_destroy(&got);
    }
}
END_TEST

START_TEST(the_size_of_a_file_is_limited)
{
    struct jobfile_options options = sample_options(FORMAT_CRONTAB);
    char *text = mem_zalloc(JOBFILE_MAX_BYTES + 1);
    struct jobfile file;

    text[0] = '#';
    jobfile_read(&options, text, JOBFILE_MAX_BYTES + _i, &file);
    ck_assert(file.unusable == _i);
    jobfile_destroy(&file);
    free(text);
}
END_TEST

START_TEST(bombs_are_refused)
{
    struct buf text = {0};

    add_repeated(&text, "[", 1000000);
    assert_refused(FORMAT_YAML, &text, "maximum of 32");

    for (int i = 0; i <= YAMLTEXT_MAX_DIRECTIVES; i++)
        buf_printf(&text, "%%TAG !t%d! tag:x\n", i);
    assert_refused(FORMAT_YAML, &text, "t:101:1: error: more than 100 %TAG");

    buf_add_str(&text, "x-0: &0 {a: b}\n");
    for (int i = 0; i < 30; i++)
        buf_printf(&text, "x-%d: &%d {<<: [*%d, *%d, *%d, *%d, *%d]}\n", i + 1, i + 1, i, i, i, i,
                   i);
    assert_refused(FORMAT_YAML, &text, "maximum of 16M");

    buf_add_str(&text, "x-a: &a {lock: ");
    add_repeated(&text, "x", 1000000);
    buf_add_str(&text, "}\njobs:\n");
    for (int i = 0; i < 1100; i++)
        buf_printf(&text, "  j%d: {<<: *a, lock: l}\n", i);
    assert_refused(FORMAT_YAML, &text, "maximum of 1G");
}
END_TEST

START_TEST(a_crontabs_variables_are_limited)
{
    struct buf text = {0};
    struct run_result got;

    add_repeated(&text, "SAME=a value that replaces the last\n", 20000);
    for (int i = 0; i < 3; i++) {
        buf_printf(&text, "A%d=", i);
        add_repeated(&text, "x", 100000);
        buf_add_char(&text, '\n');
    }
    parsed_read(&got, FORMAT_CRONTAB, text.data);
    ck_assert_uint_eq(got.file.problems.errors, 1);
    assert_holds(buf_str(&got.problems), "t:20003:1: error: the variables exceed");
    parsed_destroy(&got);
    buf_destroy(&text);
}
END_TEST

START_TEST(reading_stops_when_no_more_errors_are_kept)
{
    struct buf text = {0};
    struct run_result got;

    buf_add_str(&text, (const char *[]){"{", "jobs: {", "jobs: {a: {"}[_i]);
    for (int i = 0; i < 3 * PROBLEMS_MAX; i++)
        buf_printf(&text, "k%d: x,\n", i);
    add_repeated(&text, "}", _i ? _i : 1);
    parsed_read(&got, FORMAT_YAML, text.data);
    ck_assert_uint_eq(got.file.problems.errors, PROBLEMS_MAX);
    ck_assert(got.file.unusable);
    parsed_destroy(&got);
    buf_destroy(&text);
}
END_TEST

START_TEST(warnings_do_not_crowd_errors_out)
{
    struct problems problems = {0};

    for (uint32_t line = 1; line <= PROBLEMS_MAX + 5; line++)
        problems_add(&problems, false, "t", line, 0, "minor");
    problems_add(&problems, true, "t", 5000, 0, "major");
    ck_assert_uint_eq(problems.count, PROBLEMS_MAX);
    ck_assert_uint_eq(problems.warnings, PROBLEMS_MAX + 5);
    ck_assert_str_eq(problems.items[PROBLEMS_MAX - 1].message, "major");
    problems_destroy(&problems);
}
END_TEST

static void add_long_file(struct buf *text, enum file_format format, int jobs)
{
    buf_add_str(text, format ? "A=b\n" : "jobs:\n");
    for (int i = 0; i < jobs; i++) {
        if (format)
            buf_printf(text, "%d * * * * run %d\n", i % 60, i % 2500);
        else
            buf_printf(text, "  j%d: {after: j%d, command: x}\n", i, i + 1);
    }
    buf_add_str(text, format ? "" : "defaults: {lock: l}\n");
}

START_TEST(steps_are_small_and_give_what_one_reading_does)
{
    struct jobfile_options options = sample_options(_i);
    struct jobfile file, abandoned;
    struct buf text = {0};
    struct run_result whole;

    add_long_file(&text, _i, 10000);
    parsed_read(&whole, _i, text.data);
    struct jobfile_reader *reader = jobfile_reader_new(&options, text.data, text.len, &file);
    struct jobfile_reader *other = jobfile_reader_new(&options, text.data, text.len, &abandoned);
    for (size_t before = 0; jobfile_reader_step(reader); before = file.count) {
        ck_assert_uint_le(file.count - before, 200);
        if (before < 5000)
            jobfile_reader_step(other);
    }
    jobfile_reader_free(reader);
    jobfile_reader_free(other);
    ck_assert_uint_eq(file.count, 10000);
    ck_assert_uint_eq(file.problems.count, 0);
    for (size_t i = 0; i < file.count; i++) {
        const char *a = file.jobs[i].named, *b = whole.file.jobs[i].named;
        ck_assert(strcmp(a, b) == 0 && def_equal(named_def(a), named_def(b)));
    }
    jobfile_destroy(&file);
    jobfile_destroy(&abandoned);
    parsed_destroy(&whole);
    buf_destroy(&text);
}
END_TEST

void add_limit_tests(Suite *suite)
{
    TCase *tcase = suite_case(suite, "limits");

    suite_add_table(tcase, limits_hold_at_and_one_past, edges);
    tcase_add_loop_test(tcase, jobs_and_their_bytes_are_limited, FORMAT_YAML, FORMAT_CRONTAB + 1);
    tcase_add_loop_test(tcase, the_size_of_a_file_is_limited, 0, 2);
    tcase_add_test(tcase, bombs_are_refused);
    tcase_add_test(tcase, a_crontabs_variables_are_limited);
    tcase_add_loop_test(tcase, reading_stops_when_no_more_errors_are_kept, 0, 3);
    tcase_add_test(tcase, warnings_do_not_crowd_errors_out);
    tcase_add_loop_test(tcase, steps_are_small_and_give_what_one_reading_does, FORMAT_YAML,
                        FORMAT_CRONTAB + 1);
}
