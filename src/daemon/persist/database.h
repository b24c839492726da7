/* database.h - the daemon's own connection to the database, and what it knows of the state there.
 *
 * While the loop runs this connection only reads. Writes that the engine's ledger does not cover
 * collect in `deferred`, and go with the next commit; see commit.h. */
#pragma once

#include "daemon/common/notices.h"
#include "store/stamp.h"
#include "store/state.h"

struct database {
    const char *state_dir;
    struct engine *engine;
    const struct events *events;
    struct notices *notices;

    struct store *store; /* it is replaced if it turns out to be damaged, so keep no copy */
    struct batch deferred;
    struct daemon_state state; /* the engine has the live marks */
    struct stamp stamp;
    int64_t event_origin; /* if this daemon began the state, the id before its first event */
    bool is_behind;       /* at start it lacked commits that had been made */
    bool is_moved;        /* it has been set aside, and there is no new one yet */

    /* It has this daemon's last commit. The store process continues no other, so the first commit
     * to a database is made in this process. */
    bool is_ours;
    bool is_overwritten;  /* it counts as damaged because another program has written over it */
    bool is_deleted;      /* the same because it is no longer there */
    int64_t checkpointed; /* the most commits that the file has been seen to hold by itself */
};

void database_destroy(struct database *database);

/* A path in the state directory, which the caller frees. */
char *database_path(const struct database *database, const char *name);

/* Write `stamp` from this process, which waits for the disk. */
bool database_write_stamp(const struct database *database, bool sync, struct error *err);

/* Open it for a daemon, setting aside what is damaged, and read `state` and `stamp`. With
 * `keeps_seed` the stored seed of the jitter prevails over the host's. */
bool database_open(struct database *database, bool keeps_seed, struct error *err);

/* The same for a reader, which changes nothing. */
bool database_open_to_inspect(struct database *database, struct error *err);

/* Set a damaged database aside, and have all that is in memory saved to a new one. No store
 * process may be running. */
bool database_replace(struct database *database, struct error *err);

/* For a daemon that stops: if the database has been removed, have the next commit make a new one.
 * Until then it may be put back. */
void database_find_removal(struct database *database);

/* The database file has been written, as a rule by a checkpoint. */
void database_note_checkpoint(struct database *database);

/* Has a copy been written over the database? It then counts as damaged, so the next commit replaces
 * it. The journal hides a copy of the file alone, which only `with_file` finds. */
bool database_find_overwrite(struct database *database, bool with_file);

/* The job with this name. One that is gone is brought back from the store until the next commit.
 * After NULL, store_check() says whether the answer can be trusted. */
struct entry *database_recall_job(struct database *database, uint32_t owner, const char *name);
