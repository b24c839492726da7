#include "unit/schedule/fixture.h"

#include "schedule/lint.h"
#include "schedule/words.h"

/* In Berlin; NULL for no slot. */
static const struct {
    const char *expression, *after, *want;
} slots[] = {
    {"30 2 * * *", "2026-03-29T00:00Z", "2026-03-29 03:00"},
    {"30 2 * * *", "2026-10-25T00:30Z", "2026-10-26 02:30"},
    {"*/30 * * * *", "2026-10-25T00:30Z", "2026-10-25 02:00"},
    {"* 2 25-31 3 */7", "2026-01-01", NULL},
    {"0 0 */2 * mon", "2026-01-06", "2026-01-19 00:00"},
    {"0 0 1W * *", "2026-07-15", "2026-08-03 00:00"},
    {"0 0 LW * *", "2026-05-01", "2026-05-29 00:00"},
    {"0 0 * * friL", "2026-05-01", "2026-05-29 00:00"},
    {"0 0 * 2 1#5", "2072-03-01", "2112-02-29 00:00"},
    {"0 0 0 1 jan ? 2199", "2026-01-01", "2199-01-01 00:00"},
    {"0 0 30 2 *", "2026-01-01", NULL},
    {"@every 6h", "2026-01-01T01:00Z", "2026-01-01 07:00"},
};

START_TEST(finds_the_next_slot)
{
    struct schedule schedule = schedule_of(slots[_i].expression, "Europe/Berlin");
    struct wall next = {0};
    bool found = schedule_next(&schedule, instant_of(slots[_i].after), &next);
    struct phrase got = zone_plain(schedule.zone, next);

    ck_assert_pstr_eq(found ? got.text : NULL, slots[_i].want);
}
END_TEST

START_TEST(counts_within_bounds_and_without_overflow)
{
    struct schedule schedule = schedule_of(_i ? "@every 1s" : "* * * * * *", "Europe/Berlin");
    struct wall first = {INT64_MIN}, end = {INT64_MAX}, slot;

    ck_assert(!schedule_next(&schedule, end, &slot));
    schedule.not_before = instant_of("2000-01-01");
    schedule.not_after = instant_of("2100-01-01");
    ck_assert_int_eq(schedule_count(&schedule, first, end), 36525 * DAY_S + 1);
    ck_assert(schedule_last(&schedule, first, end, &slot));
    ck_assert_int_eq(slot.ms, schedule.not_after.ms);
}
END_TEST

START_TEST(hashed_values_spread_over_their_range)
{
    uint64_t seen = 0;
    struct error err;

    for (uint64_t seed = 0; seed < 100; seed++) {
        struct schedule schedule;
        schedule_init(&schedule, zone_of("UTC"));
        ck_assert(schedule_add(&schedule, _i ? "4~7 H * * *" : "H(4-7) H * * *", seed, &err));
        ck_assert_int_eq(schedule_count(&schedule, (struct wall){0}, (struct wall){DAY_MS}), 1);
        seen |= schedule.crons[0].minutes;
    }
    ck_assert_uint_eq(seen, 0xf0);
}
END_TEST

struct example {
    const char *expression, *want;
};

static const struct example errors[] = {
    {"1,60 * * * *", "minute \"60\" is out of range; use 0 to 59"},
    {"0-99999999999999999999 * * * *", "out of range"},
    {"* */0 * * *", "hour \"*/0\" has a step of 0"},
    {"* * 1, * *", "empty item"},
    {"* * * janu *", "month \"janu\" is not valid"},
    {"* * * * 5#6", "#1 to #5"},
    {"H(9-1) * * * *", "no value to pick"},
    {"* * * *", "has 4 fields"},
    {"0 0\xc2\xa0* * *", "no-break space"},
    {"@wekly", "did you mean \"@weekly\""},
    {"@reboot", "cannot be in a list"},
};

START_TEST(refuses_with_the_fix)
{
    struct schedule schedule = schedule_of("@daily", "UTC");
    struct error err;

    ck_assert(!schedule_add(&schedule, errors[_i].expression, 0, &err));
    assert_contains(err.text, errors[_i].want);
}
END_TEST

static const struct example warnings[] = {
    {"*/59 * * * *", "every: 59m"},
    {"*/90 * * * *", "every: 90m"},
    {"* */15 * * *", "60 times in a row"},
    {"* */15 * * * *", "60 times in a row"},
    {"0 22-2 * * *", "\"22-23,0-2\""},
    {"0 0 30 2 *", "never fires"},
    {"0 0 1-7 * mon", "and also"},
    {"0 0 */2 * mon", "must match both"},
    {"*/5 * * * *", NULL},
    {"* 9-17 * * *", NULL},
    {"5-55/10 * * * *", NULL},
    {"0 0 */2 * sun-sat", NULL},
    {"0 0 */2 * *", NULL},
    {"*/60 */24 * * sat-sun", NULL},
};

static void collect(void *context, enum lint_kind kind, const char *message)
{
    buf_printf(context, "%d: %s\n", (int)kind, message);
}

START_TEST(warns_only_of_likely_mistakes)
{
    struct buf out = {0};

    lint_expression(warnings[_i].expression, collect, &out);
    if (warnings[_i].want)
        assert_contains(buf_str(&out), warnings[_i].want);
    else
        ck_assert_str_eq(buf_str(&out), "");
    buf_destroy(&out);
}
END_TEST

static const struct example descriptions[] = {
    {"30 2 * * *", "at 02:30 every day, UTC"},
    {"*/5 * * * *", "every 5 minutes"},
    {"*/15 * * * * *", "every 15 seconds"},
    {"@hourly", "every hour"},
    {"17 * * * *", "at minute 17 of every hour"},
    {"0 9 * * 1-5", "at 09:00 on Monday to Friday, UTC"},
    {"*/10 9-17 * * 6,0", "every 10 minutes from 09:00 to 17:50 on Saturday and Sunday, UTC"},
    {"0 0 1,L * *", "at 00:00 on the 1st and the last day of the month, UTC"},
    {"0 0 0 1 1 * 2031", "at 00:00 on the 1st of January in 2031, UTC"},
    {"0 0 * * 5#2", "at 00:00 on the 2nd Friday of the month, UTC"},
    {"0 0 30 2 *", "never"},
    {"@reboot", "at each boot"},
};

START_TEST(describes_in_words)
{
    struct schedule schedule = schedule_of(descriptions[_i].expression, "UTC");
    struct buf words = {0};

    words_describe(&words, &schedule);
    ck_assert_str_eq(buf_str(&words), descriptions[_i].want);
    buf_destroy(&words);
}
END_TEST

void add_expression_tests(TCase *tcase)
{
    suite_add_table(tcase, finds_the_next_slot, slots);
    tcase_add_loop_test(tcase, counts_within_bounds_and_without_overflow, 0, 2);
    tcase_add_loop_test(tcase, hashed_values_spread_over_their_range, 0, 2);
    suite_add_table(tcase, refuses_with_the_fix, errors);
    suite_add_table(tcase, warns_only_of_likely_mistakes, warnings);
    suite_add_table(tcase, describes_in_words, descriptions);
}
