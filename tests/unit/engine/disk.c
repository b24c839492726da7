#include "unit/engine/disk.h"

#include "base/hash.h"

#define PAGE_ROWS 256

static void add_end(struct disk_ends *ends, struct slot_end end)
{
    end.name = mem_strdup(end.name);
    end.reason = mem_strdup(end.reason);
    *ARRAY_PUSH(ends->items, ends->count) = end;
}

static void clear_ends(struct disk_ends *ends)
{
    for (size_t i = 0; i < ends->count; i++) {
        free((char *)ends->items[i].name);
        free((char *)ends->items[i].reason);
    }
    free(ends->items);
    *ends = (struct disk_ends){0};
}

static void add_replay(struct disk_replays *replays, struct saved_replay saved, bool is_dropped)
{
    saved.name = is_dropped ? NULL : mem_strdup(saved.name);
    saved.env = "";
    *ARRAY_PUSH(replays->items, replays->count) = saved;
}

static void save_replay(struct disk_replays *replays, const struct saved_replay *saved)
{
    for (size_t i = 0; i < replays->count; i++) {
        if (replays->items[i].id == saved->id) {
            free((char *)replays->items[i].name);
            replays->items[i] = replays->items[--replays->count];
            break;
        }
    }
    if (saved->name)
        add_replay(replays, *saved, false);
}

static void destroy_replays(struct disk_replays *replays)
{
    for (size_t i = 0; i < replays->count; i++)
        free((char *)replays->items[i].name);
    free(replays->items);
}

void disk_destroy(struct disk *disk)
{
    destroy_replays(&disk->replays);
    clear_ends(&disk->ends);
    for (size_t i = 0; i < disk->job_count; i++) {
        free(disk->jobs[i].named);
        free(disk->jobs[i].record.pause_reason);
        free(disk->jobs[i].record.former_parents);
        free(disk->jobs[i].row_ids);
        index_destroy(&disk->jobs[i].by_slot);
    }
    for (size_t i = 0; i < disk->page_count; i++) {
        for (size_t j = 0; j < PAGE_ROWS; j++)
            free((char *)disk->pages[i][j].reason);
        free(disk->pages[i]);
    }
    free(disk->jobs);
    free(disk->pages);
    windows_destroy(&disk->windows);
}

void disk_copy_windows(struct windows *to, const struct windows *from)
{
    windows_destroy(to);
    WINDOWS_EACH (window, from)
        windows_insert(to, window);
}

struct row *disk_row(struct disk *disk, int64_t id)
{
    while (disk->page_count <= (size_t)id / PAGE_ROWS)
        *ARRAY_PUSH(disk->pages, disk->page_count) = mem_zalloc(PAGE_ROWS * sizeof(struct row));
    return &disk->pages[id / PAGE_ROWS][id % PAGE_ROWS];
}

static struct disk_job copy_job(const struct entry *entry)
{
    struct disk_job job = {
        .named = entry->unsaved_def ? named_def_new(entry_name(entry), entry_def(entry)) : NULL,
        .saved = {.id = entry->id,
                  .owner = entry->owner,
                  .origin = {entry->source, entry->line, entry->inherits},
                  .cursor = entry->cursor,
                  .done = entry->done,
                  .gone = entry->gone},
        .record = *entry_record(entry),
    };

    job.record.pause_reason = mem_strdup(job.record.pause_reason);
    job.record.former_parents = mem_strdup(job.record.former_parents);
    return job;
}

void disk_batch_init(struct disk_batch *batch, const struct engine *engine)
{
    *batch = (struct disk_batch){
        .jobs = mem_resize(NULL, engine->unsaved_job_count, sizeof(*batch->jobs)),
        .changes = mem_resize(NULL, engine->unsaved_rows.count, sizeof(*batch->changes)),
        .marks = engine->marks,
    };
    batch->has_ends = ends_are_unsaved(engine);
    ENDS_EACH (queued, engine)
        add_end(&batch->ends, queued->end);
    REPLAYS_EACH_UNSAVED (replay, engine)
        add_replay(&batch->replays, replay->saved, replay->is_dropped);
    disk_copy_windows(&batch->windows, &engine->windows);
    batch->windows.unsaved = engine->windows.unsaved;
    for (size_t i = 0; i < engine->unsaved_job_count; i++)
        batch->jobs[batch->job_count++] = copy_job(engine->unsaved_jobs[i]);
    LIST_EACH (change, &engine->unsaved_rows, struct change, link) {
        batch->changes[batch->change_count] = *change;
        batch->changes[batch->change_count++].row.reason = mem_strdup(change->row.reason);
    }
}

void disk_batch_destroy(struct disk_batch *batch)
{
    for (size_t i = 0; i < batch->job_count; i++) {
        free(batch->jobs[i].named);
        free(batch->jobs[i].record.pause_reason);
        free(batch->jobs[i].record.former_parents);
    }
    for (size_t i = 0; i < batch->change_count; i++)
        free((char *)batch->changes[i].row.reason);
    free(batch->jobs);
    free(batch->changes);
    clear_ends(&batch->ends);
    destroy_replays(&batch->replays);
    windows_destroy(&batch->windows);
    *batch = (struct disk_batch){0};
}

