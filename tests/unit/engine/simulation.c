#include "unit/engine/simulation.h"

#include <inttypes.h>

#include "ae/simulated.h"
#include "engine/runs.h"
#include "support/random.h"
#include "unit/engine/audit.h"

#define BEGINNING ((struct wall){INT64_C(1800000000000)})
#define LAST_CALM_MS (8 * MINUTE_MS)
#define JITTER_MS (20 * SECOND_MS)

#define PICK(simulation, ...)                                                                      \
    pick(simulation, (const char *[]){__VA_ARGS__},                                                \
         sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))

struct simulation {
    struct audit audit;
    struct world *world;
    struct random random;
    bool sets_back;       /* in half of the seeds, since it blunts the check for early starts */
    int64_t sync_ms;      /* the most that a sync takes just now */
    int64_t edited_after; /* the latest commit that had begun before the latest edit */
    struct planned {
        struct buf timing;
        struct period period; /* that is going on; every_ms is 0 if it has no slots */
        int64_t jitter_ms;
    } plans[AUDIT_JOBS];
};

static int64_t roll(struct simulation *sim, int64_t low, int64_t high)
{
    return random_between(&sim->random, low, high);
}

static const char *pick(struct simulation *sim, const char *const *choices, size_t count)
{
    return choices[roll(sim, 0, (int64_t)count - 1)];
}

static struct wall now(struct simulation *sim)
{
    struct wall instant = aeWallNow(sim->world->loop);

    sim->audit.latest = wall_latest(sim->audit.latest, instant);
    return instant;
}

/* As often a few milliseconds as nearly `longest`. */
static int64_t some_time(struct simulation *sim, int64_t longest_ms)
{
    int64_t halvings = roll(sim, -6, 14);

    return roll(sim, 0, longest_ms >> MAX(halvings, 0));
}

static int64_t commit_duration_ms(struct world *world)
{
    struct simulation *sim = CONTAINER_OF(world, struct simulation, audit.world);

    return roll(sim, 0, sim->sync_ms) * (roll(sim, 0, 30) ? 1 : 4);
}

static void end_period(struct simulation *sim, int index)
{
    struct audited_job *job = &sim->audit.jobs[index];
    struct planned *plan = &sim->plans[index];

    plan->period.until = wall_add(now(sim), -plan->jitter_ms);
    if (plan->period.every_ms && plan->period.until.ms > plan->period.from.ms)
        *ARRAY_PUSH(job->periods, job->period_count) = plan->period;
    plan->period.every_ms = 0;
    job->recurs = false;
    buf_clear(&plan->timing);
}

static void draw_timing(struct simulation *sim, int index)
{
    static const int64_t intervals[] = {5000, 10000, 30000, 60000, 420000, 3600000};
    struct planned *plan = &sim->plans[index];
    int64_t kind = roll(sim, 0, 9), every_ms = 0;
    bool has_boot_delay = index % 2;
    struct error err;

    end_period(sim, index);
    if (kind == 0 && index > 0) {
        buf_printf(&plan->timing, "after=%c", (char)roll(sim, 'a', 'a' + index - 1));
    } else if (kind == 1 && has_boot_delay) {
        buf_printf(&plan->timing, "repeat_after=%" PRId64 "ms", AUDIT_REPEAT_MS);
    } else if (kind == 1) {
        buf_add_str(&plan->timing, "schedule=@reboot");
    } else if (kind == 2) {
        /* It is the only multiple of itself that will come. */
        every_ms = (now(sim).ms / MINUTE_MS + roll(sim, -1, 20)) * MINUTE_MS;
        const struct zone *utc = zones_get(sim->world->zones, "UTC", &err);
        buf_printf(&plan->timing, "at=%s", zone_rfc3339(utc, (struct wall){every_ms}).text);
    } else if (kind == 3) {
        every_ms = 5 * MINUTE_MS;
        buf_add_str(
            &plan->timing,
            PICK(
                sim, "schedule=*/5 * * * *; timezone=UTC",
                "on_calendar=*:0/10 UTC; on_calendar=*:5/10 Asia/Tokyo",
                "on_calendar=minutely UTC; every_nth=5; not_before=2027-01-01; except=2026-12-31"));
    } else {
        every_ms = intervals[roll(sim, 0, ARRAY_SIZE(intervals) - 1)];
        buf_printf(&plan->timing, "every=%" PRId64 "ms", every_ms);
    }
    if (has_boot_delay && roll(sim, 0, 1))
        buf_add_str(&plan->timing, "; after_boot=40s");
    plan->jitter_ms = roll(sim, 0, 3) ? 0 : JITTER_MS;
    buf_printf(&plan->timing, "; jitter=%" PRId64 "ms; catchup=%s", plan->jitter_ms,
               PICK(sim, "none", "none", "once", "all; catchup_within=10m"));
    plan->period = (struct period){.every_ms = every_ms, .from = sim->audit.latest};
    sim->audit.jobs[index].recurs = kind >= 3;
    sim->audit.jobs[index].every_ms = every_ms;
}

