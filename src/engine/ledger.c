#include "engine/ledger.h"

#include "engine/runs.h"

/* Room for more than this is given back after the commit. */
#define LEDGER_MANY_JOBS 1024

bool ledger_is_empty(const struct engine *engine)
{
    return engine->unsaved_job_count == 0 && engine->unsaved_rows.count == 0;
}

bool ledger_is_urgent(const struct engine *engine)
{
    return engine->uncommitted.count > 0;
}

void ledger_job(struct engine *engine, struct entry *entry)
{
    if (!entry->unsaved)
        *ARRAY_PUSH(engine->unsaved_jobs, engine->unsaved_job_count) = entry;
    entry->unsaved = true;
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
    run->unsaved = NULL;
}

static void change_free(struct engine *engine, struct change *change)
{
    if (change->run)
        change->run->unsaved = NULL;
    list_remove(&engine->unsaved_rows, &change->link);
    free((char *)change->row.reason);
    free(change);
}

/* A run has one change in the queue: the latest, in the place of the latest. */
static struct change *queue(struct engine *engine, const struct row *row, struct run *run)
{
    struct change *change = mem_resize(NULL, 1, sizeof(*change));

    *change = (struct change){.row = *row, .run = run, .stored = run && run->stored};
    change->row.reason = mem_strdup(row->reason);
    if (run && run->unsaved)
        change_free(engine, run->unsaved);
    if (run)
        run->unsaved = change;
    list_append(&engine->unsaved_rows, &change->link);
    return change;
}

void ledger_put(struct engine *engine, struct run *run)
{
    run->covered &= run->row.result != RESULT_WAITING;
    queue(engine, &run->row, run);
}

void ledger_drop(struct engine *engine, struct run *run)
{
    if (run->stored)
        queue(engine, &run->row, run)->kind = CHANGE_DROP;
    else if (run->unsaved)
        change_free(engine, run->unsaved);
}

void ledger_close(struct engine *engine, struct entry *entry, const struct job *job,
                  const struct row *row, struct run *run)
{
    struct activity *activity = entry_activity(entry);
    struct record *record = &activity->record;
    bool idle = row->result == RESULT_SKIPPED || row->result == RESULT_MISSED;
    bool tally = idle && trigger_is_scheduled(row->trigger) && row->attempt == 1;

    queue(engine, row, run)->kind = tally ? CHANGE_TALLY : CHANGE_PUT;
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
    activity->totals[row->result - RESULT_OK] += (uint32_t)row->count;
    ledger_job(engine, entry);
}

void ledger_saved(struct engine *engine)
{
    LIST_EACH (change, &engine->unsaved_rows, struct change, link) {
        if (change->run) {
            change->run->stored = true;
            change->run->covered = change->row.result != RESULT_WAITING;
        }
        change_free(engine, change);
    }
    for (size_t i = 0; i < engine->unsaved_job_count; i++) {
        struct entry *entry = engine->unsaved_jobs[i];
        entry->unsaved = entry->unsaved_def = false;
        if (entry->gone && !(entry->activity && entry->activity->runs.count))
            registry_remove(&engine->jobs, entry);
    }
    if (engine->unsaved_job_count > LEDGER_MANY_JOBS) {
        free(engine->unsaved_jobs);
        engine->unsaved_jobs = NULL;
    }
    engine->unsaved_job_count = 0;
    LIST_EACH (run, &engine->uncommitted, struct run, node.link)
        runs_launch(engine, run);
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

/* The marker stands only for what is due by now, which after a step back not every run is. */
static bool may_go_unrecorded(const struct engine *engine, const struct run *run)
{
    return run->row.due.ms <= engine_now(engine).ms && !run->job.at &&
           run->row.trigger != TRIGGER_MANUAL && run->row.trigger != TRIGGER_BOOT;
}

bool ledger_wants_mark(const struct engine *engine)
{
    LIST_EACH (run, &engine->uncommitted, struct run, node.link) {
        if (may_go_unrecorded(engine, run))
            return true;
    }
    return false;
}

void ledger_not_saved(struct engine *engine, bool marked)
{
    LIST_EACH (run, &engine->uncommitted, struct run, node.link) {
        if (marked && may_go_unrecorded(engine, run))
            runs_launch(engine, run);
    }
    LIST_EACH (change, &engine->unsaved_rows, struct change, link) {
        if (engine->unsaved_rows.count <= LEDGER_MAX_ROWS)
            break;
        if (!change->run && !change->stored) {
            change_free(engine, change);
            engine->dropped_rows++;
        }
    }
}

void ledger_destroy(struct engine *engine)
{
    LIST_EACH (change, &engine->unsaved_rows, struct change, link)
        change_free(engine, change);
    free(engine->unsaved_jobs);
}
