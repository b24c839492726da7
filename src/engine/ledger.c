#include "engine/ledger.h"

#include <assert.h>

#include "engine/runs.h"
#include "engine/slots.h"

/* One commit in some dozens also waits for a checkpoint, and takes this many syncs in all. */
#define CHECKPOINT_SYNCS 4

/* With each faster commit, the estimate falls by this part of the difference. */
#define ESTIMATE_DECAY 16
#define ESTIMATE_MAX_MS (5 * SECOND_MS)

enum ledger_need ledger_need(const struct engine *engine)
{
    if (engine->uncommitted.count > 0)
        return LEDGER_NOW;
    if (engine->unsaved_job_count == 0 && engine->unsaved_rows.count == 0)
        return LEDGER_NOTHING;
    return engine->unsaved_is_news ? LEDGER_SOON : LEDGER_EVENTUALLY;
}

static void mark_job(struct engine *engine, struct entry *entry)
{
    if (!entry->unsaved)
        *ARRAY_PUSH(engine->unsaved_jobs, engine->unsaved_job_count) = entry;
    entry->unsaved = true;
}

void ledger_job(struct engine *engine, struct entry *entry)
{
    mark_job(engine, entry);
    engine->unsaved_is_news = true;
}

static bool covers(const struct change *change)
{
    return change && change->row.result != RESULT_WAITING;
}

void ledger_cursor(struct engine *engine, const struct run *run)
{
    mark_job(engine, run->entry);
    engine->unsaved_is_news |= run->row.result != RESULT_CLAIMED;
}

bool ledger_has_row(const struct run *run)
{
    return run->durable != DURABLE_NOTHING || run->saving;
}

struct row ledger_new_row(struct engine *engine, const struct entry *entry, enum trigger trigger,
                          struct wall slot)
{
    return (struct row){
        .id = engine->marks.next_row_id++,
        .job_id = entry->id,
        .owner = entry->owner,
        .era = (uint32_t)engine->marks.era,
        .trigger = trigger,
        .attempt = 1,
        .count = 1,
        .slot = slot,
        .last_slot = slot,
        .due = slot,
        .exit_code = -1,
    };
}

void ledger_detach(struct run *run)
{
    if (run->unsaved)
        run->unsaved->run = NULL;
    if (run->saving)
        run->saving->run = NULL;
    run->unsaved = run->saving = NULL;
    run->durable = DURABLE_NOTHING;
}

static void change_free(struct list *list, struct change *change)
{
    if (change->run && change->run->unsaved == change)
        change->run->unsaved = NULL;
    if (change->run && change->run->saving == change)
        change->run->saving = NULL;
    list_remove(list, &change->link);
    list_remove(&change->entry->activity->changes, &change->job_link);
    free((char *)change->row.reason);
    free(change);
}

/* A run has one change in the queue: the latest, in the place of the latest. */
static struct change *queue(struct engine *engine, struct entry *entry, const struct row *row,
                            struct run *run)
{
    struct change *change = mem_resize(NULL, 1, sizeof(*change));

    *change = (struct change){.row = *row, .entry = entry, .run = run};
    change->row.reason = mem_strdup(row->reason);
    if (run) {
        if (run->unsaved)
            change_free(&engine->unsaved_rows, run->unsaved);
        run->unsaved = change;
        change->stored = ledger_has_row(run);
        change->older = run->saving;
    }
    list_append(&engine->unsaved_rows, &change->link);
    list_append(&entry_activity(entry)->changes, &change->job_link);
    return change;
}

void ledger_put(struct engine *engine, struct run *run)
{
    queue(engine, run->entry, &run->row, run);
    engine->unsaved_is_news = true;
}

bool ledger_start(struct engine *engine, struct run *run)
{
    queue(engine, run->entry, &run->row, run);
    if (run->durable == DURABLE_COVER)
        return true;
    engine->unsaved_is_news |= !covers(run->saving);
    list_node_move(&run->node, covers(run->saving) ? &engine->committing : &engine->uncommitted);
    return false;
}

void ledger_drop(struct engine *engine, struct run *run)
{
    if (ledger_has_row(run)) {
        ledger_put(engine, run);
        run->unsaved->kind = CHANGE_DROP;
    } else if (run->unsaved) {
        change_free(&engine->unsaved_rows, run->unsaved);
    }
}

