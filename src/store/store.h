/* store.h - aecron.db: a connection to aecron.db.
 *
 * The daemon and aecron-store each have one, and never write at the same time. The daemon's opens,
 * checks and migrates the database, and commits before and after the event loop. In between it only
 * reads, and writes go through writer.h.
 *
 * The first read begins a transaction, and reads see the same commit until store_release(). A
 * failure is sticky: later calls do nothing, and store_commit() or store_check() reports it. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/instant.h"
#include "store/batch.h"

struct store;

enum store_mode {
    STORE_READ_WRITE, /* create the database if it is absent, and migrate it */
    STORE_USED,       /* the same, but an empty file counts as damaged */
    STORE_READ_ONLY,
};

/* Call this once, first. It spares SQLite the locks and statistics that one thread has no use for.
 */
void store_init(void);

/* NULL if the database cannot be used. A newer or foreign database is left untouched. `*damaged`
 * says whether the file is corrupt, or is no database at all. */
struct store *store_open(const char *path, enum store_mode mode, bool *damaged, struct error *err);
void store_close(struct store *store);

/* Close the database's files. Every later call on the store fails, as if it were damaged. */
void store_disconnect(struct store *store);

/* Rename a damaged database and its journal so that nothing overwrites them. It must not be open.
 * Gives the new path, which the caller frees, or NULL. */
char *store_set_aside(const char *path, struct wall now, struct error *err);

/* Was there a journal with anything in it when the database was opened? */
bool store_had_journal(const struct store *store);

/* Before the first commit: keep the journal under another name, and disconnect. Gives that path, or
 * NULL. */
char *store_keep_journal(struct store *store, struct wall now, struct error *err);

/* Check every page, which takes long. False if the database is damaged; its sound parts can still
 * be read. */
bool store_verify(struct store *store);

/* Carry out the writes within the open transaction, which may take any number of batches. */
void store_apply(struct store *store, const struct batch *batch);

/* Make the transaction durable. After a failure nothing of it stands. */
bool store_commit(struct store *store, struct error *err);

/* Before each writer_commit(): check that the database is still at its path, and let aecron-store
 * write it. This connection is then read-only until store_apply(). It fails on a full disk if the
 * database had to be opened for one process alone. */
bool store_share(struct store *store, struct error *err);

/* The `commits` of the last state_save() that was committed, or 0. */
int64_t store_commits(struct store *store);

/* The same, read past the cache, for a check of what is on the disk. With `file_alone` the journal
 * is left out, which gives the count as of the last checkpoint. 0 if what is there is no database
 * of ours, and -1 if the count cannot be read now or a file that it needs is no longer at its path.
 */
int64_t store_commits_on_disk(struct store *store, bool file_alone);

/* End a transaction that only read, so that the journal can be reused. */
void store_release(struct store *store);

/* Empty the cache of pages. */
void store_shed_memory(struct store *store);

/* Have the calls since the last check or commit succeeded? */
bool store_check(struct store *store, struct error *err);

/* Has any call met corruption? */
bool store_is_damaged(const struct store *store);

/* Is that damage a journal which another program has shortened, as by copying an older over it? */
bool store_journal_was_shortened(const struct store *store);

/* The caller has found that the content cannot be trusted. */
void store_mark_damaged(struct store *store);

/* The size of the content, without free pages. */
int64_t store_used_bytes(struct store *store);

/* The journal stays larger than this only while a reader keeps it from being emptied. */
#define STORE_JOURNAL_MAX_BYTES (INT64_C(8) << 20)

int64_t store_journal_bytes(const struct store *store);

/* The size to report: the content, and the journal too if that is over its maximum. */
int64_t store_total_bytes(struct store *store);
