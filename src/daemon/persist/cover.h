/* cover.h - let runs start that leave no record, without ever starting a slot twice.
 *
 * A run normally starts after a commit has recorded it, and has a file in runs/. If the database or
 * that file cannot be written, the daemon first writes the time into the commit stamp, which needs
 * no free space. The next daemon takes whatever was due by that time as possibly run.
 *
 * The database holds a copy of the stamp's time, and the stamp counts only while the two differ. So
 * a commit that has caught up with all such runs cancels the stamp by copying its time. */
#pragma once

#include "daemon/common/alarm.h"
#include "daemon/persist/database.h"
#include "daemon/persist/state_lock.h"
#include "daemon/persist/store_process.h"

struct cover {
    struct database *database;
    struct store_process *process;
    struct state_lock *lock;
    struct wall asked; /* the time that the stamp in flight covers; 0 if none is in flight */
    struct alarm pause;

    /* The runs that are going with no file in runs/. The stamp must stand for as long as they do.
     */
    size_t runs_without_files;
};

void cover_init(struct cover *cover, struct database *database, struct store_process *process,
                struct state_lock *lock);

/* Have the stamp cover what is due by now. The engine is told, and EVENT_STAMP is raised. While a
 * stamp is in flight or has just failed, this does nothing, so ask again before each sleep. */
void cover_request(struct cover *cover);

/* Write the stamp here and now, for runs that have started already. This waits for the disk. */
bool cover_at_once(struct cover *cover, struct error *err);

/* May a commit that begins now cancel the stamp? */
bool cover_may_be_cancelled(const struct cover *cover);
