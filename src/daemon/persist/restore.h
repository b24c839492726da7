/* restore.h - bring what the previous daemon left in the database back into the engine. Call these
 * in order, once the database is open. */
#pragma once

#include "daemon/common/sources.h"
#include "daemon/persist/database.h"

/* Tell the engine how the previous daemon ended. `has_run_files` is false if their directory has
 * gone. True if the host has restarted since. */
bool restore_begin(struct database *database, bool has_run_files);

/* The engine must have the settings by now. */
void restore_jobs(struct database *database, struct sources *sources);

/* Take up the run of an open history entry; false if it left no sign of having started. */
typedef bool restore_adopter(void *context, struct entry *entry, const struct row *row);

void restore_open_runs(struct database *database, restore_adopter *adopt, void *context);

/* Allow for a database that is damaged or has lost commits. Not for a mere reader. */
bool restore_repair(struct database *database, struct sources *sources, struct error *err);