static void put_job(struct simulation *sim, int index)
{
    struct audited_job *job = &sim->audit.jobs[index];
    struct planned *plan = &sim->plans[index];
    struct buf keys = {0};

    if (!plan->timing.len || roll(sim, 0, 1))
        draw_timing(sim, index);
    buf_printf(&keys, "%s; overlap=%s", plan->timing.data,
               job->may_overlap ? "allow" : PICK(sim, "skip", "queue", "replace"));
    buf_printf(&keys, "; command=%s",
               roll(sim, 0, 19) ? PICK(sim, "0", "5", "1s", "1s", "4s", "12s", "2s:1", "0:1")
                                : "9m");
    buf_add_str(&keys, PICK(sim, "", "", "", "; priority=3", "; priority=-1"));
    buf_add_str(&keys, PICK(sim, "", "", "; lock=one", "; lock=" WORLD_WIDE_LOCK));
    buf_add_str(&keys, PICK(sim, "", "; retry.attempts=3; retry.delay=7s"));
    buf_add_str(&keys, PICK(sim, "", "", "", "", "; timeout=3s", "; require.ac_power=true",
                            "; expect_success_within=2m"));
    if (!strstr(keys.data, "expect_success_within"))
        expectation_unwatch(&job->expectation);
    world_put(sim->world, job->owner, (char[]){(char)('a' + index), 0}, keys.data,
              (uint32_t)roll(sim, 0, 1));
    buf_destroy(&keys);
}

static struct entry *find(struct simulation *sim, int index)
{
    struct entry *entry = registry_find(&sim->world->engine.jobs, sim->audit.jobs[index].owner,
                                        (char[]){(char)('a' + index), 0});

    return entry && !entry->gone ? entry : NULL;
}

static void remove_job(struct simulation *sim, int index)
{
    /* A one-shot stays open as it goes, in case its file is only briefly absent. */
    if (!sim->audit.jobs[index].recurs)
        sim->plans[index].period.every_ms = 0;
    end_period(sim, index);
    if (find(sim, index))
        jobs_remove(&sim->world->engine, find(sim, index));
}

static void act_as_user(struct simulation *sim)
{
    struct engine *engine = &sim->world->engine;
    int index = (int)roll(sim, 0, AUDIT_JOBS - 1);
    struct entry *entry = find(sim, index);
    int64_t action = roll(sim, 0, 11);

    if (!entry || action < 4)
        put_job(sim, index);
    else if (action == 4)
        remove_job(sim, index);
    else if (action == 5)
        jobs_pause(engine, entry, &(struct pause){.from = now(sim)});
    else if (action == 6)
        jobs_pause(engine, entry,
                   &(struct pause){now(sim), wall_add(now(sim), 1 + some_time(sim, 10 * MINUTE_MS)),
                                   .reason = "test"});
    else if (action == 7)
        world_trigger(engine, entry, TRIGGER_MANUAL);
    else if (action == 8)
        runs_kill(engine, entry, 0, "killed by a user");
    else
        jobs_resume(engine, entry);
    if (find(sim, index))
        expectation_disturb(&sim->audit.jobs[index].expectation,
                            entry_record(find(sim, index))->paused_until);
    if (!entry || action <= 4)
        sim->edited_after = sim->world->commits.begun;
    commits_begin(sim->world);
}

