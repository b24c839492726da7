/* graphs.c - a seeded simulation of pipelines: random graphs, schedules, failures, crashes and
 * edits. The audit works out the pairings again, with plain arithmetic, and relies only on what the
 * simulated processes did and on the entries that were stored.
 *
 * A job's parents come before it, and its name is a letter from "a". An edit of the graph or of a
 * schedule begins a new period, and only slots well inside one period have their pairing checked.
 */
#include <inttypes.h>

#include "ae/simulated.h"
#include "engine/runs.h"
#include "unit/engine/cases.h"
#include "unit/engine/requests.h"

#define EVENTS 60
#define QUICK_SEEDS 60
#define LONGEST_MS (12 * MINUTE_MS)

int64_t graphs_roll(struct graph_simulation *sim, int64_t low, int64_t high)
{
    return random_between(&sim->random, low, high);
}

static int64_t now_ms(struct graph_simulation *sim)
{
    sim->latest_ms = MAX(sim->latest_ms, aeWallNow(sim->world.loop).ms);
    return aeWallNow(sim->world.loop).ms;
}

void graphs_require(struct graph_simulation *sim, bool holds, const char *promise, int job,
                    int64_t slot)
{
    if (!holds && !sim->broken.text[0])
        error_format(&sim->broken, 0, "%s: job %c, slot %" PRId64 " s, at %" PRId64 " s", promise,
                     'a' + job, (slot - BEGINNING.ms) / SECOND_MS,
                     (now_ms(sim) - BEGINNING.ms) / SECOND_MS);
}

/* The job whose schedule gives this one its slots. */
static const struct planned_step *source_of(const struct graph_simulation *sim, int job)
{
    const struct planned_step *sources[JOBS];

    for (int i = 0; i <= job; i++) {
        const struct planned_step *step = &sim->steps[i];
        sources[i] = step->every_ms ? step : NULL;
        for (int parent = 0; parent < i && !step->every_ms; parent++) {
            if (step->parents >> parent & 1 &&
                (!sources[i] || sources[parent]->every_ms > sources[i]->every_ms))
                sources[i] = sources[parent];
        }
    }
    return sources[job];
}

static int64_t slot_by(const struct planned_step *source, int64_t ms)
{
    return ms - (ms - source->offset_ms) % source->every_ms;
}

int64_t graphs_slot_by(const struct graph_simulation *sim, int job, int64_t ms)
{
    return slot_by(source_of(sim, job), ms);
}

static int64_t paired_slot(const struct graph_simulation *sim, int job, int parent, int64_t slot)
{
    const struct planned_step *source = source_of(sim, parent);
    int64_t before = slot_by(source, slot), after = before + source->every_ms;

    return !sim->steps[job].every_ms && after - slot < slot - before ? after : before;
}

static bool has_succeeded(const struct planned_step *step, int64_t slot)
{
    for (size_t i = step->end_count; i-- > 0;) {
        if (step->ended[i].slot == slot)
            return step->ended[i].ok;
    }
    return false;
}

struct entry *graphs_entry(struct graph_simulation *sim, int job)
{
    return registry_find(&sim->world.engine.jobs, OWNER_ADMIN, (char[]){(char)('a' + job), 0});
}

static bool is_going(struct graph_simulation *sim, int job, int64_t slot)
{
    LIST_EACH (run, &entry_activity(graphs_entry(sim, job))->runs, struct run, job_link) {
        if (run->row.slot.ms == slot)
            return true;
    }
    return slot > sim->latest_ms;
}

void graphs_check_parents(struct graph_simulation *sim, int job, int64_t slot)
{
    const struct planned_step *step = &sim->steps[job];
    bool all_ok = true;

    sim->checked++;
    graphs_require(sim, slot == slot_by(source_of(sim, job), slot), "mismatched", job, slot);
    for (int parent = 0; parent < job; parent++) {
        int64_t paired = paired_slot(sim, job, parent, slot);
        if (!(step->parents >> parent & 1))
            continue;
        graphs_require(sim, !is_going(sim, parent, paired), "mismatched", job, slot);
        all_ok &= has_succeeded(&sim->steps[parent], paired);
    }
    graphs_require(sim, step->run_if != RUN_IF_SUCCESS || all_ok, "mismatched", job, slot);
}

static void on_start(struct world *world, const struct run *run)
{
    struct graph_simulation *sim = CONTAINER_OF(world, struct graph_simulation, world);
    int job = entry_name(run->entry)[0] - 'a';
    struct planned_step *step = &sim->steps[job];
    int64_t slot = run->row.slot.ms;

    now_ms(sim);
    if (row_is_planned(&run->row))
        requests_on_start(sim, job, run);
    if (run->row.attempt > 1 || row_is_planned(&run->row))
        return;
    for (size_t i = 0; i < step->start_count; i++)
        graphs_require(sim, step->started[i] != slot, "twice", job, slot);
    *ARRAY_PUSH(step->started, step->start_count) = slot;
    if (step->parents && slot > sim->changed_ms)
        graphs_check_parents(sim, job, slot);
}

