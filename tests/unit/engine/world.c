#include "unit/engine/world.h"

#include <signal.h>
#include <stdio.h>

#include "ae/simulated.h"
#include "engine/recovery.h"
#include "engine/runs.h"
#include "engine/unsaved.h"

#define HOST_SEED 7

static void process_free(struct list *list, struct process *process)
{
    aeDeleteTimeEvent(process->world->loop, process->timer);
    list_remove(list, &process->link);
    free(process);
}

/* What aecron-unit would report; RESULT_NONE if the run may start. */
static enum result timer_verdict(const struct world *world, const struct run *run)
{
    if (world->timer == TIMER_PENDING)
        return RESULT_WAITING;
    bool is_needless = run->row.trigger == TRIGGER_TAKEOVER
                           ? world->timer != TIMER_OWING
                           : run->row.trigger == TRIGGER_REPEAT &&
                                 world->timer_ran.ms + run->job.repeat_after_ms > run->row.slot.ms;
    return is_needless || world->timer == TIMER_ACTIVE ? RESULT_SKIPPED : RESULT_NONE;
}

static void report(struct world *world, struct process *process)
{
    struct run *run = process->run;

    run->process = process->run = NULL;
    if (run->stage == STAGE_PROBING && run->job.unit && timer_verdict(world, run)) {
        process_free(&world->processes, process);
        results_probed(run, &(struct run_result){.result = timer_verdict(world, run),
                                                 .message = "its timer is active",
                                                 .unit_ran = world->timer_ran});
    } else if (run->stage == STAGE_PROBING) {
        process_free(&world->processes, process);
        runs_probed(run, !world->unmet, "the host is on battery");
    } else if (process->result.result == RESULT_NONE) {
        process_free(&world->processes, process);
        runs_unstarted(run, "no process could be made");
    } else {
        list_remove(&world->processes, &process->link);
        list_append(&world->reported, &process->link);
        process->reported_after = world->commits.begun;
        results_report(run, &process->result);
    }
}

static int64_t on_end(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct process *process = data;
    struct run_result *result = &process->result;

    process->timer = 0;
    if (!result->finished.ms) {
        result->finished = aeWallNow(loop);
        result->duration_ms = MAX(result->finished.ms - result->started.ms, 0);
        if (result->started.ms && process->world->report_ms) {
            process->timer = id;
            return process->world->report_ms;
        }
    }
    if (process->run)
        report(process->world, process);
    return AE_NOMORE;
}

static void end_in(struct process *process, int64_t ms)
{
    aeDeleteTimeEvent(process->world->loop, process->timer);
    process->timer = aeCreateTimeEvent(process->world->loop, ms, on_end, process, NULL);
}

static struct process *spawn(struct world *world, struct run *run, enum result result, int64_t ms)
{
    struct process *process = mem_resize(NULL, 1, sizeof(*process));

    *process = (struct process){.world = world,
                                .run = run,
                                .id = run->row.id,
                                .job_id = run->entry->id,
                                .owner = run->entry->owner,
                                .result.result = result};
    list_append(&world->processes, &process->link);
    end_in(process, ms);
    run->process = process;
    return process;
}

static void probe(void *context, struct run *run)
{
    spawn(context, run, RESULT_NONE, 0);
}

static int next_exit_code(struct world *world, uint32_t job_id, const char *codes)
{
    while (world->counted_jobs <= job_id)
        *ARRAY_PUSH(world->start_counts, world->counted_jobs) = 0;
    size_t starts = world->start_counts[job_id]++;
    return codes ? codes[1 + MIN(starts, strlen(codes) - 2)] - '0' : 0;
}

static void start(void *context, struct run *run)
{
    struct world *world = context;
    char *unit;
    int64_t ms = run->job.command ? strtol(run->job.command, &unit, 10) : 0;

    if (world->misfires > 0) {
        world->misfires--;
        probe(world, run);
        return;
    }
    if (ms)
        ms *= *unit == 'h' ? HOUR_MS : *unit == 'm' ? MINUTE_MS : *unit == 's' ? SECOND_MS : 1;
    if (world->on_start)
        world->on_start(world, run);
    bool too_long = run->job.timeout_ms && run->job.timeout_ms < ms;
    struct process *process = too_long ? spawn(world, run, RESULT_TIMEOUT, run->job.timeout_ms)
                                       : spawn(world, run, RESULT_OK, ms);
    const char *codes = run->job.command ? strchr(run->job.command, ':') : NULL;
    process->result.started = aeWallNow(world->loop);
    process->result.exit_code = next_exit_code(world, process->job_id, codes);
    process->result.output_bytes = process->result.exit_code > 1;
    if (process->result.exit_code == 'e' - '0')
        process->result =
            (struct run_result){.result = RESULT_SKIPPED, .message = "host other" TOOK_THIS_SLOT};
    if (run->job.lock)
        process->lock = run->job.lock[0];
}

static void call_off(void *context, struct run *run)
{
    if (run->process)
        process_free(&((struct world *)context)->processes, run->process);
    run->process = NULL;
}