static void end_windows(struct engine *engine)
{
    WINDOWS_EACH (window, &engine->windows) {
        if (window->state != WINDOW_ENDED)
            engine_end_window(engine, window);
    }
}

static void change_windows(struct simulation *sim)
{
    struct window window = {
        .selector = {.owner = roll(sim, 0, 3) ? WINDOW_ANY_OWNER : 1000,
                     .glob = PICK(sim, "*", "[a-c]", "d")},
        .pause = {.from = now(sim), .reason = PICK(sim, NULL, "works")},
    };

    if (roll(sim, 0, 1))
        window.pause.from = wall_add(wall_floor(now(sim), MINUTE_MS), roll(sim, 1, 3) * MINUTE_MS);
    if (roll(sim, 0, 3))
        window.pause.until = wall_add(window.pause.from, roll(sim, 1, 60) * 10 * SECOND_MS);
    if (roll(sim, 0, 2))
        engine_add_window(&sim->world->engine, &window);
    else
        end_windows(&sim->world->engine);
    for (int index = 0; index < AUDIT_JOBS; index++)
        expectation_disturb(&sim->audit.jobs[index].expectation,
                            wall_latest(now(sim), window.pause.until));
    commits_begin(sim->world);
}

/* No job's slots depend on the default zone, so the audit expects them all as before. */
static void change_rules(struct simulation *sim)
{
    struct world *world = sim->world;

    if (roll(sim, 0, 1)) {
        engine_zones_changed(&world->engine);
    } else {
        draft_clear(&world->defaults);
        world_parse(&world->defaults, PICK(sim, "", "timezone=UTC", "lock=one"));
        world_configure(world);
        sim->edited_after = world->commits.begun;
    }
    if (roll(sim, 0, 1))
        commits_begin(world);
}

static void change_disk(struct simulation *sim)
{
    static const int64_t syncs_ms[] = {0, 3, 3, 40, 500, 3000};

    sim->sync_ms = syncs_ms[roll(sim, 0, ARRAY_SIZE(syncs_ms) - 1)];
    sim->world->commits.failures = roll(sim, 0, 1) ? 0 : (int)roll(sim, 1, 4);
}

static void save_all(struct world *world)
{
    world->commits.unwritable = false;
    world->commits.failures = 0;
    commits_flush(world);
}

/* The audit takes every edit of a job for confirmed, so the daemon does not go down before it is.
 */
static void go_down(struct simulation *sim, int how)
{
    struct commits *commits = &sim->world->commits;

    if (commits->durable <= sim->edited_after)
        save_all(sim->world);
    commits->crash_lands = roll(sim, 0, 1);
    world_stop(sim->world, how);
    audit_crash(&sim->audit);
}

/* A backlog may hold slots that now lie ahead again, and an edit may then take them away. */
static void step_back(struct simulation *sim, int64_t ms)
{
    aeSimulateStep(sim->world->loop, -ms);
    sim->audit.was_set_back = true;
    for (struct audited_job *job = sim->audit.jobs; job < sim->audit.jobs + AUDIT_JOBS; job++) {
        for (size_t i = 0; i < job->period_count; i++)
            job->periods[i].until.ms = MIN(job->periods[i].until.ms, now(sim).ms - JITTER_MS);
    }
}

static void move_clock(struct simulation *sim)
{
    aeEventLoop *loop = sim->world->loop;
    int64_t kind = roll(sim, 0, 3), ms = some_time(sim, 8 * HOUR_MS);

    now(sim);
    if (kind == 0)
        aeSimulateStall(loop, ms / 32);
    else if (kind == 1)
        aeSimulateSuspend(loop, ms);
    else if (kind == 2 && sim->sets_back)
        step_back(sim, ms);
    else
        aeSimulateStep(loop, ms);
    /* The loop reports a jump before it serves any client. */
    if (kind > 0)
        aeProcessEvents(loop, AE_FILE_EVENTS | AE_DONT_WAIT);
}