static void on_row(struct world *world, const struct entry *entry, const struct job *job,
                   const struct row *row)
{
    struct graph_simulation *sim = CONTAINER_OF(world, struct graph_simulation, world);
    struct planned_step *step = &sim->steps[entry_name(entry)[0] - 'a'];

    (void)job;
    requests_on_row(sim, (int)(step - sim->steps), row);
    if (row->finished.ms)
        *ARRAY_PUSH(step->ended, step->end_count) =
            (struct ended_slot){row->slot.ms, row->result == RESULT_OK};
}

static void draw_step(struct graph_simulation *sim, int job)
{
    static const int64_t minutes[] = {2, 4, 4, 4, 12};
    struct planned_step *step = &sim->steps[job];

    step->parents = 0;
    for (int64_t n = job > 0 ? graphs_roll(sim, job > 2, 3) : 0; n > 0; n--)
        step->parents |= 1U << graphs_roll(sim, 0, job - 1);
    step->every_ms =
        step->parents && graphs_roll(sim, 0, 4) ? 0 : minutes[graphs_roll(sim, 0, 4)] * MINUTE_MS;
    step->offset_ms = graphs_roll(sim, 0, 3) * MINUTE_MS;
    step->run_if = graphs_roll(sim, 0, 3) ? RUN_IF_SUCCESS : (enum run_if)graphs_roll(sim, 1, 2);
    sim->changed_ms = MAX(now_ms(sim), sim->latest_ms) + LONGEST_MS;
}

/* The keys that do not decide the job's slots are drawn anew. */
static void put_step(struct graph_simulation *sim, int job)
{
    static const char *const commands[] = {"0", "1s", "20s", "50s", "3m"};
    const struct planned_step *step = &sim->steps[job];
    struct buf keys = {0};

    if (step->every_ms)
        buf_printf(&keys,
                   "every=%" PRId64 "ms; not_before=2020-01-01T00:0%" PRId64 ":00Z; catchup=%s; ",
                   step->every_ms, step->offset_ms / MINUTE_MS,
                   job % 2 ? "none" : "all; catchup_within=30m");
    for (int parent = 0; parent < job; parent++) {
        if (step->parents >> parent & 1)
            buf_printf(&keys, "after=%c; ", 'a' + parent);
    }
    buf_printf(&keys, "run_if=%s; overlap=%s; retry.attempts=%d; retry.delay=9s; command=%s:",
               fields[FIELD_RUN_IF].choices[step->run_if],
               fields[FIELD_OVERLAP].choices[graphs_roll(sim, 0, 3)], (int)graphs_roll(sim, 1, 2),
               commands[sim->is_calm ? 0 : graphs_roll(sim, 0, 4)]);
    for (int i = 0; i < 200; i++)
        buf_add_char(&keys, graphs_roll(sim, 0, 7) ? '0' : '1');
    world_put(&sim->world, OWNER_ADMIN, (char[]){(char)('a' + job), 0}, keys.data, 1);
    commits_flush(&sim->world);
    buf_destroy(&keys);
}

/* Go down with ends in the queue, if any come soon. */
static void crash_in_mid_flow(struct graph_simulation *sim)
{
    struct world *world = &sim->world;

    LIST_EACH (process, &world->processes, struct process, link) {
        if (process->run) {
            aeDeleteTimeEvent(world->loop, world->engine.pipelines.timer);
            world->engine.pipelines.timer = aeCreateTimeEvent(
                world->loop, HOUR_MS, world->engine.pipelines.work, &world->engine, NULL);
            aeSimulateRun(world->loop, MINUTE_MS);
            break;
        }
    }
    world_stop(world, GAP_CRASHED);
}

static void happen(struct graph_simulation *sim, bool reshapes, bool sets_back)
{
    struct world *world = &sim->world;
    int job = (int)graphs_roll(sim, 0, JOBS - 1);
    int64_t event = graphs_roll(sim, 0, 15);

    world->commits.crash_lands = graphs_roll(sim, 0, 1);
    if (!world->up) {
        world_start(world);
    } else if (event < 3) {
        world_stop(world, event == 0 ? GAP_STOPPED : event == 1 ? GAP_REBOOTED : GAP_CRASHED);
    } else if (event == 3) {
        crash_in_mid_flow(sim);
    } else if (event == 4) {
        aeSimulateSuspend(world->loop, graphs_roll(sim, 0, 40 * MINUTE_MS));
    } else if (event == 5) {
        now_ms(sim);
        aeSimulateStep(world->loop,
                       graphs_roll(sim, sets_back ? -10 * MINUTE_MS : 0, 10 * MINUTE_MS));
    } else if (event == 6) {
        struct wall now = {now_ms(sim)};
        jobs_pause(
            &world->engine, graphs_entry(sim, job),
            &(struct pause){now, wall_add(now, graphs_roll(sim, 1, 9) * MINUTE_MS), .reason = "x"});
    } else if (event == 7) {
        runs_kill(&world->engine, graphs_entry(sim, job), 0, "killed by a user");
    } else if (event < 11) {
        if (reshapes && graphs_roll(sim, 0, 3) == 0)
            draw_step(sim, job);
        put_step(sim, job);
    } else if (event < 14 && !reshapes) {
        requests_make(sim, job);
    }
    aeProcessEvents(world->loop, AE_FILE_EVENTS | AE_DONT_WAIT);
}

