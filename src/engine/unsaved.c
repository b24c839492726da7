#include "engine/unsaved.h"

#include "engine/cluster.h"
#include "engine/pipeline/ends.h"
#include "engine/pipeline/inherit.h"

static void mark_job(struct engine *engine, struct entry *entry)
{
    if (!entry->unsaved)
        *ARRAY_PUSH(engine->unsaved_jobs, engine->unsaved_job_count) = entry;
    entry->unsaved = true;
}

void unsaved_job(struct engine *engine, struct entry *entry)
{
    mark_job(engine, entry);
    engine->unsaved_is_news = true;
}

static void move_cursor(struct entry *entry, const struct job *job, struct wall slot)
{
    entry->cursor = wall_latest(entry->cursor, slot);
    entry->done = job->at != NULL;
}

void unsaved_pass_slot(struct engine *engine, struct entry *entry, const struct job *job,
                       struct wall slot)
{
    move_cursor(entry, job, slot);
    unsaved_job(engine, entry);
}

void unsaved_pass_run(struct engine *engine, const struct run *run)
{
    move_cursor(run->entry, &run->job, run->row.slot);
    mark_job(engine, run->entry);
    /* Recovery moves the cursor over a claim whose run has started. */
    engine->unsaved_is_news |= run->row.result != RESULT_CLAIMED;
}

struct row unsaved_new_row(struct engine *engine, const struct entry *entry, enum trigger trigger,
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

void unsaved_detach(struct run *run)
{
    if (run->unsaved)
        run->unsaved->run = NULL;
    if (run->saving)
        run->saving->run = NULL;
    run->unsaved = run->saving = NULL;
    run->durable = DURABLE_NOTHING;
}

void unsaved_free_change(struct list *list, struct change *change)
{
    if (change->run && change->run->unsaved == change)
        change->run->unsaved = NULL;
    if (change->run && change->run->saving == change)
        change->run->saving = NULL;
    list_remove(list, &change->link);
    list_remove(&change->entry->activity->changes, &change->job_link);
    free((char *)change->row.reason);
    free(change->variables);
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
            unsaved_free_change(&engine->unsaved_rows, run->unsaved);
        run->unsaved = change;
        change->stored = run_has_row(run);
        change->older = run->saving;
    }
    list_append(&engine->unsaved_rows, &change->link);
    list_append(&entry_activity(entry)->changes, &change->job_link);
    return change;
}

void unsaved_put(struct engine *engine, struct run *run)
{
    queue(engine, run->entry, &run->row, run);
    engine->unsaved_is_news = true;
}

bool unsaved_start(struct engine *engine, struct run *run)
{
    queue(engine, run->entry, &run->row, run);
    if (run->durable == DURABLE_COVER)
        return true;
    engine->unsaved_is_news |= !change_covers(run->saving);
    list_node_move(&run->node,
                   change_covers(run->saving) ? &engine->committing : &engine->uncommitted);
    return false;
}

void unsaved_drop(struct engine *engine, struct run *run)
{
    if (run_has_row(run)) {
        unsaved_put(engine, run);
        run->unsaved->kind = CHANGE_DROP;
    } else if (run->unsaved) {
        unsaved_free_change(&engine->unsaved_rows, run->unsaved);
    }
}

bool unsaved_has_start(const struct entry *entry, struct wall slot)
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

/* Give an entry its values, which it takes. Those of the job's latest run are noted for a child
 * that asks for no particular slot. */
static void attach_variables(struct change *change, char *variables, bool is_latest)
{
    struct record *record = &change->entry->activity->record;

    change->variables = variables;
    if (variables)
        change->row.variables_bytes = (int64_t)strlen(variables);
    if (is_latest)
        record->variables_id = change->row.variables_bytes ? change->row.id : 0;
    record->has_had_variables |= change->row.variables_bytes > 0;
}

/* `step` is NULL unless the row is the last for its slot of a job in a pipeline. */
static void queue_final(struct engine *engine, struct entry *entry, struct step *step,
                        bool is_elsewhere, const struct row *row, struct run *run)
{
    char *variables =
        row->retry_id || is_elsewhere ? NULL : inherit_for_entry(engine, step, row, run);
    bool tally = result_is_idle(row->result) && !row->started.ms &&
                 trigger_is_scheduled(row->trigger) && row->attempt == 1 && !variables &&
                 !(step && row->fence);
    struct change *change = queue(engine, entry, row, run);

    change->kind = tally ? CHANGE_TALLY : CHANGE_PUT;
    change->row.variables_bytes = 0;
    attach_variables(change, variables, !is_elsewhere);
}

void unsaved_close(struct engine *engine, struct entry *entry, const struct job *job,
                   const struct row *row, struct run *run)
{
    struct activity *activity = entry_activity(entry);
    struct record *record = &activity->record;
    bool idle = result_is_idle(row->result);
    struct step *step = row->retry_id ? NULL : graph_find(engine, entry);

    queue_final(engine, entry, step, ends_elsewhere(job, row), row, run);
    if (engine->host->report)
        engine->host->report(engine->context, entry, job, row);
    if (!cluster_has_result_elsewhere(job, row) && !(run && run->is_aside)) {
        if (!idle || record_result(record, 0) != row->result)
            record_add_result(record, row->result);
        if (!ends_elsewhere(job, row))
            record->last_run = row->started.ms       ? row->started
                               : row_is_planned(row) ? row->due
                                                     : row->last_slot;
    }
    if (row->started.ms)
        record->last_duration_ms = row->duration_ms;
    activity->totals[row->result] += (uint32_t)row->count;
    if (step && !engine->host->find_result)
        graph_remember(step, row);
    if (step)
        ends_note(engine, step, job, row, run ? run->step_run : NULL);
    unsaved_job(engine, entry);
}

void unsaved_copy(struct engine *engine, struct entry *entry, const struct row *row,
                  const char *variables)
{
    attach_variables(queue(engine, entry, row, NULL), mem_strdup(variables),
                     row->started.ms >= entry_record(entry)->last_run.ms);
    unsaved_job(engine, entry);
}

void unsaved_destroy(struct engine *engine)
{
    LIST_EACH (change, &engine->unsaved_rows, struct change, link)
        unsaved_free_change(&engine->unsaved_rows, change);
    LIST_EACH (change, &engine->saving_rows, struct change, link)
        unsaved_free_change(&engine->saving_rows, change);
    free(engine->unsaved_jobs);
    free(engine->saving_jobs);
}
