/* undo.h - remember how jobs were before clients changed them, until the commit is over. */
#pragma once

#include "engine/jobs.h"

enum undo_kind {
    UNDO_ADD,
    UNDO_DEFINITION,
    UNDO_PAUSE, /* only of a pause within a transaction */
    UNDO_RESUME,
    UNDO_LEAVE_WINDOWS,
    UNDO_END_WINDOW,
    UNDO_CAPACITY,
    UNDO_RUN,
    UNDO_BACKFILL, /* whose id is `run_id` */
    UNDO_NOTHING,
};

struct undo {
    enum undo_kind kind;
    int64_t commit;      /* the number of the one that holds the change */
    struct entry *entry; /* the engine keeps it until that commit has succeeded */
    char *text;          /* its named definition */
    bool was_done;
    struct window window; /* for UNDO_PAUSE and UNDO_RESUME, only its pause */
    int64_t resumed_tick;
    struct capacity capacity; /* whose name is `text` */
    const char *event;        /* its name, while a group of changes holds the event back */
    int64_t run_id;           /* of the run that was asked for, or the first after the change */
};

/* Oldest first. Zeroed, it is empty. */
struct undo_log {
    struct undo *undos;
    size_t count;
};

/* How the job is now, before a change of that kind. */
struct undo undo_of_definition(struct entry *entry);
struct undo undo_of_pause(struct entry *entry);
struct undo undo_of_resume(struct entry *entry);

/* Takes its text and its window. */
void undo_push(struct undo_log *log, struct undo undo);

/* The job has been paused for good, so its earlier pauses are no longer to be undone. */
void undo_keep_pause(struct undo_log *log, const struct entry *entry);

/* The changes up to this commit are durable. */
void undo_forget(struct undo_log *log, int64_t commit);

/* Take back every change, newest first: the later ones were made on top of those that failed. */
void undo_all(struct undo_log *log, struct engine *engine);

/* The same for the changes after the first `kept`. */
void undo_since(struct undo_log *log, size_t kept, struct engine *engine);

void undo_destroy(struct undo_log *log);

/* Of a job that a client has added. The settings' defaults are for the admin's jobs only. */
static inline struct origin undo_api_origin(uint32_t owner)
{
    return (struct origin){.source = SOURCE_API, .inherits = owner == OWNER_ADMIN};
}