static void happen(struct simulation *sim)
{
    struct world *world = sim->world;
    int64_t event = roll(sim, 0, 21);

    if (event < 3) {
        move_clock(sim);
    } else if (!world->up) {
        sim->audit.boots += world->downtime == GAP_REBOOTED;
        world_start(world);
    } else if (event < 7) {
        go_down(sim, event == 3 ? GAP_STOPPED : event == 4 ? GAP_REBOOTED : GAP_CRASHED);
    } else if (event == 7) {
        world->unmet = roll(sim, 0, 2) == 0;
        world->misfires = (int)roll(sim, 0, 2);
        world->report_ms = roll(sim, 0, 2) ? 0 : some_time(sim, 10 * SECOND_MS);
    } else if (event == 8) {
        change_rules(sim);
    } else if (event < 11) {
        change_disk(sim);
    } else if (event == 11 || world->commits.unwritable) {
        world->commits.unwritable = !world->commits.unwritable;
        commits_begin(world);
    } else if (event == 12) {
        change_windows(sim);
    } else {
        act_as_user(sim);
    }
    audit_disturb(&sim->audit);
}

/* Races are at the slots, so time often stops just before or after one. */
static void pass_time(struct simulation *sim, int64_t calm_ms)
{
    int64_t ms = some_time(sim, calm_ms);

    if (roll(sim, 0, 1))
        ms += 2 * MINUTE_MS - (now(sim).ms + ms) % MINUTE_MS + roll(sim, -30, 15) +
              (roll(sim, 0, 1) ? 0 : roll(sim, -sim->sync_ms, 2 * sim->sync_ms));
    aeSimulateRun(sim->world->loop, ms);
    if (!sim->world->up)
        return;
    audit_wakes(&sim->audit);
    audit_health(&sim->audit);
}

static void wind_down(struct simulation *sim)
{
    struct world *world = sim->world;

    sim->audit.boots += !world->up && world->downtime == GAP_REBOOTED;
    if (!world->up)
        world_start(world);
    end_windows(&world->engine);
    for (int index = 0; index < AUDIT_JOBS; index++) {
        if (find(sim, index))
            jobs_resume(&world->engine, find(sim, index));
    }
    save_all(world);
    audit_disturb(&sim->audit);
    /* The time limits of the alerts need a longer calm than the events leave. */
    for (int i = 0; i < LAST_CALM_MS / (10 * SECOND_MS); i++) {
        aeSimulateRun(world->loop, 10 * SECOND_MS);
        audit_health(&sim->audit);
    }
    /* One-shots are audited too, now that none can be overdue. */
    for (int index = 0; index < AUDIT_JOBS; index++) {
        end_period(sim, index);
        remove_job(sim, index);
    }
    aeSimulateRun(world->loop, HOUR_MS);
    audit_rows(&sim->audit);
}

void simulation_run(const struct simulation_options *options, struct zones *zones,
                    struct simulation_result *result)
{
    struct simulation sim = {.world = &sim.audit.world, .random = {options->seed}};

    world_init(sim.world, zones, BEGINNING);
    sim.world->on_start = audit_start;
    sim.world->on_alert = audit_alert;
    sim.world->on_row = audit_row;
    sim.world->commits.duration_ms = commit_duration_ms;
    sim.world->limits = (struct engine_limits){.max_runs = roll(&sim, 2, 8)};
    sim.world->limits.max_user_runs = roll(&sim, 1, 2);
    sim.sets_back = options->seed % 2;
    world_start(sim.world);
    for (int index = 0; index < AUDIT_JOBS; index++) {
        sim.audit.jobs[index].owner = index % 3 == 2 ? 1000 : OWNER_ADMIN;
        sim.audit.jobs[index].may_overlap = index == 3;
        put_job(&sim, index);
    }
    audit_disturb(&sim.audit);
    commits_flush(sim.world);
    change_disk(&sim);
    for (int i = 0; i < options->events && !sim.audit.broken.text[0]; i++) {
        if (roll(&sim, 0, 3))
            pass_time(&sim, options->calm_ms);
        happen(&sim);
    }
    wind_down(&sim);
    *result = (struct simulation_result){sim.audit.starts, sim.world->disk.marks.next_row_id - 1,
                                         sim.audit.broken};
    for (int index = 0; index < AUDIT_JOBS; index++) {
        free(sim.audit.jobs[index].periods);
        free(sim.audit.jobs[index].starts);
        buf_destroy(&sim.plans[index].timing);
    }
    world_destroy(sim.world);
}
