/* connection.h - opening and tuning a connection, for the files of the store. */
#pragma once

#include "store/sql.h"

/* Nothing is read yet, and closing the connection writes nothing. `flags` are SQLite's. The caller
 * must use store_check(). */
struct store *connection_new(const char *path, int flags, bool exclusive);

/* Set what every connection that writes needs. This is the first write to a new database. */
void connection_tune(struct store *store);

/* Fail unless the connection can write. A file that SQLite cannot open for writing is opened for
 * reading instead, and stays so for the life of the connection. */
void connection_require_writable(struct store *store);

/* The database is ready for use: note which files it consists of, and wait for no more locks. */
void connection_ready(struct store *store);

/* aecron-store's connection to a database that the daemon has open. */
struct store *connection_join(const char *path, bool *damaged, struct error *err);

/* Before opening a database that has been used: an empty file is a damaged one. */
bool connection_check_not_emptied(const char *path, bool *damaged, struct error *err);

/* Fail unless the database and its journal are still the files at their paths. */
bool connection_check_in_place(struct store *store);

/* Before a transaction's first write. */
void connection_begin_writing(struct store *store);

/* Between transactions: say whether commits are to wait for the disk, as they do at first. */
void connection_set_syncing(struct store *store, bool syncs);

/* aecron-store copies the journal into the database when it chooses, rather than in a commit. With
 * `shrink` the journal is also truncated. A reader may prevent either until a later time. */
bool connection_wants_checkpoint(struct store *store);
void connection_checkpoint(struct store *store, bool shrink);

/* Empty the journal if `owes_wipe` says so. That stays set if a reader is in the way. */
void connection_wipe_journal(struct store *store);

/* The size of a file, or -1 if there is none. */
off_t connection_file_size(const char *path);
const char *connection_journal_path(const struct store *store);
