
#include "cluster/mark.h"
#include "base/mem.h"
#include "support/random.h"
#include "support/suite.h"

#define NOW (20000 * DAY_MS)

static struct wall at(int64_t ms)
{
    return (struct wall){NOW + ms};
}

static const struct {
    int64_t claimed, slot;
    enum mark_verdict want;
} verdicts[] = {
    {-HOUR_MS, 0, MARK_FREE},
    {0, 0, MARK_TAKEN},
    {0, -HOUR_MS, MARK_PASSED},
    {0, MARK_TOLERANCE_MS, MARK_FREE},
    {0, MARK_TOLERANCE_MS + 1, MARK_EARLY},
    {-NOW, -DAY_MS, MARK_FREE},
    {-NOW, -MARK_KEPT_MS, MARK_TOO_OLD},
};

START_TEST(a_slot_is_judged_by_the_mark_and_the_clock)
{
    struct claim_mark mark = {.slot = at(verdicts[_i].claimed)};

    ck_assert_int_eq(mark_judge(&mark, at(verdicts[_i].slot), at(0)), verdicts[_i].want);
}
END_TEST

START_TEST(slots_that_a_fast_clock_ran_stay_spent_until_a_reset)
{
    struct claim_mark mark = {.slot = at(-SECOND_MS)};

    mark_claim(&mark, at(2 * HOUR_MS));
    mark_claim(&mark, at(2 * HOUR_MS + SECOND_MS));
    ck_assert(mark_needs_witness(&mark, at(0), at(0)));
    ck_assert(mark_recover(&mark, at(0)));
    ck_assert(!mark_recover(&mark, at(0)));
    ck_assert_int_eq(mark_judge(&mark, at(-SECOND_MS), at(0)), MARK_TAKEN);
    ck_assert_int_eq(mark_judge(&mark, at(0), at(0)), MARK_FREE);
    ck_assert_int_eq(mark_judge(&mark, at(2 * HOUR_MS), at(2 * HOUR_MS)), MARK_SPENT);
    mark_reset(&mark, at(0));
    ck_assert_int_eq(mark_judge(&mark, at(2 * HOUR_MS), at(2 * HOUR_MS)), MARK_FREE);
}
END_TEST

/* Hosts whose clocks are a little off, or hours behind, and now and then a century ahead. */
START_TEST(no_slot_is_granted_twice_and_no_clock_silences_the_job)
{
    enum {
        SLOTS = 2000,
        PERIOD_MS = 10000
    };
    struct random random = {(uint64_t)_i};
    struct claim_mark mark = {.slot = at(-1)};
    bool granted[SLOTS + 3] = {false};
    int count = 0;

    for (int tick = 0; tick < SLOTS; tick++) {
        struct wall now = at((int64_t)tick * PERIOD_MS);
        if (random_one_in(&random, 100))
            mark_claim(&mark, wall_add(now, 36500 * DAY_MS));
        const int64_t tries[] = {tick - random_between(&random, 0, tick), tick,
                                 tick + random_between(&random, 0, 1)};
        for (size_t i = 0; i < ARRAY_SIZE(tries); i++) {
            mark_recover(&mark, now);
            if (mark_judge(&mark, at(tries[i] * PERIOD_MS), now) != MARK_FREE)
                continue;
            ck_assert(!granted[tries[i]]);
            granted[tries[i]] = true;
            mark_claim(&mark, at(tries[i] * PERIOD_MS));
            count++;
        }
    }
    ck_assert_int_ge(count, SLOTS);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "cluster");

    suite_add_table(tcase, a_slot_is_judged_by_the_mark_and_the_clock, verdicts);
    tcase_add_test(tcase, slots_that_a_fast_clock_ran_stay_spent_until_a_reset);
    tcase_add_loop_test(tcase, no_slot_is_granted_twice_and_no_clock_silences_the_job, 0, 10);
}