bool ledger_was_started(const struct entry *entry, struct wall slot)
{
    if (!entry->activity)
        return false;
    LIST_EACH (change, &entry->activity->changes, struct change, job_link) {
        const struct row *row = &change->row;
        if (row->slot.ms == slot.ms && row->started.ms && trigger_is_scheduled(row->trigger))
            return true;
    }
    return false;
}

void ledger_close(struct engine *engine, struct entry *entry, const struct job *job,
                  const struct row *row, struct run *run)
{
    struct activity *activity = entry_activity(entry);
    struct record *record = &activity->record;
    bool idle = result_is_idle(row->result);
    bool tally = idle && trigger_is_scheduled(row->trigger) && row->attempt == 1;

    queue(engine, entry, row, run)->kind = tally ? CHANGE_TALLY : CHANGE_PUT;
    if (engine->host->report)
        engine->host->report(engine->context, entry, job, row);
    /* In a cluster a slot that is skipped here has, as a rule, its result from another host. */
    if (!(job->cluster && row->result == RESULT_SKIPPED)) {
        if (!idle || record_result(record, 0) != row->result)
            record_add_result(record, row->result);
        record->last_run = row->started.ms ? row->started : row->last_slot;
    }
    if (row->started.ms)
        record->last_duration_ms = row->duration_ms;
    activity->totals[row->result] += (uint32_t)row->count;
    ledger_job(engine, entry);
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
        if (!covers(change) && run->durable == DURABLE_COVER)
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
    engine->unsaved_is_news = false;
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
        engine->commit_ms = MIN(sync_ms, ESTIMATE_MAX_MS);
}

static void end_commit(struct engine *engine)
{
    free(engine->saving_jobs);
    engine->saving_jobs = NULL;
    engine->saving_job_count = 0;
    time_commit(engine);
    slots_follow_commits(engine);
}

int64_t ledger_commit_ms(const struct engine *engine)
{
    return engine->commit_ms;
}

void ledger_commit_succeeded(struct engine *engine)
{
    LIST_EACH (change, &engine->saving_rows, struct change, link) {
        if (change->run)
            change->run->durable = covers(change) ? DURABLE_COVER : DURABLE_ROW;
        change_free(&engine->saving_rows, change);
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
    end_commit(engine);
}

static void take_back_rows(struct engine *engine)
{
    LIST_EACH (change, &engine->unsaved_rows, struct change, link) {
        if (change->older) {
            change->stored = change->older->stored;
            change_free(&engine->saving_rows, change->older);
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
            change_free(&engine->unsaved_rows, change);
        }
    }
}

static void drop_excess_rows(struct engine *engine)
{
    LIST_EACH (change, &engine->unsaved_rows, struct change, link) {
        if (engine->unsaved_rows.count <= LEDGER_MAX_ROWS)
            break;
        if (!change->run && !change->stored) {
            change_free(&engine->unsaved_rows, change);
            engine->dropped_rows++;
        }
    }
}

void ledger_commit_failed(struct engine *engine)
{
    take_back_rows(engine);
    drop_excess_rows(engine);
    for (size_t i = 0; i < engine->saving_job_count; i++) {
        mark_job(engine, engine->saving_jobs[i].entry);
        engine->saving_jobs[i].entry->unsaved_def |= engine->saving_jobs[i].with_def;
    }
    engine->unsaved_is_news = true;
    move_runs(&engine->uncommitted, &engine->committing);
    move_runs(&engine->committing, &engine->uncommitted);
    end_commit(engine);
}

void ledger_save_all(struct engine *engine)
{
    struct entry *entry;

    for (uint32_t position = 0; (entry = registry_next_any(&engine->jobs, &position));) {
        entry->unsaved_def = true;
        ledger_job(engine, entry);
        if (!entry->activity)
            continue;
        LIST_EACH (run, &entry->activity->runs, struct run, job_link)
            ledger_put(engine, run);
        LIST_EACH (run, &entry->activity->claims, struct run, job_link)
            ledger_put(engine, run);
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
    return any_may_go_unrecorded(&engine->committing, engine_now(engine)) ||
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
    launch_unrecorded(engine, &engine->committing, until);
    launch_unrecorded(engine, &engine->uncommitted, until);
    drop_excess_rows(engine);
}

void ledger_destroy(struct engine *engine)
{
    LIST_EACH (change, &engine->unsaved_rows, struct change, link)
        change_free(&engine->unsaved_rows, change);
    LIST_EACH (change, &engine->saving_rows, struct change, link)
        change_free(&engine->saving_rows, change);
    free(engine->unsaved_jobs);
    free(engine->saving_jobs);
}
