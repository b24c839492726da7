/* slow_disk.c - commits that take time, and what goes on meanwhile. */
#include "ae/simulated.h"
#include "engine/runs.h"
#include "unit/engine/cases.h"
#include "unit/engine/script.h"
#include "unit/engine/world.h"

#define NOON ((struct wall){INT64_C(1780315200000)})

static const struct scenario scenarios[] = {
    {"a claim in flight at its slot starts as that commit ends",
     "job a every=1h| commits 3s| until 01:00:30| starts a 01:00:02.020|"},
    {"a slow commit brings forward the timers that are armed",
     "job a every=1h| job b schedule=30 * * * *| commits 3s| until 00:31| forget| until 01:01| "
     "starts a 01:00|"},
    {"a start that is not saved yet is adopted",
     "job a every=1h; command=1m| until 01:00:04| crash| start| until 01:30| starts a 01:00| "
     "rows a ok|"},
    {"a claim that a crash takes with it is made again",
     "job a every=1h| commits 3s| until 01:00:01| cut| commits 0| start| wait 1m| "
     "starts a 01:00:01| rows a ok|"},
    {"a claim that became durable in a power cut is lost",
     "job a every=1h| commits 3s| until 01:00:01| lands| cut| start| wait 1m| starts| rows a "
     "lost|"},
    {"a run starts when the commit stamp is durable",
     "job a every=1h| disk full| commits 300ms| until 01:01| starts a 01:00:00.300|"},
    {"a power cut loses a run that was claimed in a quick queue",
     "job a schedule=@manual; lock=x; command=40| job b schedule=@manual; lock=x; command=1h| job "
     "c schedule=@manual; lock=x; command=5| run a| run b| run c| wait 500ms| cut| start| wait 1m| "
     "rows c lost manual|"},
    {"the claim of a queued run lapses",
     "job a schedule=@manual; lock=x; command=40| job b schedule=@manual; lock=x; command=1h| job "
     "c schedule=@manual; lock=x; command=5| run a| run b| run c| wait 1100ms| cut| start| wait "
     "1m| rows c ok manual|"},
    {"a slow queue has no claims",
     "job a schedule=@manual; lock=x; command=1s| job b schedule=@manual; lock=x; command=1h| job "
     "c schedule=@manual; lock=x; command=5| run a| run b| run c| wait 1500ms| cut| start| wait "
     "1m| rows c ok manual|"},
    {"stopping takes back the claims in a queue",
     "job a schedule=@manual; lock=x; command=40| job b schedule=@manual; lock=x; command=1h| job "
     "c schedule=@manual; lock=x; command=5| run a| run b| run c| wait 500ms| stop| start| cut| "
     "start| wait 1m| rows c ok manual|"},
    {"a claimed run waits on after a crash",
     "job a schedule=@manual; lock=x; command=40| job b schedule=@manual; lock=x; command=2s| job "
     "c schedule=@manual; lock=x; command=5| run a| run b| run c| wait 500ms| crash| start| wait "
     "1m| rows c ok manual|"},
    {"a failed commit loses no row",
     "job a every=1m| commits 3s| until 00:00:50| failures 2| until 00:02:30| rows a ok, ok|"},
};

START_TEST(plays_as_written)
{
    script_play(&scenarios[_i]);
}
END_TEST

struct timed {
    struct world world;
    int64_t sync_ms;
    int64_t starts, most_late_ms, most_prepared;
};

/* Every 24th commit meets a checkpoint. */
static int64_t commit_duration_ms(struct world *world)
{
    return CONTAINER_OF(world, struct timed, world)->sync_ms *
           (world->commits.begun % 24 == 23 ? 4 : 1);
}

static void on_start(struct world *world, const struct run *run)
{
    struct timed *timed = CONTAINER_OF(world, struct timed, world);

    timed->starts++;
    timed->most_late_ms = MAX(timed->most_late_ms, aeWallNow(world->loop).ms - run->row.slot.ms);
    timed->most_prepared = MAX(timed->most_prepared, world->engine.prepared);
}

static struct world *begin(struct timed *timed, int64_t sync_ms)
{
    *timed = (struct timed){.sync_ms = sync_ms};
    world_init(&timed->world, zones_new(), NOON);
    timed->world.on_start = on_start;
    timed->world.commits.duration_ms = commit_duration_ms;
    world_start(&timed->world);
    aeSimulateRun(timed->world.loop, sync_ms);
    return &timed->world;
}

static void end(struct world *world)
{
    world_destroy(world);
    zones_free(world->zones);
}

static const struct {
    int64_t sync_ms;
    int jobs;
    const char *keys;
} loads[] = {
    {500, 10, "every=1s; command=5"},
    {500, 1, "every=100ms; command=5"},
    {100, 1, "every=100ms; command=5"},
    {3000, 10, "every=1s; command=5"},
};

START_TEST(ten_starts_a_second_are_on_time)
{
    struct timed timed;
    struct world *world = begin(&timed, loads[_i].sync_ms);

    ck_assert_int_eq(ledger_commit_ms(&world->engine), loads[_i].sync_ms);
    for (int i = 0; i < loads[_i].jobs; i++)
        world_put(world, OWNER_ADMIN, (char[]){(char)('a' + i), 0}, loads[_i].keys, 1);
    /* The slots of a new job that come before its first commits end cannot be on time. */
    aeSimulateRun(world->loop, 3 * loads[_i].sync_ms);
    timed.starts = timed.most_late_ms = 0;
    aeSimulateRun(world->loop, 5 * MINUTE_MS);
    ck_assert_int_eq(timed.starts, 3000);
    ck_assert_int_eq(timed.most_late_ms, 0);
    ck_assert_int_le(timed.most_prepared, 20);
    ck_assert_int_eq(ledger_commit_ms(&world->engine), loads[_i].sync_ms);
    end(world);
}
END_TEST