static void stop(void *context, struct run *run)
{
    struct process *process = run->process;

    (void)context;
    if (process->result.finished.ms || !process->result.started.ms || process->result.signal)
        return;
    process->result.result = RESULT_KILLED;
    process->result.signal = SIGTERM;
    end_in(process, SECOND_MS);
}

static bool was_started(void *context, const struct entry *entry, struct wall slot)
{
    struct world *world = context;

    return disk_was_started(&world->disk, entry->id, slot);
}

static void find_result(void *context, const struct entry *entry, struct wall from,
                        struct wall until, struct slot_result *found)
{
    disk_find_result(&((struct world *)context)->disk, entry->id, from, until, found);
}

/* Only what is saved. */
static bool find_previous(void *context, const struct entry *entry, struct wall before,
                          bool only_trouble, struct wall *slot)
{
    struct disk *disk = &((struct world *)context)->disk;
    const struct row *latest = NULL;

    for (size_t i = 0; entry->id < disk->job_count && i < disk->jobs[entry->id].row_count; i++) {
        const struct row *row = disk_row(disk, disk->jobs[entry->id].row_ids[i]);
        if (row->slot.ms < before.ms && (!latest || row->slot.ms >= latest->slot.ms) &&
            (only_trouble ? row_is_trouble_or_killed(row) : !result_is_open(row->result)))
            latest = row;
    }
    if (latest)
        *slot = latest->last_slot;
    return latest;
}

static struct slot_result spent_result(void *context, uint32_t owner, const char *name)
{
    struct disk *disk = &((struct world *)context)->disk;
    const struct disk_job *job = disk_find(disk, owner, name);
    struct slot_result latest = {0};

    if (!job)
        return latest;
    struct slot_result spent =
        jobs_spent_result(named_def(job->named), job->saved.done, &job->record);
    if (spent.result == RESULT_SKIPPED)
        disk_find_result(disk, job->saved.id, (struct wall){0}, (struct wall){INT64_MAX}, &latest);
    snprintf(spent.reason, sizeof(spent.reason), "%s", latest.reason);
    return spent;
}

/* After a stall, a process has ended although its timer has yet to fire. */
static bool has_ended(void *context, const struct run *run)
{
    const struct process *process = run->process;
    aeEventLoop *loop = ((struct world *)context)->loop;

    return process->result.finished.ms ||
           aeGetTimeEventDeadline(loop, process->timer) < aeMonoNow(loop).ms;
}

static const char *veto(void *context, const struct entry *entry)
{
    (void)entry;
    return ((struct world *)context)->veto;
}

static void alert(void *context, const struct entry *entry, const struct job *job,
                  enum alert_kind event, const struct row *row)
{
    struct world *world = context;

    (void)job;
    if (world->on_alert)
        world->on_alert(world, entry, event, row);
}

static void report_row(void *context, const struct entry *entry, const struct job *job,
                       const struct row *row)
{
    struct world *world = context;

    if (world->on_row)
        world->on_row(world, entry, job, row);
}

static int64_t lock_capacity(void *context, const char *name)
{
    (void)context;
    return strcmp(name, WORLD_WIDE_LOCK) == 0 ? 2 : 1;
}

void world_remove_run_files(struct world *world)
{
    LIST_EACH (process, &world->reported, struct process, link) {
        if (process->reported_after < world->commits.durable)
            process_free(&world->reported, process);
    }
}

static void before_sleep(aeEventLoop *loop, void *data)
{
    struct world *world = data;

    (void)loop;
    if (world->up)
        commits_before_sleep(world);
}

static void on_jump(aeEventLoop *loop, aeClockJump jump, void *data)
{
    struct world *world = data;

    (void)loop;
    if (world->up)
        engine_clock_jumped(&world->engine, jump);
}

void world_init(struct world *world, struct zones *zones, struct wall now)
{
    *world = (struct world){
        .loop = aeCreateSimulatedLoop(now),
        .zones = zones,
        .limits = {.max_runs = 1024, .max_user_runs = 256},
        .downtime = GAP_STOPPED,
        .disk.marks = {.next_row_id = 1, .next_job_id = 1},
    };
    aeSetBeforeSleepProc(world->loop, before_sleep, world);
    aeSetClockJumpProc(world->loop, on_jump, world);
}

void world_destroy(struct world *world)
{
    world_stop(world, GAP_REBOOTED);
    aeDeleteEventLoop(world->loop);
    disk_destroy(&world->disk);
    draft_destroy(&world->defaults);
    free(world->start_counts);
}

static struct entry *recall(struct world *world, const struct disk_job *job)
{
    struct entry *entry = registry_find(&world->engine.jobs, job->saved.owner, job->named);

    return entry ? entry : disk_restore(job, &world->engine);
}

