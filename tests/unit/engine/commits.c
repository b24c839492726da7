#include "unit/engine/commits.h"

#include "unit/engine/world.h"

#define SOON_MS 20
#define EVENTUALLY_MS (5 * SECOND_MS)
#define RETRY_MS SECOND_MS
#define UNWRITABLE_RETRY_MS (10 * MINUTE_MS)

struct wall commits_stamp(const struct commits *commits)
{
    return commits->stamp_number != commits->cancelled_stamp ? commits->stamp_until
                                                             : (struct wall){0};
}

static void cancel(struct world *world, aeTimeEventId *timer)
{
    aeDeleteTimeEvent(world->loop, *timer);
    *timer = 0;
}

static int64_t duration_ms(struct world *world)
{
    return world->commits.duration_ms ? world->commits.duration_ms(world) : 0;
}

/* Only the stamp tells the next daemon that such a run's retry or dependents may have started. */
static bool has_unreported_result(const struct world *world)
{
    LIST_EACH (process, &world->processes, struct process, link) {
        if (process->result.finished.ms)
            return true;
    }
    return false;
}

static void begin(struct world *world)
{
    struct commits *commits = &world->commits;

    cancel(world, &commits->begin_timer);
    commits->state =
        commits->unwritable || commits->failures ? COMMIT_WILL_FAIL : COMMIT_WILL_SUCCEED;
    commits->failures -= commits->failures > 0;
    commits->begun++;
    commits->batch_cancels =
        has_unreported_result(world) ? commits->cancelled_stamp : commits->stamp_number;
    world->engine.marks.alive_at = engine_now(&world->engine);
    if (commits->state == COMMIT_WILL_SUCCEED)
        disk_batch_init(&commits->batch, &world->engine);
    ledger_commit_begun(&world->engine);
}

static void make_durable(struct world *world)
{
    struct commits *commits = &world->commits;

    disk_apply(&world->disk, &commits->batch);
    commits->cancelled_stamp = commits->batch_cancels;
    commits->durable = commits->begun;
    world->downtime = GAP_CRASHED;
}

static void forget_commit(struct world *world)
{
    cancel(world, &world->commits.end_timer);
    disk_batch_destroy(&world->commits.batch);
    world->commits.state = COMMIT_IDLE;
}

static void end(struct world *world)
{
    struct commits *commits = &world->commits;

    commits->failing = commits->state == COMMIT_WILL_FAIL;
    if (!commits->failing)
        make_durable(world);
    forget_commit(world);
    if (commits->failing) {
        ledger_commit_failed(&world->engine);
        return;
    }
    world_remove_run_files(world);
    ledger_commit_succeeded(&world->engine);
}

static int64_t on_end(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    (void)loop, (void)id;
    end(data);
    return AE_NOMORE;
}

void commits_begin(struct world *world)
{
    if (world->commits.state != COMMIT_IDLE)
        return;
    int64_t ms = duration_ms(world);
    begin(world);
    if (ms > 0)
        world->commits.end_timer = aeCreateTimeEvent(world->loop, ms, on_end, world, NULL);
    else
        end(world);
}

static void write_stamp(struct commits *commits)
{
    commits->stamp_until = wall_latest(commits_stamp(commits), commits->next_stamp_until);
    commits->stamp_number++;
}

static int64_t on_stamped(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct world *world = data;

    (void)loop, (void)id;
    world->commits.stamp_timer = 0;
    write_stamp(&world->commits);
    ledger_stamped(&world->engine, world->commits.next_stamp_until);
    return AE_NOMORE;
}

static void stamp_if_wanted(struct world *world)
{
    struct commits *commits = &world->commits;

    if (!commits->failing || commits->stamp_timer || !ledger_wants_stamp(&world->engine))
        return;
    commits->next_stamp_until = engine_now(&world->engine);
    commits->stamp_timer =
        aeCreateTimeEvent(world->loop, duration_ms(world), on_stamped, world, NULL);
}

void commits_flush(struct world *world)
{
    if (world->commits.state != COMMIT_IDLE)
        end(world);
    begin(world);
    end(world);
}

static int64_t on_begin(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    (void)loop, (void)id;
    commits_begin(data);
    return AE_NOMORE;
}

static void begin_within(struct world *world, int64_t ms)
{
    aeTimeEventId *timer = &world->commits.begin_timer;

    if (!*timer)
        *timer = aeCreateTimeEvent(world->loop, ms, on_begin, world, NULL);
    else if (aeGetTimeEventDeadline(world->loop, *timer) > aeMonoNow(world->loop).ms + ms)
        aeRearmTimeEvent(world->loop, *timer, ms);
}

void commits_before_sleep(struct world *world)
{
    struct commits *commits = &world->commits;

    if (!commits->failing && ledger_need(&world->engine) == LEDGER_NOW)
        commits_begin(world);
    stamp_if_wanted(world);
    if (commits->state != COMMIT_IDLE)
        return;
    enum ledger_need need = ledger_need(&world->engine);
    if (commits->failing)
        begin_within(world, commits->unwritable ? UNWRITABLE_RETRY_MS : RETRY_MS);
    else if (need != LEDGER_NOTHING)
        begin_within(world, need == LEDGER_EVENTUALLY ? EVENTUALLY_MS : SOON_MS);
}

void commits_crash(struct world *world)
{
    struct commits *commits = &world->commits;

    if (commits->crash_lands && commits->state == COMMIT_WILL_SUCCEED)
        make_durable(world);
    if (commits->crash_lands && commits->stamp_timer)
        write_stamp(commits);
    forget_commit(world);
    cancel(world, &commits->begin_timer);
    cancel(world, &commits->stamp_timer);
    commits->failing = false;
}