struct slot_result graphs_stored_result(struct graph_simulation *sim, int job, int64_t slot)
{
    struct disk *disk = &sim->world.disk;
    const struct disk_job *stored = disk_find(disk, OWNER_ADMIN, (char[]){(char)('a' + job), 0});
    struct slot_result found = {0};

    disk_find_result(disk, stored->saved.id, (struct wall){slot}, (struct wall){slot + 1}, &found);
    return found;
}

/* Once a slot's parents have all succeeded, nothing blocks it, and no failure step runs. */
static void audit_verdict(struct graph_simulation *sim, int job, int64_t slot,
                          const struct slot_result *found)
{
    const struct planned_step *step = &sim->steps[job];

    for (int parent = 0; parent < job; parent++) {
        if (step->parents >> parent & 1 &&
            graphs_stored_result(sim, parent, paired_slot(sim, job, parent, slot)).result !=
                RESULT_OK)
            return;
    }
    bool has_run = found->has_started && found->result != RESULT_LOST;
    graphs_require(sim, step->run_if != RUN_IF_FAILURE || !has_run, "mismatched", job, slot);
    graphs_require(sim, step->every_ms || found->result != RESULT_BLOCKED, "held_back", job, slot);
}

static void audit_slots(struct graph_simulation *sim, int job, int64_t until_ms)
{
    const struct planned_step *source = source_of(sim, job);

    for (int64_t slot = slot_by(source, until_ms); slot > sim->changed_ms;
         slot -= source->every_ms) {
        struct slot_result found = graphs_stored_result(sim, job, slot);
        graphs_require(sim, found.result != RESULT_NONE, "unaccounted", job, slot);
        if (sim->steps[job].parents)
            audit_verdict(sim, job, slot, &found);
    }
}

static int64_t commit_duration_ms(struct world *world)
{
    return graphs_roll(CONTAINER_OF(world, struct graph_simulation, world), 0, 40);
}

static void simulate(struct graph_simulation *sim, struct zones *zones, uint64_t seed)
{
    struct world *world = &sim->world;

    *sim = (struct graph_simulation){.random = {seed}};
    world_init(world, zones, BEGINNING);
    world->on_start = on_start;
    world->on_row = on_row;
    world->commits.duration_ms = commit_duration_ms;
    world_start(world);
    for (int job = 0; job < JOBS; job++) {
        draw_step(sim, job);
        put_step(sim, job);
    }
    for (int i = 0; i < EVENTS; i++) {
        int64_t ms = graphs_roll(sim, 0, 6 * MINUTE_MS);
        /* Races are at the slots. */
        ms += graphs_roll(sim, 0, 1)
                  ? 0
                  : MINUTE_MS - (now_ms(sim) + ms) % MINUTE_MS + graphs_roll(sim, 0, 60);
        aeSimulateRun(world->loop, ms);
        happen(sim, seed % 3 == 0, seed % 2);
    }
    if (!world->up)
        world_start(world);
    int64_t until_ms = now_ms(sim);
    /* A job whose regular runs never stop leaves no room for a backfill. */
    sim->is_calm = sim->backfill.parallel > 0;
    for (int job = 0; sim->is_calm && job < JOBS; job++)
        put_step(sim, job);
    aeSimulateRun(world->loop, 3 * HOUR_MS);
    commits_flush(world);
    requests_audit(sim);
    for (int job = 0; job < JOBS; job++) {
        audit_slots(sim, job, until_ms);
        free(sim->steps[job].started);
        free(sim->steps[job].ended);
    }
    world_destroy(world);
}

START_TEST(steps_keep_to_their_slots)
{
    const char *wanted = getenv("SIMULATION_SEEDS");
    uint64_t seeds = wanted ? strtoull(wanted, NULL, 10) : QUICK_SEEDS;
    struct zones *zones = zones_new();
    struct graph_simulation sim;
    struct buf broken = {0};
    int64_t checked = 0, backfilled = 0;

    for (uint64_t seed = 0; seed < seeds && broken.len < 500; seed++) {
        simulate(&sim, zones, seed);
        if (sim.broken.text[0])
            buf_printf(&broken, "\nseed %" PRIu64 " broke step_%s", seed, sim.broken.text);
        checked += sim.checked;
        backfilled += sim.backfilled;
    }
    ck_assert_msg(broken.len == 0, "%s", broken.data);
    ck_assert_int_gt(checked, (int64_t)seeds * 20);
    ck_assert_int_gt(backfilled, (int64_t)seeds);
    zones_free(zones);
}
END_TEST

void graphs_add(TCase *tcase)
{
    tcase_add_test(tcase, steps_keep_to_their_slots);
}
