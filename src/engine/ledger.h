/* ledger.h - what the host has to save, and what may start once it has.
 *
 * The host serialises `unsaved_jobs`, `unsaved_rows` in order, and `marks` as one transaction, so a
 * cursor is never saved without the rows that account for it. It then calls ledger_commit_begun(),
 * which moves those rows to `saving_rows`. The engine goes on while the commit is in flight, and
 * collects new changes for the next one. Only one commit is in flight at a time.
 *
 * A run starts only when it is covered: its durable row says that it may have started, and no
 * commit in flight says otherwise. */
#pragma once

#include "engine/run.h"

/* While nothing can be saved, this many rows are held. */
#define LEDGER_MAX_ROWS 20000

/* A row id has at most one change in each list. The one in `unsaved_rows` is the newer. */
struct change {
    enum {
        CHANGE_PUT,
        CHANGE_TALLY, /* join the job's previous row if that has the same result and reason */
        CHANGE_DROP,
    } kind;
    struct row row;
    const struct entry *entry; /* valid as long as the change */
    bool stored;               /* the database has a row with this id, or is being given one */
    struct link link;

    /* The engine's own: */
    struct run *run;      /* or NULL once the run has ended */
    struct change *older; /* the change in flight that this one supersedes, or NULL */
    struct link job_link;
};

/* How urgent the next commit is. */
enum ledger_need {
    LEDGER_NOTHING,
    LEDGER_EVENTUALLY, /* it holds only starts of claimed runs, which recovery works out again */
    LEDGER_SOON,
    LEDGER_NOW, /* a run that is due waits for it */
};

enum ledger_need ledger_need(const struct engine *engine);

void ledger_commit_begun(struct engine *engine);

/* The commit is durable. This starts the runs that waited for it, and frees gone jobs. */
void ledger_commit_succeeded(struct engine *engine);

/* The commit is not in the database. Its changes are unsaved again, ahead of the newer ones. */
void ledger_commit_failed(struct engine *engine);

/* How long a commit usually takes, as far as the engine has seen. */
int64_t ledger_commit_ms(const struct engine *engine);

/* While commits fail: is there a run that a commit stamp for the present time would start? */
bool ledger_wants_stamp(const struct engine *engine);

/* A durable commit stamp tells the next daemon that anything due by `until` may have started. This
 * starts such runs, if they recur. Only a commit that begins after this call has their rows, so
 * only such a commit may cancel the stamp. */
void ledger_stamped(struct engine *engine, struct wall until);

/* Does the database have a row for the run, or is one in flight? */
bool ledger_has_row(const struct run *run);

/* The store is new and empty: every job and open row is to be saved again. */
void ledger_save_all(struct engine *engine);

/* Within the engine: */

void ledger_job(struct engine *engine, struct entry *entry);

/* The run's slot has moved its job's cursor. */
void ledger_cursor(struct engine *engine, const struct run *run);

/* Queue the run's start. True if the run is covered; if not, it waits for a commit. */
bool ledger_start(struct engine *engine, struct run *run);

/* Does a row that is not in the database yet have a start for this slot? */
bool ledger_was_started(const struct entry *entry, struct wall slot);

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
