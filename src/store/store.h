/* store.h - aecron.db: one connection, and one transaction for each turn of the loop.
 *
 * Reads see what was last committed. A failure is sticky: calls after it do nothing, and
 * store_commit() or store_check() reports the first. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/instant.h"

struct store;

enum store_mode {
    STORE_READ_WRITE, /* makes it if it is absent, and migrates it */
    STORE_USED,       /* the same, but one that is there and empty is damaged */
    STORE_READ_ONLY,
};

/* Once, before the rest: spare SQLite the locks and statistics that one thread has no use for. */
void store_init(void);

/* NULL if it cannot be used. A newer or foreign database is left untouched. `*damaged` says whether
 * the file is corrupt, or is no database at all. */
struct store *store_open(const char *path, enum store_mode mode, bool *damaged, struct error *err);
void store_close(struct store *store);

/* Let go of its files. Every call on it fails from now on. */
void store_disconnect(struct store *store);

/* Take over the deferred writes of `old`, which may be NULL, and close that. */
void store_succeed(struct store *store, struct store *old);

/* Rename a damaged database and its journal so that nothing overwrites them. It must not be open.
 * Gives the new path, which the caller frees, or NULL. */
char *store_set_aside(const char *path, struct wall now, struct error *err);

/* Did it come with a journal that has anything in it? */
bool store_had_journal(const struct store *store);

/* Before the first commit: keep the journal under another name, and disconnect. Gives that path, or
 * NULL. */
char *store_keep_journal(struct store *store, struct wall now, struct error *err);

/* Read all of it, which takes long. False if it is damaged; what can be read of it still is. */
bool store_verify(struct store *store);

/* Writes that were deferred, and wait for store_commit(). They are kept until one succeeds. */
size_t store_deferred_bytes(const struct store *store);

/* Apply the deferred writes, and make the transaction durable. After a failure nothing of it
 * stands. */
bool store_commit(struct store *store, struct error *err);

/* End a transaction that only read, so that the journal can be reused. */
void store_release(struct store *store);

/* Empty the cache of pages. */
void store_shed_memory(struct store *store);

/* How many rows have been written since it was opened. */
int64_t store_changes(struct store *store);

/* Have the calls since the last check or commit succeeded? */
bool store_check(struct store *store, struct error *err);

/* Has any call met corruption? */
bool store_is_damaged(const struct store *store);

/* The size of the content, without free pages. */
int64_t store_used_bytes(struct store *store);