static bool adopt(struct world *world, struct entry *entry, const struct row *row)
{
    struct process *found = NULL;

    LIST_EACH (process, &world->processes, struct process, link)
        found = process->id == row->id ? process : found;
    if (!found)
        return false;
    struct run *run = recovery_started(&world->engine, entry, row);
    run->process = found;
    found->run = run;
    /* The lock that it started under is not stored: it now holds its job's present one. */
    if (!run->job.lock || run->job.lock[0] != found->lock)
        found->lock = 0;
    if (!found->timer)
        end_in(found, 0);
    if (run->reason)
        stop(world, run);
    return true;
}

static void take_open_rows(struct world *world)
{
    const struct row **unstarted = NULL;
    size_t count = 0;

    for (int64_t id = world->disk.first_open; id < world->disk.marks.next_row_id; id++) {
        const struct row *row = disk_row(&world->disk, id);
        if (!row->result || !result_is_open(row->result))
            world->disk.first_open += id == world->disk.first_open;
        else if (!adopt(world, recall(world, &world->disk.jobs[row->job_id]), row))
            *ARRAY_PUSH(unstarted, count) = row;
    }
    for (size_t i = 0; i < count; i++)
        recovery_unstarted(&world->engine, recall(world, &world->disk.jobs[unstarted[i]->job_id]),
                           unstarted[i]);
    free(unstarted);
    /* These started while nothing could be stored. */
    LIST_EACH (process, &world->processes, struct process, link) {
        if (!process->run)
            process_free(&world->processes, process);
    }
}

void world_configure(struct world *world)
{
    engine_configure(&world->engine, draft_def(&world->defaults), world->limits);
}

void world_start(struct world *world)
{
    static const struct engine_host host = {
        .prepare = call_off,
        .start = start,
        .probe = probe,
        .call_off = call_off,
        .stop = stop,
        .was_started = was_started,
        .find_result = find_result,
        .find_previous = find_previous,
        .spent_result = spent_result,
        .has_ended = has_ended,
        .veto = veto,
        .report = report_row,
        .alert = alert,
        .lock_capacity = lock_capacity,
    };

    /* The loop takes note of any jump that the new daemon did not see. */
    aeSimulateRun(world->loop, 0);
    engine_init(&world->engine, world->loop, world->zones, HOST_SEED, &host, world);
    world_configure(world);
    recovery_begin(&world->engine, &world->disk.marks, world->downtime,
                   commits_stamp(&world->commits));
    for (size_t i = 0; i < world->disk.job_count; i++) {
        if (world->disk.jobs[i].named && !world->disk.jobs[i].saved.gone)
            disk_restore(&world->disk.jobs[i], &world->engine);
    }
    disk_copy_windows(&world->engine.windows, &world->disk.windows);
    for (size_t i = 0; i < world->disk.ends.count; i++)
        ends_add(&world->engine, &world->disk.ends.items[i]);
    for (size_t i = 0; i < world->disk.replays.count; i++)
        replays_add(&world->engine, &world->disk.replays.items[i]);
    take_open_rows(world);
    world->up = true;
    engine_start(&world->engine, world->downtime == GAP_REBOOTED);
    commits_begin(world);
}

void world_stop(struct world *world, int how)
{
    if (world->up && how == GAP_STOPPED) {
        engine_stop(&world->engine);
        commits_flush(world);
    }
    if (world->up) {
        commits_crash(world);
        engine_destroy(&world->engine);
    }
    world->up = false;
    world->downtime = world->downtime == GAP_REBOOTED ? GAP_REBOOTED : how;
    LIST_EACH (process, &world->reported, struct process, link) {
        list_remove(&world->reported, &process->link);
        list_append(&world->processes, &process->link);
    }
    LIST_EACH (process, &world->processes, struct process, link) {
        process->run = NULL;
        if (how == GAP_REBOOTED || !process->result.started.ms)
            process_free(&world->processes, process);
    }
}

void world_parse(struct draft *draft, const char *keys)
{
    char *copy = mem_strdup(keys), *rest = copy;
    struct error err;

    for (char *value; (value = strsep(&rest, ";")) && *value;) {
        const char *key = strsep(&value, "=");
        if (!draft_add_key(draft, key + strspn(key, " "), value, strlen(value), &err)) {
            fprintf(stderr, "%s: %s\n", keys, err.text);
            abort();
        }
    }
    free(copy);
}

struct entry *world_put(struct world *world, uint32_t owner, const char *name, const char *keys,
                        uint32_t source)
{
    const struct disk_job *past = disk_find(&world->disk, owner, name);
    struct draft draft = {0};

    if (past)
        recall(world, past);
    world_parse(&draft, keys);
    struct entry *entry = jobs_put(&world->engine, owner, named_def_new(name, draft_def(&draft)),
                                   (struct origin){.source = source, .inherits = true});
    draft_destroy(&draft);
    return entry;
}

int64_t world_trigger(struct engine *engine, struct entry *entry, enum trigger trigger)
{
    int64_t id = runs_begin(engine, entry, engine_def(engine, entry),
                            unsaved_new_row(engine, entry, trigger, engine_now(engine)));

    runs_settle(engine);
    return id;
}
