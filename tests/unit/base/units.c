/* units.c - durations and sizes as people write them. */
#include "base/units.h"
#include "base/instant.h"
#include "support/random.h"
#include "support/suite.h"

#define REFUSED (-1)

static const struct {
    bool (*parse)(const char *text, int64_t *value, struct error *err);
    const char *text;
    int64_t want;
} amounts[] = {
    {duration_parse, "0", 0},
    {duration_parse, "1h30m", 90 * MINUTE_MS},
    {duration_parse, "1.5H", 90 * MINUTE_MS},
    {duration_parse, " 2 days ", 2 * DAY_MS},
    {duration_parse, "90", REFUSED},
    {duration_parse, "", REFUSED},
    {duration_parse, "-1s", REFUSED},
    {duration_parse, "999999999999999w", REFUSED},
    {size_parse, "4096", 4096},
    {size_parse, "1.5MiB", 1536 * KIB},
    {size_parse, "1X", REFUSED},
    {size_parse, "999999999T", REFUSED},
    {decimal_parse, "1.5", 1500},
    {decimal_parse, ".", REFUSED},
};

START_TEST(amounts_are_read_or_refused)
{
    struct error err;
    int64_t got;
    bool ok = amounts[_i].parse(amounts[_i].text, &got, &err);

    ck_assert_int_eq(ok, amounts[_i].want != REFUSED);
    if (ok)
        ck_assert_int_eq(got, amounts[_i].want);
}
END_TEST

START_TEST(durations_are_read_back_exactly)
{
    struct random random = {1};
    struct error err;

    for (int i = 0; i < 1000; i++) {
        int64_t ms = random_between(&random, 0, INT64_C(1) << i % 41), got;
        ck_assert(duration_parse(duration_text(ms).text, &got, &err));
        ck_assert_int_eq(got, ms);
    }
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "units");

    suite_add_table(tcase, amounts_are_read_or_refused, amounts);
    tcase_add_test(tcase, durations_are_read_back_exactly);
}
