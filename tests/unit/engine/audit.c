#include "unit/engine/audit.h"

#include <inttypes.h>

#include "engine/pipeline/waits.h"

static void require(struct audit *audit, bool holds, const char *promise, char job, int64_t slot)
{
    if (!holds && !audit->broken.text[0])
        error_format(&audit->broken, 0, "%s: job %c, slot %" PRId64 ", at %" PRId64, promise, job,
                     slot, aeWallNow(audit->world.loop).ms);
}

void audit_alert(struct world *world, const struct entry *entry, enum alert_kind event,
                 const struct row *row)
{
    struct audit *audit = CONTAINER_OF(world, struct audit, world);
    char name = entry_name(entry)[0];
    const char *broken = expectation_alert(&audit->jobs[name - 'a'].expectation, entry, event, row);

    require(audit, !broken, broken, name, 0);
}

void audit_row(struct world *world, const struct entry *entry, const struct job *job,
               const struct row *row)
{
    struct audit *audit = CONTAINER_OF(world, struct audit, world);

    expectation_row(&audit->jobs[entry_name(entry)[0] - 'a'].expectation, entry, job, row);
}

void audit_disturb(struct audit *audit)
{
    for (struct audited_job *job = audit->jobs; job < audit->jobs + AUDIT_JOBS; job++)
        expectation_disturb(&job->expectation,
                            wall_latest(audit->latest, aeWallNow(audit->world.loop)));
}

void audit_health(struct audit *audit)
{
    for (int i = 0; i < AUDIT_JOBS; i++) {
        struct audited_job *job = &audit->jobs[i];
        char name[] = {(char)('a' + i), 0};
        const struct entry *entry = registry_find(&audit->world.engine.jobs, job->owner, name);
        if (!entry || entry->gone)
            continue;
        const char *broken =
            expectation_check(&job->expectation, entry, job->recurs ? job->every_ms : 0);
        require(audit, !broken, broken, *name, 0);
    }
}

void audit_crash(struct audit *audit)
{
    for (struct audited_job *job = audit->jobs; job < audit->jobs + AUDIT_JOBS; job++) {
        char name[] = {(char)('a' + (job - audit->jobs)), 0};
        const struct disk_job *stored = disk_find(&audit->world.disk, job->owner, name);
        expectation_crash(&job->expectation, stored ? &stored->record : &(struct record){0});
        for (; job->checked_starts < job->start_count; job->checked_starts++) {
            struct started *start = &job->starts[job->checked_starts];
            start->forgotten = !disk_row(&audit->world.disk, start->id)->result;
        }
    }
}

/* After the clock is set far back, only a start that is on record can be kept from repeating. The
 * same goes for a recurring job that a user then makes a one-shot at the very time of that start.
 */
static bool is_first_start(struct world *world, struct audited_job *job, const struct run *run)
{
    const struct row *row = &run->row;
    struct wall latest = job->start_count ? job->starts[job->start_count - 1].latest : row->slot;

    for (size_t i = job->start_count; i-- > 0 && row->slot.ms <= job->starts[i].latest.ms;) {
        const struct started *start = &job->starts[i];
        bool needs_record = start->slot.ms <= world->engine.marks.high_water.ms ||
                            (run->job.at && !start->was_one_shot);
        if (start->slot.ms == row->slot.ms && start->attempt == row->attempt &&
            !(start->forgotten && needs_record))
            return false;
    }
    *ARRAY_PUSH(job->starts, job->start_count) = (struct started){
        row->slot,          wall_latest(latest, row->slot), row->id, row->attempt, false,
        run->job.at != NULL};
    return true;
}

/* Whatever becomes of the commit in flight, the next daemon must learn that the run may have begun.
 */
