#include "unit/schedule/fixture.h"

#include <time.h>

#include "schedule/lint.h"
#include "schedule/zonefile.h"
#include "support/random.h"

#define HALF_WINDOW_S (5 * HOUR_S)

/* Each step is 1 for a star; else the field is 0-59/step or 0-23/step. */
struct pattern {
    int minute_step, hour_step;
};

static int64_t libc_local(int64_t second)
{
    time_t time = (time_t)second;
    struct tm local;

    return second + localtime_r(&time, &local)->tm_gmtoff;
}

static bool shows(struct pattern pattern, int64_t local)
{
    return local / 60 % 60 % pattern.minute_step == 0 &&
           local / HOUR_S % 24 % pattern.hour_step == 0;
}

/* Cron's own way: remember the latest time seen, and see how far the clock is from it. */
static bool fires(struct pattern pattern, int64_t local, int64_t *seen)
{
    int64_t skipped = local - *seen - 60;
    bool fixed = pattern.minute_step > 1 && pattern.hour_step > 1, found = false;

    if (!fixed || skipped >= 3 * HOUR_S || skipped < -3 * HOUR_S)
        *seen = local - 60;
    while (*seen < local)
        found |= shows(pattern, *seen += 60);
    return found;
}

static struct pattern add_pattern(struct schedule *schedule, struct random *random)
{
    struct pattern pattern = {(int)random_between(random, 1, 9), (int)random_between(random, 1, 3)};
    char *text =
        mem_printf("%s/%d %s/%d * * *", pattern.minute_step > 1 ? "0-59" : "*", pattern.minute_step,
                   pattern.hour_step > 1 ? "0-23" : "*", pattern.hour_step);
    struct error err;

    ck_assert(schedule_add(schedule, text, 0, &err));
    free(text);
    return pattern;
}

static void check_window(const struct zone *zone, int64_t middle, struct random *random)
{
    int64_t start = middle / 60 * 60 - HALF_WINDOW_S, end = start + 2 * HALF_WINDOW_S, count = 0;
    int64_t seen[] = {libc_local(start), libc_local(start)};
    struct wall after = {start * SECOND_MS}, slot = after, last = after;
    struct schedule schedule;

    schedule_init(&schedule, zone);
    struct pattern first = add_pattern(&schedule, random), second = add_pattern(&schedule, random);
    for (int64_t time = start + 60; time <= end; time += 60) {
        bool due = fires(first, libc_local(time), &seen[0]);
        if (!fires(second, libc_local(time), &seen[1]) && !due)
            continue;
        count++;
        if (!schedule_next(&schedule, slot, &slot) || slot.ms != time * SECOND_MS ||
            schedule_count(&schedule, after, slot) != count)
            ck_abort_msg("%s: wrong at %lld", zone_name(zone), (long long)time);
    }
    struct wall until = {end * SECOND_MS};
    ck_assert_int_eq(schedule_count(&schedule, after, until), count);
    ck_assert_int_eq(schedule_last(&schedule, after, until, &last), count > 0);
    ck_assert_int_eq(last.ms, slot.ms);
}

START_TEST(slots_agree_with_a_search_by_minutes_in_every_zone)
{
    static const char *const starts[] = {"1980-01-01", "1994-06-01", "2011-10-01", "2087-01-01"};
    struct zone_guesses all = {0};
    struct random random = {1};

    zone_guess(&all, zones_directory(), "");
    ck_assert_uint_gt(all.name_count, 300);
    for (size_t i = 0; i < all.name_count; i++) {
        const struct zone *zone = zone_of(all.names[i]);
        struct zone_span span = {.end = instant_of(starts[_i]).ms / SECOND_MS};
        /* Without the colon, musl takes a name such as CST6CDT for a rule. */
        char *file = mem_printf(":%s", all.names[i]);
        setenv("TZ", file, 1);
        free(file);
        tzset();
        for (int change = 0; change < 3; change++) {
            span = zone_span(zone, span.end);
            if (span.shift || change == 0)
                check_window(zone, span.start, &random);
        }
    }
    zone_guesses_destroy(&all);
}
END_TEST

static void add_random_field(struct buf *out, enum cron_field field, struct random *random)
{
    const struct cron_field_info *info = &cron_fields[field];

    for (int64_t items = random_between(random, 1, 3); items > 0; items--) {
        int low = (int)random_between(random, info->low, info->high);
        if (random_one_in(random, 3))
            buf_printf(out, "*/%d", low + 1);
        else
            buf_printf(out, "%d-%d", low, (int)random_between(random, info->low, info->high));
        buf_add_char(out, items > 1 ? ',' : ' ');
    }
}

static void refuse_reversed(void *context, enum lint_kind kind, const char *message)
{
    ck_assert_msg(kind != LINT_REVERSED, "%s: %s", (char *)context, message);
}

START_TEST(dropping_reversed_ranges_keeps_the_slots)
{
    struct random random = {2};

    for (int round = 0; round < 500; round++) {
        struct buf text = {0}, kept = {0};
        for (enum cron_field field = round % 2; field < CRON_YEAR; field++)
            add_random_field(&text, field, &random);
        lint_drop_reversed(&kept, buf_str(&text));
        lint_expression(buf_str(&kept), refuse_reversed, kept.data);
        struct schedule before = schedule_of(buf_str(&text), "Europe/Berlin");
        struct schedule after = schedule_of(buf_str(&kept), "Europe/Berlin");
        struct wall start = instant_of("2026-01-01"), end = instant_of("2031-01-01");
        struct wall a = start, b = start;
        int64_t count = 0;
        for (; count < 50 && schedule_next(&before, a, &a); count++)
            ck_assert(schedule_next(&after, b, &b) && a.ms == b.ms);
        ck_assert_int_eq(schedule_count(&before, start, a), count);
        ck_assert_int_eq(schedule_count(&before, start, end), schedule_count(&after, start, end));
        buf_destroy(&text);
        buf_destroy(&kept);
    }
}
END_TEST

void add_property_tests(TCase *tcase)
{
    tcase_add_loop_test(tcase, slots_agree_with_a_search_by_minutes_in_every_zone, 0, 4);
    tcase_add_test(tcase, dropping_reversed_ranges_keeps_the_slots);
}
