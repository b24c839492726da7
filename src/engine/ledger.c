#include "engine/ledger.h"

#include <assert.h>

#include "engine/pipeline/ends.h"
#include "engine/runs.h"

/* One commit in some dozens also waits for a checkpoint, and takes this many syncs in all. */
#define CHECKPOINT_SYNCS 4

/* With each faster commit, the estimate falls by this part of the difference. */
#define ESTIMATE_DECAY 16

/* A claim may have to wait for the commit in flight, a checkpoint and its own commit. */
#define LEAD_SYNCS 6
#define LEAD_SLOW_MAX_MS (30 * SECOND_MS)

enum ledger_need ledger_need(const struct engine *engine)
{
    if (engine->uncommitted.count > 0 || engine->unsaved_is_urgent)
        return LEDGER_NOW;
    if (engine->windows.unsaved || engine->capacities.unsaved || engine->replays.unsaved.count > 0)
        return LEDGER_SOON;
    if (engine->pipelines.ends_are_stored && !engine->pipelines.ends.first)
        return LEDGER_SOON;
    if (engine->unsaved_job_count == 0 && engine->unsaved_rows.count == 0)
        return LEDGER_NOTHING;
    return engine->unsaved_is_news ? LEDGER_SOON : LEDGER_EVENTUALLY;
}

bool ledger_has_row(const struct run *run)
{
    return run_has_row(run);
}

static void move_runs(struct list *from, struct list *to)
{
    LIST_EACH (run, from, struct run, node.link)
        list_node_move(&run->node, to);
}

void ledger_commit_begun(struct engine *engine)
{
    assert(engine->saving_rows.count == 0 && engine->saving_job_count == 0);
    engine->commit_began = aeMonoNow(engine->loop);
    engine->saving_rows = engine->unsaved_rows;
    engine->unsaved_rows = (struct list){0};
    LIST_EACH (change, &engine->saving_rows, struct change, link) {
        struct run *run = change->run;
        if (!run)
            continue;
        run->saving = change;
        run->unsaved = NULL;
        if (!change_covers(change) && run->durable == DURABLE_COVER)
            run->durable = DURABLE_ROW;
    }
    for (size_t i = 0; i < engine->unsaved_job_count; i++) {
        struct entry *entry = engine->unsaved_jobs[i];
        *ARRAY_PUSH(engine->saving_jobs, engine->saving_job_count) =
            (struct saving_job){entry, entry->unsaved_def};
        entry->unsaved = entry->unsaved_def = false;
    }
    free(engine->unsaved_jobs);
    engine->unsaved_jobs = NULL;
    engine->unsaved_job_count = 0;
    engine->unsaved_is_news = engine->unsaved_is_urgent = false;
    engine->windows.saving = engine->windows.unsaved;
    engine->windows.unsaved = false;
    engine->pipelines.ends_were_stored = engine->pipelines.ends_are_stored;
    engine->pipelines.ends_are_stored = engine->pipelines.ends.count > 0;
    engine->capacities.saving = engine->capacities.unsaved;
    engine->capacities.unsaved = false;
    replays_commit_begun(&engine->replays);
    move_runs(&engine->uncommitted, &engine->committing);
}

/* A single slow commit may have met a checkpoint. Two in a row show a slow disk. */
static void time_commit(struct engine *engine)
{
    int64_t took_ms = aeMonoNow(engine->loop).ms - engine->commit_began.ms;
    int64_t sync_ms = MAX(MIN(took_ms, engine->last_commit_ms), took_ms / CHECKPOINT_SYNCS);
    int64_t excess_ms = engine->commit_ms - sync_ms;

    engine->last_commit_ms = took_ms;
    if (excess_ms > 0)
        engine->commit_ms -= (excess_ms + ESTIMATE_DECAY - 1) / ESTIMATE_DECAY;
    else
        engine->commit_ms = MIN(sync_ms, LEAD_SLOW_MAX_MS / LEAD_SYNCS);
}

/* The lead grows by more than is needed, since every growth means a visit to all jobs. */
static void adjust_lead(struct engine *engine)
{
    int64_t needed_ms = LEAD_SYNCS * engine->commit_ms;
    int64_t ample_ms = MIN(needed_ms + needed_ms / 4, LEAD_SLOW_MAX_MS);

    if (needed_ms > MAX(engine->commit_lead_ms, LEAD_MIN_MS)) {
        engine->commit_lead_ms = ample_ms;
        engine_lead_grew(engine);
    } else {
        engine->commit_lead_ms = MIN(engine->commit_lead_ms, ample_ms);
    }
}

static void end_commit(struct engine *engine)
{
    free(engine->saving_jobs);
    engine->saving_jobs = NULL;
    engine->saving_job_count = 0;
    time_commit(engine);
    adjust_lead(engine);
}

int64_t ledger_commit_ms(const struct engine *engine)
{
    return engine->commit_ms;
}

