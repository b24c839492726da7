/* The delivery queue's policy. */
#include "engine/backoff.h"

#include <sysexits.h>

#include "unit/notifications/rig.h"

static const struct {
    int failures;
    int64_t delay_ms;
} delays[] = {
    {1, SECOND_MS},       {2, 2 * SECOND_MS},   {10, 512 * SECOND_MS},
    {11, 10 * MINUTE_MS}, {64, 10 * MINUTE_MS}, {1000000, 10 * MINUTE_MS},
};

START_TEST(delay_doubles_up_to_ten_minutes)
{
    ck_assert_int_eq(backoff_delay_ms(delays[_i].failures), delays[_i].delay_ms);
}
END_TEST

static const struct {
    int failures;
    int64_t age_ms;
    bool gives_up;
} ages[] = {
    {11, 3 * DAY_MS + 1, true},
    {11, 3 * DAY_MS, false},
    {10, 300 * DAY_MS, false},
    {5000, -DAY_MS, false}, /* the clock has been set back */
};

START_TEST(giving_up_takes_both_age_and_failures)
{
    struct failed_notification failed = {.failures = ages[_i].failures, .age_ms = ages[_i].age_ms};

    ck_assert_int_eq(backoff_judge(&(struct attempt_failure){0}, &failed),
                     ages[_i].gives_up ? BACKOFF_GIVE_UP : BACKOFF_RETRY);
}
END_TEST

static const struct {
    struct attempt_failure failure;
    bool is_default_mail;
    enum backoff_verdict want;
} verdicts[] = {
    {{.http_status = 400}, false, BACKOFF_REFUSED},
    {{.http_status = 404}, false, BACKOFF_REFUSED},
    {{.http_status = 408}, false, BACKOFF_RETRY},
    {{.http_status = 429}, false, BACKOFF_RETRY},
    {{.http_status = 302}, false, BACKOFF_RETRY},
    {{.http_status = 500}, false, BACKOFF_RETRY},
    {{.sendmail_exit = 1}, false, BACKOFF_REFUSED},
    {{.sendmail_exit = EX_NOUSER}, true, BACKOFF_REFUSED},
    {{.sendmail_exit = EX_TEMPFAIL}, false, BACKOFF_RETRY},
    {{.sendmail_exit = EX_OSERR}, false, BACKOFF_RETRY},
    {{.sendmail_exit = EX_IOERR}, false, BACKOFF_RETRY},
    {{.lacks_program = true}, false, BACKOFF_RETRY},
    {{.lacks_program = true}, true, BACKOFF_NO_MAILER},
};

START_TEST(only_a_temporary_failure_is_retried)
{
    struct failed_notification failed = {.failures = 1,
                                         .is_default_mail = verdicts[_i].is_default_mail};

    ck_assert_int_eq(backoff_judge(&verdicts[_i].failure, &failed), verdicts[_i].want);
}
END_TEST

START_TEST(a_server_gets_a_rest_of_at_most_a_day)
{
    ck_assert_int_eq(backoff_rest_ms(&(struct attempt_failure){.retry_after_ms = HOUR_MS}),
                     HOUR_MS);
    ck_assert_int_eq(backoff_rest_ms(&(struct attempt_failure){.retry_after_ms = 9 * DAY_MS}),
                     DAY_MS);
}
END_TEST

static const struct {
    uint32_t owner;
    bool is_retry;
    int64_t at_once;
} places[] = {
    {OWNER_ADMIN, false, 16}, {OWNER_ADMIN, true, 8}, {ALICE, false, 4}, {ALICE, true, 2}};

START_TEST(retries_get_half_of_an_owners_places)
{
    struct running_attempts running = {.all = places[_i].at_once - 1};

    ck_assert(backoff_may_start(places[_i].owner, &running, places[_i].is_retry));
    running.all++;
    ck_assert(!backoff_may_start(places[_i].owner, &running, places[_i].is_retry));
}
END_TEST

static const struct {
    const char *why;
    struct channel_load load;
    enum backoff_overflow want;
} loads[] = {
    {"at the limits", {ALICE, 1000, 8 * MIB, false}, OVERFLOW_NONE},
    {"too many", {ALICE, 1001, KIB, false}, OVERFLOW_DROP_SECOND},
    {"too large", {ALICE, 3, 8 * MIB + 1, true}, OVERFLOW_DROP_SECOND},
    {"the admin has more room", {OWNER_ADMIN, 3, 64 * MIB, false}, OVERFLOW_NONE},
    {"but not without end", {OWNER_ADMIN, 3, 64 * MIB + 1, false}, OVERFLOW_DROP_SECOND},
    {"the oldest and the newest stay", {ALICE, 2, 16 * MIB, false}, OVERFLOW_NONE},
    {"up to twice the share", {ALICE, 2, 16 * MIB + 1, false}, OVERFLOW_DROP_FIRST},
    {"even the only one goes", {ALICE, 1, 16 * MIB + 1, false}, OVERFLOW_DROP_FIRST},
    {"unless it is on its way", {ALICE, 2, 16 * MIB + 1, true}, OVERFLOW_NONE},
};

START_TEST(overflow_drops_from_the_middle_first)
{
    ck_assert_msg(backoff_overflow(&loads[_i].load) == loads[_i].want, "%s", loads[_i].why);
}
END_TEST

void add_backoff_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "backoff");

    suite_add_table(tcase, delay_doubles_up_to_ten_minutes, delays);
    suite_add_table(tcase, giving_up_takes_both_age_and_failures, ages);
    suite_add_table(tcase, only_a_temporary_failure_is_retried, verdicts);
    tcase_add_test(tcase, a_server_gets_a_rest_of_at_most_a_day);
    suite_add_table(tcase, retries_get_half_of_an_owners_places, places);
    suite_add_table(tcase, overflow_drops_from_the_middle_first, loads);
}
