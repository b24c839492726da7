/* copy.h - copy the database to a new file, a step at a time, between transactions. */
#pragma once

#include "store/store.h"

struct store_backup;

struct store_backup *store_backup_begin(struct store *store, const char *path, struct error *err);

/* False when it is complete, or has failed. */
bool store_backup_step(struct store_backup *backup);

/* Frees it; true if the copy is complete. */
bool store_backup_end(struct store_backup *backup, struct error *err);
