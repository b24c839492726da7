/* writer.h - the daemon's client of aecron-store, the process that writes the database.
 *
 * A write or a sync can block for as long as the disk likes, so while the event loop runs they all
 * happen in aecron-store. The client starts that process when it is first needed, and again after
 * it has died. Only writer_finish(), writer_free() and writer_wait_gone() block.
 *
 * The process takes requests in order. Each request that has an answer gets exactly one, which is
 * a failure if the process dies or cannot be started. At most one request of each kind may be
 * unanswered. */
#pragma once

#include "ae/ae.h"
#include "store/batch.h"
#include "store/stamp.h"

#define WRITER_PROGRAM "aecron-store"

/* In the state directory. The daemon locks byte 0 of this file, and aecron-store locks byte 1. */
#define WRITER_LOCK_FILE "lock"

struct writer;

/* Answers come from the event loop or from writer_finish(), never from within a request, and may
 * make further requests. `failure` is NULL after a success, and holds during the call. */
struct writer_host {
    /* Start WRITER_PROGRAM with `arguments`, which follow the program's name and end with NULL.
     * Gives our end of a SOCK_STREAM socket that is its stdin, or -1. The process dies with its
     * parent. The host reaps it. */
    int (*spawn)(void *context, char *const *arguments, struct error *err);

    /* If the process died, the commit may stand in spite of a failure: see store_commits(). */
    void (*committed)(void *context, const char *failure, bool damaged);
    void (*stamped)(void *context, const char *failure);

    /* If pruning or a backup meets corruption, the next commit fails as `damaged`. */
    void (*pruned)(void *context, const char *failure);
    void (*backed_up)(void *context, const char *failure);
};

struct writer *writer_new(aeEventLoop *loop, const char *state_dir, const struct writer_host *host,
                          void *context);

/* Waits for the process as writer_finish() does, but delivers no answers. Accepts NULL. */
void writer_free(struct writer *writer);

/* Commit the writes of `taken`, which is left empty, and then write the stamp without a sync. The
 * commit fails unless the database is in place and has had `stamp->commits` - 1 commits. The batch
 * must hold a state_save() with `stamp->commits`. */
void writer_commit(struct writer *writer, struct batch *taken, const struct stamp *stamp);

/* Write the stamp and sync it. This needs neither the database nor free space. */
void writer_stamp(struct writer *writer, const struct stamp *stamp);

/* Delete history from before `horizon` or beyond `max_bytes`, in steps between other requests. */
void writer_prune(struct writer *writer, struct wall horizon, int64_t max_bytes);

/* Copy the database to `path`, in steps likewise. `path` is on the state directory's file system,
 * and appears only when the copy is complete. The copy is not synced. */
void writer_backup(struct writer *writer, const char *path);

/* After these the request gets no answer, and another may be made at once. They do nothing if no
 * such request is unanswered. */
void writer_stop_pruning(struct writer *writer);
void writer_stop_backup(struct writer *writer);

/* Unlink a file. There is no answer. */
void writer_remove(struct writer *writer, const char *path);

/* Block until every answer has been delivered, the removals are done, and the process has closed
 * the database and exited. Pruning or a backup that is still under way is answered with a failure.
 * The writer can be used again afterwards. */
void writer_finish(struct writer *writer);

/* For a daemon that has just locked the state directory: block until the aecron-store of an earlier
 * daemon has exited. */
void writer_wait_gone(const char *state_dir);
