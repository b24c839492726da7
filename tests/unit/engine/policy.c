/* policy.c - the engine's suite, and the cases that take more than a script. */
#include <stdio.h>

#include "ae/simulated.h"
#include "engine/forecast/forecast.h"
#include "engine/quota.h"
#include "engine/runs.h"
#include "unit/engine/cases.h"
#include "unit/engine/world.h"

#define NOON ((struct wall){INT64_C(1780315200000)})

struct watched {
    struct world world;
    int64_t starts[2]; /* of the admin, and of users */
    int64_t least_delay_ms, most_delay_ms;
};

static void on_start(struct world *world, const struct run *run)
{
    struct watched *watched = CONTAINER_OF(world, struct watched, world);
    int64_t delay_ms = aeWallNow(world->loop).ms - run->row.slot.ms;

    watched->starts[run->entry->owner != OWNER_ADMIN]++;
    if (run->entry->owner == OWNER_ADMIN) {
        watched->least_delay_ms = MIN(watched->least_delay_ms, delay_ms);
        watched->most_delay_ms = MAX(watched->most_delay_ms, delay_ms);
    }
}

static struct world *begin(struct watched *watched)
{
    *watched = (struct watched){.least_delay_ms = INT64_MAX};
    world_init(&watched->world, zones_new(), NOON);
    watched->world.on_start = on_start;
    world_start(&watched->world);
    return &watched->world;
}

static void end(struct world *world)
{
    world_destroy(world);
    zones_free(world->zones);
}

START_TEST(jitter_stays_put_across_restarts)
{
    struct watched watched;
    struct world *world = begin(&watched);

    world_put(world, OWNER_ADMIN, "a", "every=1d; jitter=22h", 1);
    for (int hour = 0; hour < 7 * 24; hour++) {
        aeSimulateRun(world->loop, HOUR_MS);
        world_stop(world, GAP_STOPPED);
        world_start(world);
    }
    ck_assert_int_eq(watched.starts[0], 7);
    ck_assert_int_eq(watched.least_delay_ms, watched.most_delay_ms);
    ck_assert(watched.most_delay_ms > 0 && watched.most_delay_ms < 22 * HOUR_MS);
    end(world);
}
END_TEST

START_TEST(a_greedy_user_gets_a_bounded_share)
{
    struct watched watched;
    struct world *world = begin(&watched);
    char name[16];

    for (int i = 0; i < 10000; i++) {
        snprintf(name, sizeof(name), "j%d", i);
        world_put(world, 1000, name, "every=10ms; command=1h", 1);
    }
    world_put(world, OWNER_ADMIN, "a", "every=1s", 1);
    aeSimulateRun(world->loop, MINUTE_MS);
    ck_assert_int_eq(watched.starts[0], 60);
    ck_assert_int_eq(watched.most_delay_ms, 0);
    ck_assert_int_eq(watched.starts[1], world->limits.max_user_runs);
    /* Of 60 million slots; each of its 200 turns a second makes at most two rows. */
    ck_assert_int_lt(world->engine.marks.next_row_id, 26000);
    end(world);
}
END_TEST

static const struct {
    int jobs;
    const char *keys;
} other_sources_of_slots[] = {
    {1000, "after=p; overlap=allow"},
    {100, "after=p; command=0:1; retry.attempts=1000000; retry.delay=0"},
    {100, "repeat_after=10ms; command=0"},
    {100, "on_calendar=*:*:0/0.1; command=0"},
};

START_TEST(slots_from_other_triggers_count_against_the_share)
{
    const struct share_rule *slots = &share_rules[SHARE_SLOTS];
    struct watched watched;
    struct world *world = begin(&watched);
    char name[16];

    world_put(world, 1000, "p", "every=1s", 1);
    for (int i = 0; i < other_sources_of_slots[_i].jobs; i++) {
        snprintf(name, sizeof(name), "j%d", i);
        world_put(world, 1000, name, other_sources_of_slots[_i].keys, 1);
    }
    aeSimulateRun(world->loop, 20 * SECOND_MS);
    ck_assert_int_gt(watched.starts[1], 5 * slots->per_second);
    /* The span includes both of its ends. */
    ck_assert_int_le(watched.starts[1], slots->most + 20 * slots->per_second + 1);
    end(world);
}
END_TEST

START_TEST(rows_held_for_a_full_disk_are_bounded)
{
    struct watched watched;
    struct world *world = begin(&watched);

    world_put(world, OWNER_ADMIN, "a", "every=1s", 1);
    commits_flush(world);
    world->commits.unwritable = true;
    aeSimulateRun(world->loop, (LEDGER_MAX_ROWS + 500) * SECOND_MS);
    ck_assert_int_eq(watched.starts[0], LEDGER_MAX_ROWS + 500);
    ck_assert_int_eq(world->engine.unsaved_rows.count, LEDGER_MAX_ROWS);
    ck_assert_int_ge(world->engine.dropped_rows, 500);
    end(world);
}
END_TEST