void ledger_commit_succeeded(struct engine *engine)
{
    LIST_EACH (change, &engine->saving_rows, struct change, link) {
        if (change->run)
            change->run->durable = change_covers(change) ? DURABLE_COVER : DURABLE_ROW;
        unsaved_free_change(&engine->saving_rows, change);
    }
    LIST_EACH (change, &engine->unsaved_rows, struct change, link)
        change->older = NULL;
    LIST_EACH (run, &engine->committing, struct run, node.link)
        runs_launch(engine, run);
    /* The end of a run marks its job, so a job with no run and no mark has no change either. */
    for (size_t i = 0; i < engine->saving_job_count; i++) {
        struct entry *entry = engine->saving_jobs[i].entry;
        if (entry->gone && !entry->unsaved && !(entry->activity && entry->activity->runs.count))
            registry_remove(&engine->jobs, entry);
    }
    replays_commit_ended(&engine->replays, true);
    engine->has_unstamped_one_shot &= engine->unsaved_job_count > 0;
    end_commit(engine);
}

static void take_back_rows(struct engine *engine)
{
    LIST_EACH (change, &engine->unsaved_rows, struct change, link) {
        if (change->older) {
            change->stored = change->older->stored;
            unsaved_free_change(&engine->saving_rows, change->older);
            change->older = NULL;
        }
        list_remove(&engine->unsaved_rows, &change->link);
        list_append(&engine->saving_rows, &change->link);
    }
    engine->unsaved_rows = engine->saving_rows;
    engine->saving_rows = (struct list){0};
    LIST_EACH (change, &engine->unsaved_rows, struct change, link) {
        if (change->run) {
            change->run->unsaved = change;
            change->run->saving = NULL;
        } else if (!change->stored && change->kind == CHANGE_DROP) {
            unsaved_free_change(&engine->unsaved_rows, change);
        }
    }
}

static void drop_excess_rows(struct engine *engine)
{
    LIST_EACH (change, &engine->unsaved_rows, struct change, link) {
        if (engine->unsaved_rows.count <= LEDGER_MAX_ROWS)
            break;
        if (!change->run && !change->stored) {
            unsaved_free_change(&engine->unsaved_rows, change);
            engine->dropped_rows++;
        }
    }
}

void ledger_commit_failed(struct engine *engine)
{
    take_back_rows(engine);
    drop_excess_rows(engine);
    for (size_t i = 0; i < engine->saving_job_count; i++) {
        unsaved_job(engine, engine->saving_jobs[i].entry);
        engine->saving_jobs[i].entry->unsaved_def |= engine->saving_jobs[i].with_def;
    }
    engine->unsaved_is_news = true;
    engine->windows.unsaved |= engine->windows.saving;
    engine->pipelines.ends_are_stored = engine->pipelines.ends_were_stored;
    engine->capacities.unsaved |= engine->capacities.saving;
    replays_commit_ended(&engine->replays, false);
    move_runs(&engine->uncommitted, &engine->committing);
    move_runs(&engine->committing, &engine->uncommitted);
    end_commit(engine);
}

void ledger_save_all(struct engine *engine)
{
    struct entry *entry;

    engine->windows.unsaved = engine->capacities.unsaved = true;
    replays_save_all(engine);
    for (uint32_t position = 0; (entry = registry_next_any(&engine->jobs, &position));) {
        entry->unsaved_def = true;
        unsaved_job(engine, entry);
        if (!entry->activity)
            continue;
        LIST_EACH (run, &entry->activity->runs, struct run, job_link)
            unsaved_put(engine, run);
        LIST_EACH (run, &entry->activity->claims, struct run, job_link)
            unsaved_put(engine, run);
    }
}

/* The commit stamp tells the next daemon that every run due by its time may have started. After the
 * clock is set back, a run can be due later than that. Such a run must wait for a real commit. */
static bool may_go_unrecorded(const struct run *run, struct wall until)
{
    return run->row.due.ms <= until.ms && !run->job.at &&
           trigger_traits[run->row.trigger].recurring;
}

static bool any_may_go_unrecorded(const struct list *runs, struct wall until)
{
    LIST_EACH (run, runs, struct run, node.link) {
        if (may_go_unrecorded(run, until))
            return true;
    }
    return false;
}

bool ledger_wants_stamp(const struct engine *engine)
{
    return engine->has_unstamped_one_shot ||
           any_may_go_unrecorded(&engine->committing, engine_now(engine)) ||
           any_may_go_unrecorded(&engine->uncommitted, engine_now(engine));
}

static void launch_unrecorded(struct engine *engine, struct list *runs, struct wall until)
{
    LIST_EACH (run, runs, struct run, node.link) {
        if (may_go_unrecorded(run, until))
            runs_launch(engine, run);
    }
}

void ledger_stamped(struct engine *engine, struct wall until)
{
    engine->has_unstamped_one_shot = false;
    launch_unrecorded(engine, &engine->committing, until);
    launch_unrecorded(engine, &engine->uncommitted, until);
    drop_excess_rows(engine);
}
