#include "ctl/view/picture.h"

#include <string.h>

#include "base/mem.h"
#include "cases.h"
#include "ctl/view/times.h"
#include "support/random.h"

/* Saturday 2027-03-27 18:00 UTC; Berlin's clocks go forward that night. */
#define EVENING INT64_C(1806170400000)

static const struct style plain = {.width = 80};

START_TEST(durations_are_scaled_from_zero)
{
    static const int64_t ms[] = {0, 700, 100, 400, 200}, zeros[] = {0, 0};
    struct buf out = {0};

    picture_sparkline(&out, &plain, ms, ARRAY_SIZE(ms));
    picture_sparkline(&out, &(struct style){.utf8 = true}, zeros, ARRAY_SIZE(zeros));
    ck_assert_str_eq(buf_str(&out), "_#.=:▁▁");
    ck_assert_int_eq(picture_percentile(ms, ARRAY_SIZE(ms), 50), 200);
    ck_assert_int_eq(picture_percentile(ms, ARRAY_SIZE(ms), 95), 700);
    buf_destroy(&out);
}
END_TEST

START_TEST(a_timeline_reads_without_colour_or_utf8)
{
    struct picture_span span = {{EVENING}, {EVENING + 12 * HOUR_MS}, 48};
    struct wall now = {EVENING + 9 * HOUR_MS};
    struct zones *zones = zones_new();
    struct buf out = {0};
    struct error err;

    picture_axis(&out, &plain, &span, zones_get(zones, "UTC", &err), now, 0);
    picture_cells(&out, &plain, &span, "O==.F.M.S.R.............................N.......", now);
    buf_add_char(&out, '\n');
    picture_legend(&out, &plain);
    ck_assert_str_eq(buf_str(&out),
                     "18:00   20:00   22:00   Sun     02:00   04:00\n"
                     "'-------'-------'-------'-------'---|---'-------\n"
                     "o==.X.!.s.>.........................|...+.......\n"
                     "o ok  X failed  ! missed  s skipped  > running  = went on  + due  | now\n"
                     "b blocked\n");
    buf_destroy(&out);
    zones_free(zones);
}
END_TEST

START_TEST(any_span_has_labels_that_fit)
{
    struct random random = {1};
    struct zones *zones = zones_new();
    struct buf out = {0};
    struct error err;
    const struct zone *zone = zones_get(zones, "Europe/Berlin", &err);

    for (int i = 0; i < 300; i++) {
        struct picture_span span = {.since = {EVENING - random_between(&random, 0, DAY_MS)},
                                    .cells = 60};
        span.until = wall_add(span.since, random_between(&random, 2000, INT64_C(4000) << i % 28));
        buf_clear(&out);
        picture_axis(&out, &plain, &span, zone, span.since, 20);
        size_t labels = strcspn(out.data, "\n");
        ck_assert_msg(labels > 20 && labels <= 80 && out.len - labels == 82, "%s", out.data);
    }
    buf_destroy(&out);
    zones_free(zones);
}
END_TEST

static const struct {
    int64_t ms;
    const char *text;
} distances[] = {
    {400, "now"},
    {-400, "just now"},
    {2 * HOUR_MS - 3, "in 2h"},
    {-90 * SECOND_MS, "90s ago"},
    {5 * MINUTE_MS - 3, "in 5m"},
    {47 * HOUR_MS, "in 47h"},
    {-3 * DAY_MS, "3d ago"},
    {1500 * DAY_MS, "in 4y"},
    {-EVENING, "-"},
};

START_TEST(relative_times_have_one_unit)
{
    struct phrase got =
        times_relative((struct wall){EVENING + distances[_i].ms}, (struct wall){EVENING});

    ck_assert_str_eq(got.text, distances[_i].text);
}
END_TEST

void picture_tests(TCase *tcase)
{
    tcase_add_test(tcase, durations_are_scaled_from_zero);
    tcase_add_test(tcase, a_timeline_reads_without_colour_or_utf8);
    tcase_add_test(tcase, any_span_has_labels_that_fit);
    suite_add_table(tcase, relative_times_have_one_unit, distances);
}