START_TEST(a_one_shot_that_is_put_back_stays_done)
{
    struct watched watched;
    struct world *world = begin(&watched);
    struct entry *entry = world_put(world, OWNER_ADMIN, "a", "at=2026-06-01T13:00:00Z", 0);
    char *named = named_def_new("a", entry_def(entry));

    jobs_remove(&world->engine, entry);
    jobs_put_back(&world->engine, OWNER_ADMIN, named, (struct origin){.inherits = true}, true,
                  world->engine.marks.next_row_id);
    aeSimulateRun(world->loop, DAY_MS);
    ck_assert_int_eq(watched.starts[0], 0);
    end(world);
}
END_TEST

static int64_t take_a_second(struct world *world)
{
    (void)world;
    return SECOND_MS;
}

START_TEST(a_slot_that_only_a_refused_change_gave_does_not_run)
{
    struct watched watched;
    struct world *world = begin(&watched);
    struct entry *entry = world_put(world, OWNER_ADMIN, "a", "every=1w", 0);
    char *named = named_def_new("a", entry_def(entry));
    int64_t first_id = world->engine.marks.next_row_id;

    commits_flush(world);
    world->commits.duration_ms = take_a_second;
    world->commits.failures = 1;
    world_put(world, OWNER_ADMIN, "a", "every=100ms", 0);
    aeSimulateRun(world->loop, SECOND_MS / 2);
    ck_assert_int_gt(entry->activity->runs.count, 0);
    jobs_put_back(&world->engine, OWNER_ADMIN, named, (struct origin){.inherits = true}, false,
                  first_id);
    aeSimulateRun(world->loop, MINUTE_MS);
    ck_assert_int_eq(watched.starts[0], 0);
    end(world);
}
END_TEST

START_TEST(a_record_keeps_the_latest_results)
{
    struct record record = {0};

    for (int i = 0; i < 3 * RECENT_MAX; i++)
        record_add_result(&record, i % 2 ? RESULT_LOST : RESULT_OK);
    for (int age = 0; age < RECENT_MAX; age++)
        ck_assert_int_eq(record_result(&record, age), age % 2 ? RESULT_OK : RESULT_LOST);
    ck_assert_int_eq(record_result(&record, RECENT_MAX), RESULT_NONE);
}
END_TEST

static const struct {
    const char *a, *b, *want;
} forecasts[] = {
    {"every=1h", "after=a", "a 0 running, b 40 running, a 60 running, b 100 running, "},
    {"every=1h; lock=x", "every=1h; lock=x; require.ac_power=true",
     "a 0 running, b 40 running, b 60 skipped, a 80 running, "},
    {"every=2h; not_before=2026-06-01T11:00:00Z; timeout=1m", "after=a",
     "a 60 running, a 60 timeout, b 60 blocked, "},
    {"every=30m; overlap=replace", "schedule=@reboot",
     "a 0 running, a 0 killed, a 30 running, a 30 killed, "},
};

static bool on_forecast(void *context, const char *name, const struct zone *zone,
                        const struct row *row)
{
    struct buf *got = context;
    struct wall instant = row->started.ms ? row->started : row->slot;

    (void)zone;
    buf_printf(got, "%s %d %s, ", name, (int)((instant.ms - NOON.ms) / MINUTE_MS),
               result_name(row->result));
    return got->len < 50;
}

START_TEST(a_forecast_follows_policy_until_told_to_stop)
{
    struct draft a = {0}, b = {0};
    struct buf got = {0};

    world_parse(&a, forecasts[_i].a);
    world_parse(&b, forecasts[_i].b);
    char *named[] = {named_def_new("a", draft_def(&a)), named_def_new("b", draft_def(&b))};
    struct forecast_options options = {
        .jobs = (struct forecast_job[]){{named[0], true}, {named[1], true}},
        .job_count = 2,
        .defaults = "",
        .max_runs = 9,
        .zones = zones_new(),
        .from = NOON,
        .until = wall_add(NOON, 2 * HOUR_MS),
        .duration_ms = 40 * MINUTE_MS,
        .context = &got,
    };
    forecast_run(&options, on_forecast);
    ck_assert_str_eq(buf_str(&got), forecasts[_i].want);
    zones_free(options.zones);
    free(named[0]);
    free(named[1]);
    draft_destroy(&a);
    draft_destroy(&b);
    buf_destroy(&got);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "policy");

    tcase_add_test(tcase, jitter_stays_put_across_restarts);
    tcase_add_test(tcase, a_greedy_user_gets_a_bounded_share);
    suite_add_table(tcase, slots_from_other_triggers_count_against_the_share,
                    other_sources_of_slots);
    tcase_add_test(tcase, rows_held_for_a_full_disk_are_bounded);
    tcase_add_test(tcase, a_one_shot_that_is_put_back_stays_done);
    tcase_add_test(tcase, a_slot_that_only_a_refused_change_gave_does_not_run);
    tcase_add_test(tcase, a_record_keeps_the_latest_results);
    suite_add_table(tcase, a_forecast_follows_policy_until_told_to_stop, forecasts);
    clocks_add(suite);
    faults_add(suite);
    lives_add(suite);
    pauses_add(suite);
    pipelines_add(suite);
    reruns_add(suite);
    runs_add(suite);
    slow_disk_add(suite);
    triggers_add(suite);
}
