/* scale.c - work with many jobs is linear, and is done in slices. The engine that is linked here
 * counts the basic blocks that it executes, so no test depends on the speed of the machine. */
#include <malloc.h>
#include <stdio.h>

#include "ae/simulated.h"
#include "engine/pipeline/backfill.h"
#include "engine/quota.h"
#include "engine/runs.h"
#include "support/suite.h"
#include "unit/engine/world.h"

#define NOON ((struct wall){INT64_C(1780315200000)})
#define FEW 500
#define MANY 20000
#define STEPS 10000

static int64_t blocks;
static int starts[MANY + 1]; /* by job id */
static struct wall latest_slot;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler names it. */
void __sanitizer_cov_trace_pc(void);

void __sanitizer_cov_trace_pc(void)
{
    blocks++;
}

static int64_t heap_bytes(void)
{
#ifdef __SANITIZE_ADDRESS__
    extern size_t __sanitizer_get_current_allocated_bytes(void);
    return (int64_t)__sanitizer_get_current_allocated_bytes();
#elif defined(__GLIBC__)
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
#else
    return 0; /* musl does not tell, so memory goes unchecked there */
#endif
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void on_start(struct world *world, const struct run *run)
{
    (void)world;
    starts[run->entry->id]++;
    latest_slot = wall_latest(latest_slot, run->row.slot);
}

static void begin(struct world *world)
{
    setenv("TZ", "UTC", 1);
    memset(starts, 0, sizeof(starts));
    latest_slot.ms = 0;
    world_init(world, zones_new(), NOON);
    world->on_start = on_start;
    world_start(world);
}

static void end(struct world *world)
{
    world_destroy(world);
    zones_free(world->zones);
}

/* Unlike world_put(), this does not search the disk. */
static void put_owned_job(struct world *world, uint32_t owner, const char *name, const char *keys)
{
    struct draft draft = {0};

    world_parse(&draft, keys);
    jobs_put(&world->engine, owner, named_def_new(name, draft_def(&draft)),
             (struct origin){.source = 1, .inherits = true});
    draft_destroy(&draft);
}

static void put_job(struct world *world, const char *name, const char *keys)
{
    put_owned_job(world, OWNER_ADMIN, name, keys);
}

/* Names are `prefix` and a number. */
static void put_jobs(struct world *world, char prefix, int count, const char *keys)
{
    char name[16];

    for (int i = 0; i < count; i++) {
        snprintf(name, sizeof(name), "%c%d", prefix, i);
        put_job(world, name, keys);
    }
}

static void run_jobs(struct world *world, int count)
{
    for (int i = 0; i < count; i++) {
        world_trigger(&world->engine, registry_at(&world->engine.jobs, (uint32_t)i),
                      TRIGGER_MANUAL);
        aeSimulateRun(world->loop, SECOND_MS);
    }
}

static void remove_jobs(struct world *world)
{
    struct entry *entry;

    for (uint32_t position = 0; (entry = registry_next(&world->engine.jobs, &position));)
        jobs_remove(&world->engine, entry);
}

static void many_wait_for_one(struct world *world, int count)
{
    put_jobs(world, 'p', 1, "schedule=@manual");
    put_jobs(world, 'c', count, "after=p0");
    run_jobs(world, 1);
}

static void one_waits_for_many(struct world *world, int count)
{
    struct buf keys = {0};

    for (int i = 0; i < count; i++)
        buf_printf(&keys, "after=p%d;", i);
    put_jobs(world, 'p', count, "schedule=@manual");
    put_jobs(world, 'c', 1, keys.data);
    buf_destroy(&keys);
    run_jobs(world, count);
}

/* The pipelines below have `count` + 1 jobs, and one slot. */
static void put_chain(struct world *world, int count)
{
    char name[16], keys[32];

    put_jobs(world, 'p', 1, "schedule=0 13 * * *");
    for (int i = 1; i <= count; i++) {
        snprintf(name, sizeof(name), "p%d", i);
        snprintf(keys, sizeof(keys), "after=p%d", i - 1);
        put_job(world, name, keys);
    }
}

static void put_fan_out(struct world *world, int count)
{
    put_jobs(world, 'p', 1, "schedule=0 13 * * *");
    put_jobs(world, 'c', count, "after=p0");
}

/* The join comes first, and its parents end one by one in the order of its list. */
static void put_join(struct world *world, int count, const char *own_keys)
{
    struct buf keys = {0};
    char name[16], parent_keys[64];

    for (int i = 0; i < count; i++)
        buf_printf(&keys, "after=p%d;", i);
    buf_add_str(&keys, own_keys);
    put_job(world, "join", keys.data);
    buf_destroy(&keys);
    for (int i = 0; i < count; i++) {
        snprintf(name, sizeof(name), "p%d", i);
        snprintf(parent_keys, sizeof(parent_keys), "schedule=0 13 * * *; command=%d", i + 1);
        put_job(world, name, parent_keys);
    }
}

static void put_fan_in(struct world *world, int count)
{
    put_join(world, count, "");
}

static void put_scheduled_fan_in(struct world *world, int count)
{
    put_join(world, count, "schedule=0 13 * * *");
}

static void (*const pipelines[])(struct world *, int) = {put_chain, put_fan_out, put_fan_in,
                                                         put_scheduled_fan_in};
static aeTimeProc *flow;
static int64_t flow_blocks, longest_flow_blocks, weighed_at_blocks, peak_bytes;

static int64_t count_flow(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    int64_t before = blocks, again = flow(loop, id, data);

    flow_blocks += blocks - before;
    longest_flow_blocks = MAX(longest_flow_blocks, blocks - before);
    if (blocks - weighed_at_blocks > blocks / 50) {
        peak_bytes = MAX(peak_bytes, heap_bytes());
        weighed_at_blocks = blocks;
    }
    return again;
}

static int64_t work_for_a_slot(void (*put)(struct world *, int), int count)
{
    struct world world;

    begin(&world);
    flow = world.engine.pipelines.work;
    world.engine.pipelines.work = count_flow;
    blocks = flow_blocks = longest_flow_blocks = weighed_at_blocks = peak_bytes = 0;
    int64_t empty_bytes = heap_bytes();
    put(&world, count);
    aeSimulateRun(world.loop, 2 * HOUR_MS);
    int64_t work = blocks;
    peak_bytes -= empty_bytes;
    for (int id = 1; id <= count + 1; id++) {
        if (starts[id] != 1)
            ck_abort_msg("job %d started %d times", id, starts[id]);
    }
    end(&world);
    return work;
}

START_TEST(a_slot_goes_through_many_steps_in_slices_with_linear_time_and_memory)
{
    int64_t few = work_for_a_slot(pipelines[_i], STEPS / 8), few_bytes = peak_bytes;

    ck_assert_int_lt(work_for_a_slot(pipelines[_i], STEPS), 10 * few);
    ck_assert_int_le(peak_bytes, 12 * few_bytes);
    ck_assert_int_lt(longest_flow_blocks, flow_blocks / 5);
}
END_TEST

/* Each slot is looked for among the rows that are not saved yet. */
static void slots_come_again(struct world *world, int count)
{
    put_jobs(world, 'a', count + 1, "every=1d");
    world->engine.marks.high_water = wall_add(NOON, 2 * DAY_MS);
    aeSimulateRun(world->loop, DAY_MS);
}

#define ITEM "at=2026-06-01 12:01; queue=a; command=50; "

static void drain_a_queue(struct world *world, int count)
{
    put_jobs(world, 'a', count / 2, ITEM "lock=q");
    put_jobs(world, 'b', count / 2 + 1, ITEM "lock=q; priority=1");
    aeSimulateRun(world->loop, DAY_MS);
}

static void drain_a_paused_queue(struct world *world, int count)
{
    engine_add_window(&world->engine,
                      &(struct window){{.owner = WINDOW_ANY_OWNER, .glob = "*"},
                                       .pause = {.from = NOON, .until = wall_add(NOON, HOUR_MS)}});
    drain_a_queue(world, count);
}

static void drain_a_chain_of_items(struct world *world, int count)
{
    char name[16], keys[96];

    put_job(world, "a0", ITEM "lock=q");
    for (int i = 1; i <= count; i++) {
        snprintf(name, sizeof(name), "a%d", i);
        snprintf(keys, sizeof(keys), ITEM "after=a%d", i - 1);
        put_job(world, name, keys);
    }
    aeSimulateRun(world->loop, DAY_MS);
}

static void one_item_follows_a_queue(struct world *world, int count)
{
    struct buf keys = {0};

    buf_add_str(&keys, ITEM);
    for (int i = 0; i < count; i++)
        buf_printf(&keys, "after=a%d;", i);
    put_jobs(world, 'a', count, ITEM "lock=q");
    put_job(world, "last", keys.data);
    buf_destroy(&keys);
    aeSimulateRun(world->loop, DAY_MS);
}

/* Each of the user's turns comes while all of root's runs wait. */
static void pass_roots_backlog(struct world *world, int count)
{
    world->limits.max_runs = 4;
    world_configure(world);
    put_jobs(world, 'a', count / 2, "at=2026-06-01 12:01; command=1m; priority=-1");
    for (int i = 0; i <= count / 2; i++) {
        char name[16];
        snprintf(name, sizeof(name), "b%d", i);
        put_owned_job(world, 8, name, "at=2026-06-01 12:02; command=1s; priority=1");
    }
    aeSimulateRun(world->loop, 7 * DAY_MS);
}

static void (*const shapes[])(struct world *, int) = {
    many_wait_for_one,    one_waits_for_many, slots_come_again,       drain_a_queue,
    drain_a_paused_queue, pass_roots_backlog, drain_a_chain_of_items, one_item_follows_a_queue};

static int64_t work_for(void (*shape)(struct world *, int), int count)
{
    struct world world;

    begin(&world);
    blocks = 0;
    shape(&world, count);
    remove_jobs(&world);
    int64_t work = blocks;
    ck_assert_int_eq(starts[1], 1);
    ck_assert_int_eq(starts[count + 1], 1);
    end(&world);
    return work;
}

START_TEST(eight_times_the_jobs_are_eight_times_the_work)
{
    ck_assert_int_lt(work_for(shapes[_i], 8 * FEW), 10 * work_for(shapes[_i], FEW));
}
END_TEST

/* The simulated disk would search all of a job's entries, so the engine remembers results itself.
 */
static int64_t work_of_backfill(int64_t slots)
{
    struct saved_replay wanted = {
        .from = wall_add(NOON, -slots * HOUR_MS), .until = wall_add(NOON, -1), .parallel = 1};
    struct world world;
    struct error err;

    begin(&world);
    struct engine_host host = *world.engine.host;
    host.find_result = NULL;
    world.engine.host = &host;
    struct entry *entry = world_put(&world, OWNER_ADMIN, "a", "every=1h", 1);
    int64_t heap = heap_bytes();
    blocks = 0;
    ck_assert(backfill_measure(&world.engine, entry, "job", &wanted, &err));
    const struct replay *replay = backfill_begin(&world.engine, entry, &wanted);
    ck_assert_int_lt(heap_bytes() - heap, 8 * KIB);
    while (backfill_is_busy(replay))
        aeSimulateRun(world.loop, SECOND_MS);
    ck_assert_int_eq(replay->saved.succeeded, slots);
    /* The simulated disk has each entry. */
    ck_assert_int_lt(heap_bytes() - heap, 256 * KIB + slots * (int64_t)(sizeof(struct row) + 32));
    int64_t work = blocks;
    end(&world);
    return work;
}

START_TEST(a_backfill_is_linear_in_its_slots)
{
    ck_assert_int_lt(work_of_backfill(100000), 110 * work_of_backfill(1000));
}
END_TEST

static const struct {
    const char *other;
    int64_t least_ms, most_ms;
} crowds[] = {
    {"every=1h", 0, 2},
    {"at=2026-06-01T12:00:01Z", 5, 10},
    {"every=10ms", 100, 300}, /* there is never a gap */
};

START_TEST(a_large_plan_waits_a_while_for_a_gap_between_slots)
{
    struct saved_replay wanted = {.from = wall_add(NOON, -DAY_MS), .until = NOON, .parallel = 1};
    struct world world;
    struct error err;
    int64_t waited_ms = 0;

    begin(&world);
    struct entry *entry = world_put(&world, OWNER_ADMIN, "a", "every=1d", 1);
    put_jobs(&world, 'c', 6000, "after=a");
    put_job(&world, "other", crowds[_i].other);
    aeSimulateRun(world.loop, 995);
    ck_assert(backfill_measure(&world.engine, entry, "job", &wanted, &err));
    const struct replay *replay = backfill_begin(&world.engine, entry, &wanted);
    for (; replay->saved.reached.ms < wanted.from.ms && waited_ms <= crowds[_i].most_ms;
         waited_ms++)
        aeSimulateRun(world.loop, 1);
    ck_assert_int_ge(waited_ms, crowds[_i].least_ms);
    ck_assert_int_le(waited_ms, crowds[_i].most_ms);
    end(&world);
}
END_TEST

START_TEST(a_users_backfills_keep_to_their_shares)
{
    const struct share_rule *rate = &share_rules[SHARE_SLOTS];
    struct saved_replay wanted = {.from = {1}, .until = NOON, .parallel = BACKFILL_MAX_PARALLEL};
    int64_t begun = 0, started = 0;
    struct world world;
    struct error err;

    begin(&world);
    for (char name[] = "a"; name[0] <= 'z'; name[0]++) {
        struct entry *entry = world_put(&world, 1000, name, "every=1d", 1);
        ck_assert(backfill_measure(&world.engine, entry, "job", &wanted, &err));
        begun += backfill_begin(&world.engine, entry, &wanted) != NULL;
    }
    ck_assert_int_eq(begun, share_rules[SHARE_BACKFILLS].most);
    aeSimulateRun(world.loop, 10 * SECOND_MS);
    for (int id = 1; id <= begun; id++) {
        ck_assert_int_gt(starts[id], 0);
        started += starts[id];
    }
    ck_assert_int_le(started, rate->most + 10 * rate->per_second);
    ck_assert_int_eq(quota_wait_ms(&world.engine, 1000, SHARE_SLOTS), 0);
    end(&world);
}
END_TEST

static void take_turn(struct world *world)
{
    aeProcessEvents(world->loop, AE_TIME_EVENTS | AE_DONT_WAIT);
}

static void move_to_paris(struct world *world)
{
    world_parse(&world->defaults, "timezone=Europe/Paris");
    world_configure(world);
}

static void change_zones(struct world *world)
{
    engine_zones_changed(&world->engine);
}

static void set_clock_back(struct world *world)
{
    aeSimulateStep(world->loop, -5 * HOUR_MS);
    take_turn(world);
}

static void open_window(struct world *world)
{
    engine_add_window(&world->engine, &(struct window){{.owner = WINDOW_ANY_OWNER, .glob = "a*"},
                                                       .pause.from = NOON});
}

static void (*const changes[])(struct world *) = {move_to_paris, change_zones, set_clock_back,
                                                  open_window};

START_TEST(a_change_for_all_jobs_is_made_in_slices)
{
    struct world world;

    begin(&world);
    put_jobs(&world, 'a', MANY, "schedule=0 13 * * *");
    blocks = 0;
    changes[_i](&world);
    int64_t longest = blocks;
    while (world.engine.sweep.timer) {
        int64_t before = blocks;
        take_turn(&world);
        longest = MAX(longest, blocks - before);
    }
    ck_assert_int_lt(longest, blocks / 5);
    end(&world);
}
END_TEST

START_TEST(a_window_keeps_and_saves_nothing_for_an_idle_job)
{
    struct world world;

    begin(&world);
    put_jobs(&world, 'a', FEW, "schedule=0 13 * * *");
    commits_flush(&world);
    open_window(&world);
    while (world.engine.sweep.timer)
        take_turn(&world);
    ck_assert_uint_eq(world.engine.unsaved_job_count, 0);
    for (uint32_t position = 0; position < FEW; position++) {
        const struct entry *entry = registry_at(&world.engine.jobs, position);
        ck_assert(entry_is_paused(entry) && !entry->activity);
    }
    end(&world);
}
END_TEST

static int count_timers(const struct world *world)
{
    const struct entry *entry;
    int count = 0;

    for (uint32_t position = 0; (entry = registry_next(&world->engine.jobs, &position));)
        count += aeGetTimeEventDeadline(world->loop, entry->timer) != AE_ERR;
    return count;
}

/* The later jobs come first, so that the earlier ones have to bring the sweep forward. */
START_TEST(a_job_has_no_timer_until_its_first_slot_is_near)
{
    struct world world;

    begin(&world);
    put_jobs(&world, 'a', FEW, "schedule=0 22 * * *");
    put_jobs(&world, 'b', FEW, "schedule=0 17 * * *");
    aeSimulateRun(world.loop, 3 * HOUR_MS);
    ck_assert_int_eq(count_timers(&world), 0);
    if (_i)
        aeSimulateSuspend(world.loop, 2 * HOUR_MS);
    aeSimulateRun(world.loop, _i ? MINUTE_MS : 2 * HOUR_MS + MINUTE_MS);
    ck_assert_int_eq(count_timers(&world), FEW);
    ck_assert(starts[FEW] == 0 && starts[FEW + 1] == 1);
    aeSimulateRun(world.loop, 5 * HOUR_MS);
    for (int id = 1; id <= 2 * FEW; id++)
        ck_assert_int_eq(starts[id], 1);
    end(&world);
}
END_TEST

enum interruption {
    NOT_INTERRUPTED,
    BY_THE_OLD_CLAIM,
    BY_THE_OLD_TIMER,
    BY_A_CRASH,
    BY_A_STOP,
    INTERRUPTION_COUNT,
};

/* The jobs are nearly due, at 15:00 UTC, when their slots move to 13:00 UTC, which has passed. */
START_TEST(no_slot_runs_under_the_old_rules)
{
    const int count = MANY / 4;
    struct world world;

    begin(&world);
    put_jobs(&world, 'a', count, "schedule=0 15 * * *; catchup=once");
    aeSimulateRun(world.loop, 3 * HOUR_MS - (_i == BY_THE_OLD_TIMER ? 1500 : 500));
    move_to_paris(&world);
    take_turn(&world);
    commits_flush(&world);
    ck_assert_int_gt(world.engine.sweep.left, count / 2);
    if (_i == BY_THE_OLD_CLAIM || _i == BY_THE_OLD_TIMER) {
        aeSimulateStall(world.loop, 500);
    } else if (_i != NOT_INTERRUPTED) {
        world_stop(&world, _i == BY_A_CRASH ? GAP_CRASHED : GAP_STOPPED);
        world_start(&world);
    }
    aeSimulateRun(world.loop, 23 * HOUR_MS);
    ck_assert_int_eq(latest_slot.ms, NOON.ms + 25 * HOUR_MS);
    for (int id = 1; id <= count; id++) {
        if (starts[id] != 1)
            ck_abort_msg("job %d started %d times", id, starts[id]);
    }
    end(&world);
}
END_TEST

/* At 14:00 in Paris it is noon UTC, so the new slot comes just after the change. */
START_TEST(a_slot_that_comes_in_mid_sweep_has_a_row)
{
    const int count = MANY / 4;
    struct world world;

    begin(&world);
    aeSimulateStep(world.loop, -SECOND_MS);
    put_jobs(&world, 'a', count, "schedule=0 14 * * *");
    move_to_paris(&world);
    take_turn(&world);
    aeSimulateStall(world.loop, 2 * SECOND_MS);
    commits_flush(&world);
    if (_i) {
        world_stop(&world, GAP_CRASHED);
        world_start(&world);
    }
    aeSimulateRun(world.loop, 3 * HOUR_MS);
    for (int id = 1; id <= count; id++) {
        const struct disk_job *job = &world.disk.jobs[id];
        const struct row *row = job->row_count ? disk_row(&world.disk, job->row_ids[0]) : NULL;
        if (job->row_count != 1 || row->slot.ms != NOON.ms || starts[id] != !_i)
            ck_abort_msg("job %d has %zu rows and %d starts", id, job->row_count, starts[id]);
    }
    end(&world);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "scale");

    suite_add_table(tcase, eight_times_the_jobs_are_eight_times_the_work, shapes);
    suite_add_table(tcase, a_slot_goes_through_many_steps_in_slices_with_linear_time_and_memory,
                    pipelines);
    suite_add_table(tcase, a_change_for_all_jobs_is_made_in_slices, changes);
    tcase_add_test(tcase, a_window_keeps_and_saves_nothing_for_an_idle_job);
    tcase_add_loop_test(tcase, a_job_has_no_timer_until_its_first_slot_is_near, 0, 2);
    tcase_add_test(tcase, a_users_backfills_keep_to_their_shares);
    tcase_add_test(tcase, a_backfill_is_linear_in_its_slots);
    suite_add_table(tcase, a_large_plan_waits_a_while_for_a_gap_between_slots, crowds);
    tcase_add_loop_test(tcase, no_slot_runs_under_the_old_rules, 0, INTERRUPTION_COUNT);
    tcase_add_loop_test(tcase, a_slot_that_comes_in_mid_sweep_has_a_row, 0, 2);
}