static void save_job(struct disk *disk, const struct disk_job *copy)
{
    while (disk->job_count <= copy->saved.id)
        *ARRAY_PUSH(disk->jobs, disk->job_count) = (struct disk_job){0};
    struct disk_job *job = &disk->jobs[copy->saved.id];
    struct origin origin = job->saved.origin;

    job->saved = copy->saved;
    if (copy->named) {
        free(job->named);
        job->named = named_def_new(copy->named, named_def(copy->named));
    } else {
        job->saved.origin = origin;
    }
    free(job->record.pause_reason);
    free(job->record.former_parents);
    job->record = copy->record;
    job->record.pause_reason = mem_strdup(copy->record.pause_reason);
    job->record.former_parents = mem_strdup(copy->record.former_parents);
}

static bool join_previous(struct disk *disk, const struct row *row)
{
    const struct disk_job *job = &disk->jobs[row->job_id];

    for (size_t i = job->row_count; i-- > 0;) {
        struct row *previous = disk_row(disk, job->row_ids[i]);
        if (!previous->result || previous->slot.ms >= row->slot.ms)
            continue;
        if (previous->result != row->result || previous->era != row->era || previous->attempt > 1 ||
            !trigger_is_scheduled(previous->trigger) || strcmp(previous->reason, row->reason) != 0)
            return false;
        previous->count += row->count;
        previous->last_slot = wall_latest(previous->last_slot, row->last_slot);
        return true;
    }
    return false;
}

static void save_row(struct disk *disk, const struct change *change)
{
    struct disk_job *job = &disk->jobs[change->row.job_id];
    struct row *row = disk_row(disk, change->row.id);

    if (change->kind == CHANGE_DROP ||
        (change->kind == CHANGE_TALLY && join_previous(disk, &change->row))) {
        row->result = change->stored ? RESULT_NONE : row->result;
        return;
    }
    if (!row->id)
        *ARRAY_PUSH(job->row_ids, job->row_count) = change->row.id;
    free((char *)row->reason);
    *row = change->row;
    row->reason = mem_strdup(change->row.reason);
}

void disk_apply(struct disk *disk, const struct disk_batch *batch)
{
    for (size_t i = 0; i < batch->job_count; i++)
        save_job(disk, &batch->jobs[i]);
    for (size_t i = 0; i < batch->change_count; i++)
        save_row(disk, &batch->changes[i]);
    if (batch->windows.unsaved)
        disk_copy_windows(&disk->windows, &batch->windows);
    if (batch->has_ends)
        clear_ends(&disk->ends);
    for (size_t i = 0; i < batch->ends.count; i++)
        add_end(&disk->ends, batch->ends.items[i]);
    for (size_t i = 0; i < batch->replays.count; i++)
        save_replay(&disk->replays, &batch->replays.items[i]);
    disk->marks = batch->marks;
}

struct disk_job *disk_find(struct disk *disk, uint32_t owner, const char *name)
{
    for (size_t i = 0; i < disk->job_count; i++) {
        struct disk_job *job = &disk->jobs[i];
        if (job->named && job->saved.owner == owner && strcmp(job->named, name) == 0)
            return job;
    }
    return NULL;
}

struct entry *disk_restore(const struct disk_job *job, struct engine *engine)
{
    struct saved_job saved = job->saved;

    saved.name = job->named;
    saved.def = named_def(job->named);
    saved.record = &job->record;
    return jobs_restore(engine, &saved);
}

bool disk_was_started(struct disk *disk, uint32_t job_id, struct wall slot)
{
    if (job_id >= disk->job_count)
        return false;
    struct disk_job *job = &disk->jobs[job_id];
    for (; job->indexed < job->row_count; job->indexed++) {
        const struct row *row = disk_row(disk, job->row_ids[job->indexed]);
        index_add(&job->by_slot, hash_number(0, (uint64_t)row->slot.ms), (uint32_t)row->id);
    }
    uint64_t hash = hash_number(0, (uint64_t)slot.ms);
    for (uint32_t probe = 0, id; index_next(&job->by_slot, hash, &probe, &id);) {
        const struct row *row = disk_row(disk, id);
        if (row->result && row->slot.ms == slot.ms && trigger_is_scheduled(row->trigger) &&
            (row->started.ms || row->result == RESULT_WAITING))
            return true;
    }
    return false;
}

void disk_find_result(struct disk *disk, uint32_t job_id, struct wall from, struct wall until,
                      struct slot_result *found)
{
    for (size_t i = 0; job_id < disk->job_count && i < disk->jobs[job_id].row_count; i++) {
        const struct row *row = disk_row(disk, disk->jobs[job_id].row_ids[i]);
        if (row->slot.ms < until.ms && row->last_slot.ms >= from.ms)
            slot_result_offer(found, row);
    }
}
