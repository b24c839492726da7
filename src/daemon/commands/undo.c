#include "daemon/commands/undo.h"

#include "engine/runs.h"

struct undo undo_of_definition(struct entry *entry)
{
    return (struct undo){.kind = UNDO_DEFINITION,
                         .entry = entry,
                         .was_done = entry->done,
                         .run_id = engine_of(entry)->marks.next_row_id,
                         .text = named_def_new(entry_name(entry), entry_def(entry))};
}

struct undo undo_of_pause(struct entry *entry)
{
    const struct record *record = entry_record(entry);

    return (struct undo){.kind = UNDO_PAUSE,
                         .entry = entry,
                         .until = record->paused_until,
                         .was_paused = entry_is_paused(entry),
                         .text = mem_strdup(record->pause_reason)};
}

void undo_push(struct undo_log *log, struct undo undo)
{
    *ARRAY_PUSH(log->undos, log->count) = undo;
}

void undo_forget(struct undo_log *log, int64_t commit)
{
    size_t durable = 0;

    while (durable < log->count && log->undos[durable].commit <= commit)
        free(log->undos[durable++].text);
    log->count -= durable;
    if (log->count > 0) {
        memmove(log->undos, log->undos + durable, log->count * sizeof(*log->undos));
    } else {
        free(log->undos);
        log->undos = NULL;
    }
}

static void take_back(struct engine *engine, struct undo *undo)
{
    struct entry *entry = undo->entry;

    switch (undo->kind) {
    case UNDO_ADD:
        if (!entry->gone)
            jobs_remove(engine, entry);
        break;
    case UNDO_DEFINITION:
        jobs_put_back(engine, entry->owner, undo->text, undo_api_origin(entry->owner),
                      undo->was_done, undo->run_id);
        undo->text = NULL;
        break;
    case UNDO_PAUSE:
        if (undo->was_paused)
            jobs_pause(engine, entry, undo->until, undo->text);
        else
            jobs_resume(engine, entry);
        break;
    case UNDO_RUN:
        runs_kill(engine, entry, undo->run_id, "it was refused: the database could not be written");
    }
}

void undo_all(struct undo_log *log, struct engine *engine)
{
    for (size_t i = log->count; i-- > 0;)
        take_back(engine, &log->undos[i]);
    undo_destroy(log);
}

void undo_destroy(struct undo_log *log)
{
    undo_forget(log, INT64_MAX);
}
