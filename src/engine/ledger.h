/* ledger.h - what the host has to save, and what may start once it has.
 *
 * The host serialises `unsaved_jobs`, `unsaved_rows` in order, `windows`, the ends of
 * pipeline/ends.h, the unsaved `replays` and `marks` as one transaction, so a cursor is never saved
 * without the rows that account for it. It then calls ledger_commit_begun(), which moves those rows
 * to `saving_rows`. The engine goes on while the commit is in flight, and collects new changes for
 * the next one. Only one commit is in flight at a time.
 *
 * A run starts only when it is covered: its durable row says that it may have started, and no
 * commit in flight says otherwise. */
#pragma once

#include "engine/unsaved.h"

/* While nothing can be saved, this many rows are held. */
#define LEDGER_MAX_ROWS 20000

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

/* While commits fail: is there a run that a commit stamp for the present time would start?
 * Or is there a new one-shot, which the next daemon would otherwise take for one added too late? */
bool ledger_wants_stamp(const struct engine *engine);

/* A durable commit stamp tells the next daemon that anything due by `until` may have started. This
 * starts such runs, if they recur. Only a commit that begins after this call has their rows, so
 * only such a commit may cancel the stamp. */
void ledger_stamped(struct engine *engine, struct wall until);

/* Does the database have a row for the run, or is one in flight? */
bool ledger_has_row(const struct run *run);

/* The store is new and empty: every job and open row is to be saved again. */
void ledger_save_all(struct engine *engine);
