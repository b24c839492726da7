/* unsaved.h - the rest of the engine notes here what the next commit must save. See ledger.h. */
#pragma once

#include "engine/run.h"

/* A row id has at most one change in each list. The one in `unsaved_rows` is the newer. */
struct change {
    enum {
        CHANGE_PUT,
        CHANGE_TALLY, /* join the job's previous row if that has the same result and reason */
        CHANGE_DROP,
    } kind;
    struct row row;
    char *variables;           /* of a final row; or NULL */
    const struct entry *entry; /* valid as long as the change */
    bool stored;               /* the database has a row with this id, or is being given one */
    struct link link;

    /* The engine's own: */
    struct run *run;      /* or NULL once the run has ended */
    struct change *older; /* the change in flight that this one supersedes, or NULL */
    struct link job_link;
};

/* The job's state has changed. */
void unsaved_job(struct engine *engine, struct entry *entry);

/* Move the job's cursor: its slots up to this one are accounted for. */
void unsaved_pass_slot(struct engine *engine, struct entry *entry, const struct job *job,
                       struct wall slot);

/* The same for the slot of a run. */
void unsaved_pass_run(struct engine *engine, const struct run *run);

/* A fresh row for one slot, with an id. */
struct row unsaved_new_row(struct engine *engine, const struct entry *entry, enum trigger trigger,
                           struct wall slot);

/* Queue the run's row as it stands now. */
void unsaved_put(struct engine *engine, struct run *run);

/* Queue the run's start. True if the run is covered; if not, it is put on the list of runs that
 * wait for a commit. */
bool unsaved_start(struct engine *engine, struct run *run);

/* Delete the run's row. */
void unsaved_drop(struct engine *engine, struct run *run);

/* Queue a final row, enter it in the job's record, and tell the job's children of it. `run` is NULL
 * for slots that had none. */
void unsaved_close(struct engine *engine, struct entry *entry, const struct job *job,
                   const struct row *row, struct run *run);

/* The run is ending, or taking a new id. The changes that it has queued stay. */
void unsaved_detach(struct run *run);

/* Does a row that is not in the database yet have a start for this slot? */
bool unsaved_has_start(const struct entry *entry, struct wall slot);

/* `list` is `unsaved_rows` or `saving_rows`. */
void unsaved_free_change(struct list *list, struct change *change);
/* Queue the final entry of another host's run. Nobody is told of it. `variables` may be NULL. */
void unsaved_copy(struct engine *engine, struct entry *entry, const struct row *row,
                  const char *variables);

void unsaved_destroy(struct engine *engine);

/* Once durable, would this change say that its run may have started? `change` may be NULL. */
static inline bool change_covers(const struct change *change)
{
    return change && row_covers_start(&change->row);
}