static bool is_on_record(struct world *world, const struct row *row)
{
    const struct disk_batch *batch = &world->commits.batch;
    const struct row *stored = disk_row(&world->disk, row->id);
    bool is_covered = stored->result == RESULT_CLAIMED || stored->result == RESULT_RUNNING ||
                      (stored->result == RESULT_WAITING && stored->is_claimed);

    for (size_t i = 0; i < batch->change_count; i++) {
        const struct row *saving = &batch->changes[i].row;
        if (saving->id == row->id && saving->result == RESULT_WAITING && !saving->is_claimed)
            is_covered = false;
    }
    return is_covered || row->due.ms <= commits_stamp(&world->commits).ms;
}

static void audit_relative_start(struct audit *audit, struct audited_job *job,
                                 const struct row *row)
{
    char name = (char)('a' + (job - audit->jobs));

    if (row->attempt == 1 && row->trigger == TRIGGER_BOOT)
        require(audit, ++job->boot_starts <= audit->boots, "twice", name, row->slot.ms);
    if (row->attempt > 1 || row->trigger != TRIGGER_REPEAT)
        return;
    require(audit, audit->was_set_back || row->slot.ms >= job->last_repeat.ms + AUDIT_REPEAT_MS,
            "twice", name, row->slot.ms);
    job->last_repeat = row->slot;
}

void audit_start(struct world *world, const struct run *run)
{
    struct audit *audit = CONTAINER_OF(world, struct audit, world);
    char name = entry_name(run->entry)[0];
    struct audited_job *job = &audit->jobs[name - 'a'];
    const char *lock = run->job.lock;
    int64_t slot = run->row.slot.ms, all = 0, users = 0, copies = 0, holders = 0;

    audit->starts++;
    audit->latest = wall_latest(audit->latest, aeWallNow(world->loop));
    if (trigger_is_scheduled(run->row.trigger))
        require(audit, is_first_start(world, job, run), "twice", name, slot);
    audit_relative_start(audit, job, &run->row);
    require(audit, is_on_record(world, &run->row), "uncommitted", name, slot);
    require(audit, trigger_traits[run->row.trigger].by_hand || !entry_is_paused(run->entry),
            "paused", name, slot);
    require(audit, slot <= audit->latest.ms, "early", name, slot);
    LIST_EACH (process, &world->processes, struct process, link) {
        if (!process->result.started.ms || process->result.finished.ms)
            continue;
        all++;
        users += process->owner != OWNER_ADMIN;
        copies += process->job_id == run->entry->id;
        holders += lock && process->lock == lock[0] && process->owner == job->owner;
    }
    bool wide = lock && !job->owner && strcmp(lock, WORLD_WIDE_LOCK) == 0;
    require(audit, job->may_overlap || copies == 0, "overlap", name, slot);
    require(audit, holders <= wide, "lock", name, slot);
    require(audit, all < world->limits.max_runs, "max_runs", name, slot);
    require(audit, !job->owner || users < world->limits.max_user_runs, "quota", name, slot);
}

static bool is_armed(struct world *world, aeTimeEventId timer)
{
    return aeGetTimeEventDeadline(world->loop, timer) != AE_ERR;
}

static bool will_wake(struct world *world, const struct run *run)
{
    switch (run->stage) {
    case STAGE_CLAIMED:
    case STAGE_DELAYED:
        return is_armed(world, run->timer);
    case STAGE_PARENTS:
        return run->node.list == &world->engine.pipelines.awaiting || world->engine.pipelines.timer;
    case STAGE_PARKED:
        return run->step_run->step->pipeline->holders > 0 || world->engine.pipelines.timer;
    case STAGE_PAUSED:
        return entry_is_paused(run->entry) || world->engine.sweep.timer;
    case STAGE_TURN:
        LIST_EACH (other, &run->entry->activity->runs, struct run, job_link) {
            if (other->stage != STAGE_TURN && other->stage != STAGE_PARENTS)
                return true;
        }
        return false;
    case STAGE_PROBE_GATES:
    case STAGE_GATES:
        return run->passed < GATE_COUNT && run->node.list == &run->gates[run->passed]->waiting &&
               !gates_next_has_room(run);
    case STAGE_COMMIT:
        return world->commits.state != COMMIT_IDLE || world->commits.begin_timer;
    default:
        return run->process && is_armed(world, ((struct process *)run->process)->timer);
    }
}

