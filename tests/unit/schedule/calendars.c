/* calendars.c - calendar events, excepted dates and every_nth. */
#include "schedule/words.h"
#include "support/random.h"
#include "unit/schedule/fixture.h"

#define MODEL_DAYS 400
#define MODEL_MARGIN_DAYS 70
#define MODEL_SEEDS 60

/* Events are separated by ";". */
static void add_events(struct schedule *schedule, const char *events)
{
    char *copy = mem_strdup(events), *rest = copy;
    struct error err;

    schedule_init(schedule, zone_of("Europe/Berlin"));
    for (const char *event; (event = strsep(&rest, ";"));)
        ck_assert_msg(schedule_add_event(schedule, event, fixture_zones, &err), "%s", err.text);
    free(copy);
}

static const struct {
    const char *events, *after, *want;
} examples[] = {
    {"Mon *-05~07/1", "2031-01-01", "2031-05-26 00:00, 2032-05-31 00:00"},
    {"*-02~03", "2031-01-01", "2031-02-26 00:00, 2032-02-27 00:00"},
    {"*-*~1..4/2", "2031-01-01", "2031-01-29 00:00, 2031-01-31 00:00"},
    {"  wed,\t17:48 ", "2031-01-01", "2031-01-01 17:48, 2031-01-08 17:48"},
    {"QUARTERLY utc", "2031-01-01", "2031-04-01 02:00, 2031-07-01 02:00"},
    {"@1924992001", "2030-01-01", "2031-01-01 01:00:01"},
    {"*-02-30", "2031-01-01", ""},
    {"5:40:23.4200004/30.1700005", "2031-01-01",
     "2031-01-01 05:40:23.420, 2031-01-01 05:40:53.591"},
    {"9:00 UTC;9:00 Asia/Tokyo", "2031-01-01", "2031-01-01 10:00, 2031-01-02 01:00"},
    {"02:30", "2031-03-29 12:00", "2031-03-30 03:00, 2031-03-31 02:30"},
    {"02:30", "2031-10-25 12:00", "2031-10-26 02:30, 2031-10-27 02:30"},
    {"*:30", "2031-10-26 00:00", "2031-10-26 02:30, 2031-10-26 02:30"},
    {"0/5:00", "2031-01-31 18:00", "2031-01-31 20:00, 2031-02-01 00:00"},
};

static void assert_next_two(const struct schedule *schedule, const char *after, const char *want)
{
    struct wall slot = instant_of(after);
    struct buf got = {0};

    for (int i = 0; i < 2 && schedule_next(schedule, slot, &slot); i++)
        buf_printf(&got, "%s%s", i ? ", " : "", zone_plain(schedule->zone, slot).text);
    ck_assert_str_eq(buf_str(&got), want);
    buf_destroy(&got);
}

START_TEST(events_have_their_slots)
{
    struct schedule schedule;

    add_events(&schedule, examples[_i].events);
    assert_next_two(&schedule, examples[_i].after, examples[_i].want);
}
END_TEST

/* The clocks skip 02:00 to 03:00 on Sunday 2031-03-30. */
static const struct {
    const char *events;
    int move;
    const char *after, *want;
} moves_from_gap[] = {
    {"02:30", 1, "2031-03-29 12:00", "2031-03-31 02:30, 2031-04-01 02:30"},
    {"02:30", -1, "2031-03-27 12:00", "2031-03-28 02:30, 2031-03-29 02:30"},
    {"Sun 02:15,45", 1, "2031-03-29 12:00", "2031-03-31 02:15, 2031-03-31 02:45"},
    {"Sun 02,03:00", 1, "2031-03-29 12:00", "2031-03-31 02:00, 2031-03-31 03:00"},
    {"Sun 02:30;Sun 03:00", 1, "2031-03-29 12:00", "2031-03-31 02:30, 2031-03-31 03:00"},
    {"Sun 03:00", 1, "2031-03-29 12:00", "2031-03-31 03:00, 2031-04-06 03:00"},
};

