/* Other programs' answers, from the directory that AECRON_CASES names. */
#include "unit/schedule/fixture.h"

#include "schedule/timespec.h"
#include "sys/file.h"

#define COLUMNS 5

/* Appends the answer for a row, in the form of the row's own. */
typedef void answerer(struct buf *out, char *const *row);

static void check_rows(const char *name, answerer *answer, int want_column)
{
    char *path = mem_printf("%s/%s", getenv("AECRON_CASES"), name);
    struct buf text = {0}, got = {0}, wrong = {0};
    struct error err;
    int rows = 0;

    ck_assert_msg(file_read(path, 64 * MIB, &text, &err), "%s", err.text);
    char *rest = text.data;
    strsep(&rest, "\n");
    for (char *line, *row[COLUMNS]; (line = strsep(&rest, "\n")) && *line; rows++) {
        for (int i = 0; i < COLUMNS; i++)
            row[i] = strsep(&line, "\t");
        ck_assert_ptr_nonnull(row[want_column]);
        buf_clear(&got);
        answer(&got, row);
        if (strcmp(buf_str(&got), row[want_column]) != 0)
            buf_printf(&wrong, "\n%s | %s | %s: got %s", row[0], row[1], row[2], buf_str(&got));
    }
    ck_assert_int_gt(rows, 0);
    ck_assert_msg(wrong.len == 0, "%.3000s", buf_str(&wrong));
    buf_destroy(&text);
    buf_destroy(&got);
    free(path);
}

static void answer_next_runs(struct buf *out, char *const *row)
{
    struct schedule schedule;
    struct wall slot = instant_of(row[3]);
    struct error err;

    schedule_init(&schedule, zone_of(row[2]));
    bool valid = schedule_add(&schedule, row[1], 0, &err);
    for (int i = 0; valid && i < 5 && schedule_next(&schedule, slot, &slot); i++)
        buf_printf(out, "%s%lld", i ? " " : "", (long long)(slot.ms / SECOND_MS));
    if (out->len == 0)
        buf_add_str(out, valid ? "never" : "invalid");
}

static void answer_at_time(struct buf *out, char *const *row)
{
    const struct zone *zone = zone_of(row[2]);
    struct wall now = instant_of(row[1]), instant;
    struct error err;

    if (strncmp(row[0], "-t ", 3) == 0 ? timespec_parse_touch(row[0] + 3, zone, now, &instant, &err)
                                       : timespec_parse_future(row[0], zone, now, &instant, &err))
        buf_add_int(out, instant.ms / SECOND_MS);
    else
        buf_add_str(out, strstr(err.text, "in the past") ? "past" : err.text);
}

START_TEST(next_runs_agree_with_cron)
{
    check_rows("next-runs.tsv", answer_next_runs, 4);
}
END_TEST

START_TEST(time_specs_agree_with_at)
{
    check_rows("at-times.tsv", answer_at_time, 3);
}
END_TEST

void add_conformance_tests(TCase *tcase)
{
    tcase_add_test(tcase, next_runs_agree_with_cron);
    tcase_add_test(tcase, time_specs_agree_with_at);
}