/* An idle job with repeat_after, or one that owes the boot a run, must be looked at soon. */
static bool keeps_counting(struct world *world, const struct entry *entry)
{
    bool repeats = def_get(entry_def(entry), FIELD_REPEAT_AFTER) && !entry_is_paused(entry) &&
                   !(entry->activity && entry->activity->runs.count);

    if (entry->gone || world->engine.sweep.timer ||
        !(repeats || entry_record(entry)->relative.boot_from.ms))
        return true;
    return is_armed(world, entry->timer) &&
           (CONTAINER_OF(world, struct audit, world)->was_set_back ||
            aeGetTimeEventDeadline(world->loop, entry->timer) <=
                aeWallNow(world->loop).ms + MINUTE_MS);
}

void audit_wakes(struct audit *audit)
{
    struct world *world = &audit->world;

    for (int i = 0; i < AUDIT_JOBS; i++) {
        char name[] = {(char)('a' + i), 0};
        struct entry *entry = registry_find(&world->engine.jobs, audit->jobs[i].owner, name);
        if (!entry)
            continue;
        bool awaits_window = entry_open_window(entry) || world->engine.sweep.timer;
        aeTimeEventId timer = entry->timer < 0 ? world->engine.dormant.timer : entry->timer;
        require(audit, !audit->jobs[i].recurs || is_armed(world, timer) || awaits_window, "wake",
                *name, 0);
        require(audit, keeps_counting(world, entry), "wake", *name, 0);
        if (!entry->activity)
            continue;
        LIST_EACH (run, &entry->activity->runs, struct run, job_link)
            require(audit, will_wake(world, run), "wake", *name, run->row.slot.ms);
        LIST_EACH (run, &entry->activity->claims, struct run, job_link)
            require(audit, will_wake(world, run), "wake", *name, run->row.slot.ms);
    }
}

static int compare_rows(const void *a, const void *b)
{
    int64_t one = (*(struct row *const *)a)->slot.ms, other = (*(struct row *const *)b)->slot.ms;

    return (one > other) - (one < other);
}

/* The rows are in the order of their first slots. */
static void audit_period(struct audit *audit, char name, const struct period *period,
                         struct row *const *rows, size_t count)
{
    int64_t every = period->every_ms, slot = period->from.ms / every * every + every;
    int64_t lacking = period->until.ms / every - period->from.ms / every;

    for (size_t i = 0; i < count && rows[i]->slot.ms <= MIN(slot, period->until.ms); i++) {
        if (rows[i]->last_slot.ms > period->from.ms)
            lacking -= rows[i]->count;
        if (rows[i]->last_slot.ms >= slot)
            slot = rows[i]->last_slot.ms / every * every + every;
    }
    require(audit, slot > period->until.ms, "unaccounted", name, slot);
    require(audit, lacking <= 0 || audit->world.disk.marks.high_water.ms, "unaccounted", name, 0);
}

void audit_rows(struct audit *audit)
{
    struct disk *disk = &audit->world.disk;

    for (size_t id = 1; id < disk->job_count; id++) {
        const struct disk_job *stored = &disk->jobs[id];
        char name = stored->named[0];
        const struct audited_job *job = &audit->jobs[name - 'a'];
        struct row **rows = mem_resize(NULL, stored->row_count + 1, sizeof(struct row *));
        size_t count = 0;
        for (size_t i = 0; i < stored->row_count; i++) {
            struct row *row = disk_row(disk, stored->row_ids[i]);
            require(audit, !row->result || !result_is_open(row->result), "unfinished", name,
                    row->slot.ms);
            if (row->result && row->attempt == 1 && trigger_is_scheduled(row->trigger))
                rows[count++] = row;
        }
        qsort(rows, count, sizeof(struct row *), compare_rows);
        for (size_t i = 0; i < job->period_count; i++)
            audit_period(audit, name, &job->periods[i], rows, count);
        free(rows);
    }
}