START_TEST(a_slot_that_moves_from_a_gap_keeps_its_time_of_day)
{
    struct schedule schedule;
    struct error err;

    add_events(&schedule, moves_from_gap[_i].events);
    schedule.move = moves_from_gap[_i].move;
    ck_assert(dayset_add(&schedule.excepted, "2031-03-30", &err));
    assert_next_two(&schedule, moves_from_gap[_i].after, moves_from_gap[_i].want);
}
END_TEST

static const struct {
    const char *event, *message;
} mistakes[] = {
    {"", "not a calendar event"},
    {"0 9 * * *", "belongs in the key schedule"},
    {"dayly", "not a weekday"},
    {"daily 09:00", "only a zone"},
    {"Fri..Mon", "past Sun"},
    {"24:00", "from 0 to 23"},
    {"*:*/5", "as in 0/5"},
    {"*:0/60", "too long"},
    {"*:0/0", "cannot be 0"},
    {"9..5:00", "reversed"},
    {"*-*~29", "from 1 to 28"},
    {"9", "not a date"},
    {"9:00:00:00", "not a time"},
    {"9:00 *-*-1", "out of place"},
    {"9:00 Mars/Olympus", "Mars/Olympus"},
    {"*:*:0/0.001", "minimum of 0.01"},
    {"*:*:1.5,2,3,4,5", "at most 4"},
    {"99999999999:00", "needs a number"},
};

START_TEST(a_mistake_in_an_event_is_named)
{
    struct schedule schedule;
    struct error err;

    schedule_init(&schedule, zone_of("UTC"));
    ck_assert(!schedule_add_event(&schedule, mistakes[_i].event, fixture_zones, &err));
    assert_contains(err.text, mistakes[_i].message);
}
END_TEST

static const struct {
    const char *events, *words;
} descriptions[] = {
    {"*-*~1,3 18:00", "at 18:00 on the 3rd last day and the last day of the month, Europe/Berlin"},
    {"daily Asia/Tokyo", "at 00:00 every day (Asia/Tokyo)"},
    {"*:*:0.5", "every minute, at second 0.5"},
};

START_TEST(events_are_put_in_words)
{
    struct schedule schedule;
    struct buf words = {0};

    add_events(&schedule, descriptions[_i].events);
    words_describe(&words, &schedule);
    ck_assert_str_eq(words.data, descriptions[_i].words);
    buf_destroy(&words);
}
END_TEST

static const char *const dense_events[] = {
    "*:*:0.25/7.5",
    "*:0/2:10..20/0.75,15",
    "*:0/7 Asia/Kolkata;*:*:30",
};

START_TEST(counting_agrees_with_walking)
{
    struct wall from = instant_of("2031-03-30 00:10:12.300"), slot = from;
    struct schedule schedule;

    add_events(&schedule, dense_events[_i]);
    for (int64_t count = 1; count < 700; count++) {
        ck_assert(schedule_next(&schedule, slot, &slot));
        if (count % 23 == 0)
            ck_assert_int_eq(schedule_count(&schedule, from, slot), count);
    }
}
END_TEST

/* The slots that a schedule should have, worked out one by one. All are on the hour. */
struct model {
    int64_t first_day;
    bool excepted[MODEL_DAYS + 2 * MODEL_MARGIN_DAYS];
    uint32_t hours[MODEL_DAYS + 2 * MODEL_MARGIN_DAYS];
};

static void except_some(struct schedule *schedule, struct model *model, struct random *random)
{
    struct error err;

    for (int64_t spans = random_between(random, 0, 25); spans > 0; spans--) {
        int64_t length = random_between(random, 0, random_one_in(random, 20) ? 90 : 3);
        int64_t first = MODEL_MARGIN_DAYS + random_between(random, 0, MODEL_DAYS - length - 1);
        struct date from = calendar_date(model->first_day + first);
        struct date to = calendar_date(model->first_day + first + length);
        char *text = mem_printf("%d-%d-%d..%d-%d-%d", from.year, from.month, from.day, to.year,
                                to.month, to.day);
        ck_assert(dayset_add(&schedule->excepted, text, &err));
        memset(model->excepted + first, true, (size_t)length + 1);
        free(text);
    }
}

