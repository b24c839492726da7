/* ledger.h - the rows and jobs that have changed since the last commit.
 *
 * The host saves `unsaved_jobs`, `unsaved_rows` in order, and `marks` in one transaction, then
 * calls ledger_saved(). A cursor and the rows that account for it therefore never part. */
#pragma once

#include "engine/run.h"

/* While nothing can be saved, this many rows are held. */
#define LEDGER_MAX_ROWS 20000

struct change {
    enum {
        CHANGE_PUT,
        CHANGE_TALLY, /* join the job's previous row if that has the same result and reason */
        CHANGE_DROP,
    } kind;
    struct row row;
    bool stored; /* a row with this id is already there */
    struct run *run;
    struct link link;
};

bool ledger_is_empty(const struct engine *engine);

/* Is a run kept from starting until the next commit? */
bool ledger_is_urgent(const struct engine *engine);

/* The commit is durable: start the runs that waited for it. */
void ledger_saved(struct engine *engine);

/* The commit failed. With `marked`, the host has noted elsewhere that anything due until now may
 * have started, so all but one-shots go ahead. */
void ledger_not_saved(struct engine *engine, bool marked);

/* Is there a run that ledger_not_saved() would start? */
bool ledger_wants_mark(const struct engine *engine);

/* The store is new and empty: every job and open row is to be saved again. */
void ledger_save_all(struct engine *engine);

/* Within the engine: */

void ledger_job(struct engine *engine, struct entry *entry);

/* A fresh row for one slot, with an id. */
struct row ledger_new_row(struct engine *engine, const struct entry *entry, enum trigger trigger,
                          struct wall slot);

/* Queue the run's row as it stands now. */
void ledger_put(struct engine *engine, struct run *run);
void ledger_drop(struct engine *engine, struct run *run);

/* Queue a final row, and enter it in the job's record. `run` is NULL for slots that had none. */
void ledger_close(struct engine *engine, struct entry *entry, const struct job *job,
                  const struct row *row, struct run *run);

/* The run is ending, or taking a new id; what is queued for it stays. */
void ledger_detach(struct run *run);
void ledger_destroy(struct engine *engine);
