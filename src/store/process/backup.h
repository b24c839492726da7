/* backup.h - copy the database to a new file, a step at a time, between transactions.
 *
 * SQLite keeps the copy up to date with what the same connection commits meanwhile. */
#pragma once

#include "store/store.h"

struct store_backup;

/* The copy is made at `partial_path`, and renamed to `path` when it is complete. */
struct store_backup *store_backup_begin(struct store *store, const char *partial_path,
                                        const char *path, struct error *err);

/* False when the copy is complete, or has failed. */
bool store_backup_step(struct store_backup *backup);

/* Frees the backup. True if the copy is complete; any other is deleted. */
bool store_backup_end(struct store_backup *backup, struct error *err);
