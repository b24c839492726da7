#include "daemon/commands/undo.h"

#include "engine/pipeline/backfill.h"
#include "engine/runs.h"

#define REFUSED "it was refused: the database could not be written"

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
    struct undo undo = {.kind = UNDO_PAUSE, .entry = entry};

    if (entry_has_own_pause(entry))
        undo.window = window_copy(&(struct window){.pause = entry_pause(entry)});
    return undo;
}

struct undo undo_of_resume(struct entry *entry)
{
    return (struct undo){.kind = entry_has_own_pause(entry) ? UNDO_RESUME : UNDO_LEAVE_WINDOWS,
                         .entry = entry,
                         .window = window_copy(&(struct window){.pause = entry_pause(entry)}),
                         .resumed_tick = entry_record(entry)->resumed_tick};
}

void undo_push(struct undo_log *log, struct undo undo)
{
    *ARRAY_PUSH(log->undos, log->count) = undo;
}

void undo_keep_pause(struct undo_log *log, const struct entry *entry)
{
    for (size_t i = 0; i < log->count; i++) {
        if (log->undos[i].kind == UNDO_PAUSE && log->undos[i].entry == entry)
            log->undos[i].kind = UNDO_NOTHING;
    }
}

void undo_forget(struct undo_log *log, int64_t commit)
{
    size_t durable = 0;

    for (; durable < log->count && log->undos[durable].commit <= commit; durable++) {
        free(log->undos[durable].text);
        window_destroy(&log->undos[durable].window);
    }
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
    case UNDO_NOTHING:
        break;
    case UNDO_PAUSE:
        if (undo->window.pause.from.ms)
            jobs_pause(engine, entry, &undo->window.pause);
        else if (entry_has_own_pause(entry))
            jobs_resume(engine, entry);
        break;
    case UNDO_RESUME:
        /* A pause that has been set since then stays. */
        if (!entry_has_own_pause(entry))
            jobs_pause(engine, entry, &undo->window.pause);
        break;
    case UNDO_LEAVE_WINDOWS:
        jobs_rejoin_windows(engine, entry, undo->resumed_tick);
        break;
    case UNDO_END_WINDOW:
        engine_add_window(engine, &undo->window);
        break;
    case UNDO_CAPACITY:
        engine_set_capacity(engine, &undo->capacity);
        break;
    case UNDO_BACKFILL:
        if (replays_find(engine, undo->run_id))
            backfill_cancel(engine, replays_find(engine, undo->run_id), REFUSED);
        break;
    case UNDO_RUN:
        runs_kill(engine, entry, undo->run_id, REFUSED);
    }
}

void undo_since(struct undo_log *log, size_t kept, struct engine *engine)
{
    while (log->count > kept) {
        struct undo *undo = &log->undos[--log->count];
        take_back(engine, undo);
        free(undo->text);
        window_destroy(&undo->window);
    }
}

void undo_all(struct undo_log *log, struct engine *engine)
{
    undo_since(log, 0, engine);
    undo_destroy(log);
}

void undo_destroy(struct undo_log *log)
{
    undo_forget(log, INT64_MAX);
}