START_TEST(the_lead_is_bounded_and_falls_slowly)
{
    struct timed timed;
    struct world *world = begin(&timed, MINUTE_MS);
    struct entry *entry = world_put(world, OWNER_ADMIN, "a", "every=1s", 1);

    timed.sync_ms = 2;
    aeSimulateRun(world->loop, 100);
    ck_assert_int_ge(entry->activity->claims.count, 20);
    ck_assert_int_le(entry->activity->claims.count, 30);
    aeSimulateRun(world->loop, 5 * MINUTE_MS);
    ck_assert_int_eq(ledger_commit_ms(&world->engine), 2);
    ck_assert_int_eq(entry->activity->claims.count, 0);
    end(world);
}
END_TEST

START_TEST(a_short_run_costs_two_commits)
{
    struct timed timed;
    struct world *world = begin(&timed, 2);

    world_put(world, OWNER_ADMIN, "a", "every=1m; command=3s", 1);
    aeSimulateRun(world->loop, 30 * SECOND_MS);
    int64_t before = world->commits.begun;
    aeSimulateRun(world->loop, 10 * MINUTE_MS);
    ck_assert_int_eq(timed.starts, 10);
    ck_assert_int_eq(world->commits.begun - before, 20);
    end(world);
}
END_TEST

START_TEST(the_runs_of_a_quick_queue_share_their_commits)
{
    struct timed timed;
    struct world *world = begin(&timed, 20);
    struct entry *entry = world_put(world, OWNER_ADMIN, "a",
                                    "schedule=@manual; overlap=allow; lock=x; command=10", 1);
    int64_t before = world->commits.begun;

    for (int i = 0; i < 400; i++)
        world_trigger(&world->engine, entry, TRIGGER_MANUAL);
    /* With a commit ahead of each start, they would take 12 seconds. */
    aeSimulateRun(world->loop, 4500);
    ck_assert_int_eq(timed.starts, 400);
    ck_assert_int_lt(world->commits.begun - before, 200);
    end(world);
}
END_TEST

START_TEST(a_failed_commit_is_needed_again)
{
    struct timed timed;
    struct world *world = begin(&timed, 100);
    struct engine *engine = &world->engine;
    struct entry *entry = world_put(world, OWNER_ADMIN, "a", "schedule=@manual; overlap=allow", 1);
    int64_t first = world_trigger(engine, entry, TRIGGER_MANUAL);

    ledger_commit_begun(engine);
    ck_assert_int_eq(ledger_need(engine), LEDGER_NOTHING);
    runs_kill(engine, entry, world_trigger(engine, entry, TRIGGER_MANUAL), "a user killed it");
    ck_assert_int_eq(ledger_need(engine), LEDGER_SOON);
    ledger_commit_failed(engine);
    ck_assert_int_eq(ledger_need(engine), LEDGER_NOW);
    ck_assert(entry->unsaved_def && engine->unsaved_job_count == 1);
    ck_assert_int_eq(engine->unsaved_rows.count, 2);
    ck_assert_int_eq(LIST_FIRST_ITEM(&engine->unsaved_rows, struct change, link)->row.id, first);
    ck_assert_int_eq(timed.starts, 0);
    end(world);
}
END_TEST

START_TEST(a_gone_job_stays_while_a_change_refers_to_it)
{
    struct timed timed;
    struct world *world = begin(&timed, 100);
    struct engine *engine = &world->engine;
    struct entry *entry = world_put(world, OWNER_ADMIN, "a", "schedule=@manual; command=1s", 1);

    world_trigger(engine, entry, TRIGGER_MANUAL);
    ck_assert_int_eq(ledger_need(engine), LEDGER_NOW);
    aeSimulateRun(world->loop, 1050);
    jobs_remove(engine, entry);
    commits_begin(world);
    ck_assert_int_eq(ledger_need(engine), LEDGER_NOTHING);
    aeSimulateRun(world->loop, 110);
    ck_assert_int_eq(engine->unsaved_rows.count, 1);
    ck_assert_str_eq(entry_name(LIST_FIRST_ITEM(&engine->unsaved_rows, struct change, link)->entry),
                     "a");
    aeSimulateRun(world->loop, SECOND_MS);
    ck_assert_ptr_null(registry_find(&engine->jobs, OWNER_ADMIN, "a"));
    end(world);
}
END_TEST

void slow_disk_add(Suite *suite)
{
    TCase *tcase = suite_case(suite, "slow_disk");

    suite_add_table(tcase, plays_as_written, scenarios);
    suite_add_table(tcase, ten_starts_a_second_are_on_time, loads);
    tcase_add_test(tcase, the_lead_is_bounded_and_falls_slowly);
    tcase_add_test(tcase, a_short_run_costs_two_commits);
    tcase_add_test(tcase, the_runs_of_a_quick_queue_share_their_commits);
    tcase_add_test(tcase, a_failed_commit_is_needed_again);
    tcase_add_test(tcase, a_gone_job_stays_while_a_change_refers_to_it);
}