static void model_add(struct model *model, const struct zone *zone, struct wall slot, int move)
{
    int64_t hour = (slot.ms / SECOND_MS + zone_offset(zone, slot)) / HOUR_S;
    int64_t day = hour / 24 - model->first_day, target = day;

    for (bool barred = model->excepted[day]; barred;) {
        target += move;
        if (!move || llabs(target - day) > SCHEDULE_MAX_MOVE_DAYS)
            return;
        int weekday = calendar_weekday(model->first_day + target);
        barred = model->excepted[target] || weekday == 0 || weekday == 6;
    }
    model->hours[target] |= 1U << hour % 24;
}

static void compare(const struct schedule *schedule, const struct model *model, bool counts_exactly)
{
    struct wall slot = {1}, got;
    int64_t count = 0;

    for (int64_t hour = 0; hour < (int64_t)ARRAY_SIZE(model->hours) * 24; hour++) {
        if (!(model->hours[hour / 24] >> hour % 24 & 1))
            continue;
        struct wall want = zone_instant(schedule->zone, model->first_day * DAY_MS + hour * HOUR_MS);
        ck_assert(schedule_next(schedule, slot, &got) && got.ms == want.ms);
        slot = want;
        if (++count % 97 != 1)
            continue;
        ck_assert(schedule_last(schedule, (struct wall){1}, wall_add(slot, 5), &got) &&
                  got.ms == slot.ms);
        if (counts_exactly || count <= 100)
            ck_assert_int_eq(schedule_count(schedule, (struct wall){1}, slot), count);
    }
    ck_assert(!schedule_next(schedule, slot, &got));
}

START_TEST(thinning_agrees_with_a_model)
{
    static const char *const events[] = {"6:00", "Tue,Sat 0,23:00", "*-*~1 18:00", "Sun 5/6:00",
                                         "Mon 9:00;Fri,Sat 17:00"};
    struct random random = {(uint64_t)_i};
    struct model model = {.first_day = calendar_days((struct date){2031, 1, 1})};
    struct schedule plain, thinned;
    struct error err;
    int nth = _i % 4 ? 1 : (int)random_between(&random, 2, 5);

    add_events(&plain, events[_i % 5]);
    plain.not_before.ms = (model.first_day + 1) * DAY_MS;
    plain.not_after.ms = (model.first_day + (int64_t)ARRAY_SIZE(model.hours) - 2) * DAY_MS;
    thinned = plain;
    thinned.move = _i % 3 - 1;
    except_some(&thinned, &model, &random);
    ck_assert(schedule_keep_nth(&thinned, nth, &err));
    struct wall slot = {1};
    for (int count = 0; schedule_next(&plain, slot, &slot); count++) {
        if (count % nth == 0)
            model_add(&model, plain.zone, slot, thinned.move);
    }
    compare(&thinned, &model, !thinned.move || (nth == 1 && plain.cron_count == 1));
}
END_TEST

/* Visiting each slot would take far longer than the test's time limit. */
START_TEST(long_spans_of_dense_slots_are_leapt_over)
{
    struct schedule schedule;
    struct error err;
    struct wall slot;

    add_events(&schedule, "*:*:* UTC");
    schedule_adopt_zone(&schedule);
    schedule.not_before = instant_of("2001-01-01");
    ck_assert(dayset_add(&schedule.excepted, "2001-01-02..2030-12-31", &err));
    ck_assert(schedule_keep_nth(&schedule, 100, &err));
    ck_assert(schedule_next(&schedule, instant_of("2001-01-02"), &slot));
    ck_assert_int_eq(slot.ms, instant_of("2031-01-01").ms);
    ck_assert_int_eq(schedule_count(&schedule, (struct wall){1}, slot), 864 + 1);
}
END_TEST

void add_calendar_tests(TCase *tcase)
{
    suite_add_table(tcase, events_have_their_slots, examples);
    suite_add_table(tcase, a_slot_that_moves_from_a_gap_keeps_its_time_of_day, moves_from_gap);
    suite_add_table(tcase, a_mistake_in_an_event_is_named, mistakes);
    suite_add_table(tcase, events_are_put_in_words, descriptions);
    suite_add_table(tcase, counting_agrees_with_walking, dense_events);
    tcase_add_loop_test(tcase, thinning_agrees_with_a_model, 0, MODEL_SEEDS);
    tcase_add_test(tcase, long_spans_of_dense_slots_are_leapt_over);
}
