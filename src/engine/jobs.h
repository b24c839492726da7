/* jobs.h - jobs come, change, pause and go. The caller has checked each definition. */
#pragma once

#include "engine/engine.h"

struct origin {
    uint32_t source, line;
    bool inherits; /* the settings' defaults apply */
};

/* A job as it is stored. */
struct saved_job {
    const char *name, *def;
    uint32_t id, owner;
    struct origin origin;
    struct wall cursor;
    bool done, gone;
    const struct record *record; /* NULL if it has never had one */
};

/* If the job is one of at(1) and has had its slot, the result of that; or else RESULT_NONE. The id
 * is set only if the entry has values. */
static inline struct slot_result jobs_spent_result(const char *def, bool done,
                                                   const struct record *record)
{
    if (!done || !record || !def_get(def, FIELD_QUEUE))
        return (struct slot_result){0};
    return (struct slot_result){.result = record_result(record, 0),
                                .id = record->variables_id,
                                .has_variables = record->variables_id != 0};
}

/* Bring a stored job into memory as it was. A gone job is freed again at the next commit,
 * unless it has a run by then or is put back. */
struct entry *jobs_restore(struct engine *engine, const struct saved_job *saved);

/* Add a job or change it; takes `named`. If the database knows the job, restore it first. */
struct entry *jobs_put(struct engine *engine, uint32_t owner, char *named, struct origin origin);

/* Undo a change or a removal. `done` is as it was then, so that a one-shot is not revived.
 * Runs from `first_id` on were made since, and are called off if only the change gave their slots.
 */
void jobs_put_back(struct engine *engine, uint32_t owner, char *named, struct origin origin,
                   bool done, int64_t first_id);

/* Another scheduler had charge of the job until now, and last ran it at `last_run`. If the job's
 * latest slot is after that and has not started, it is a late slot, although it may have been
 * recorded as skipped. */
void jobs_take_over(struct engine *engine, struct entry *entry, struct wall last_run);

/* Give a gone job, with its state and history, a name that no job of its owner has had. */
void jobs_rename(struct engine *engine, struct entry *entry, const char *name);

/* The job's running runs go on, and its waiting runs are skipped. */
void jobs_remove(struct engine *engine, struct entry *entry);

/* Give the job a pause of its own. If it has one, that keeps only its beginning. */
void jobs_pause(struct engine *engine, struct entry *entry, const struct pause *pause);

/* End the job's own pause. If it has none, take the job out of the windows that are open. */
void jobs_resume(struct engine *engine, struct entry *entry);

/* May this user end whatever jobs_resume() would? */
bool jobs_may_resume(const struct entry *entry, uint32_t user);

/* Undo jobs_resume() of a job that had no pause of its own. */
void jobs_rejoin_windows(struct engine *engine, struct entry *entry, int64_t resumed_tick);

enum job_state {
    STATE_SCHEDULED,
    STATE_RUNNING,
    STATE_WAITING,
    STATE_PAUSED,
    STATE_DONE,
};

/* `*next` is its next start, or 0. */
enum job_state jobs_state(struct engine *engine, const struct entry *entry, const struct view *view,
                          struct wall *next);
const char *jobs_state_name(enum job_state state);
