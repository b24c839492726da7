/* shared_index.h - the journal's index, kept in memory for as long as only aecron uses it.
 *
 * SQLite keeps the index in the -shm file, where each commit dirties two or three pages that the
 * kernel then writes to the disk for nothing. Here the file holds only the locks and the id of a
 * shared memory segment, and the index is in that segment.
 *
 * So another program finds a blank header in the file, and rebuilds the index there from the
 * journal, as after a crash. It takes the locks of writers and checkpoints for that, which makes
 * the two indexes say the same at that moment. From then on the file's index is the one that
 * counts. A connection looks at the header after each lock that it takes, and if that is not blank,
 * maps the file in place of the segment for good. SQLite reads the header again after taking a
 * lock, and so never acts on the old one. A read that is under way stays safe: the rebuild cannot
 * change the mark of a lock that is held, and a blank mark keeps checkpoints from copying anything.
 *
 * A connection that can have no segment is simply such another program. */
#pragma once

#include <sqlite3.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define JOURNAL_TAIL_MAX_BYTES 2048

/* The part of the journal's last frame that is not in the file yet; see journal.h. */
struct journal_tail {
    _Atomic int64_t end; /* an offset in the journal, or 0 if nothing is missing */
    int size;
    char bytes[JOURNAL_TAIL_MAX_BYTES];
};

struct shared_index {
    sqlite3_file *file; /* the database */
    const sqlite3_io_methods *plain;
    struct index_head *head;       /* of the -shm file; NULL until that is mapped */
    struct index_segment *segment; /* or NULL */
    int regions;                   /* how many of the segment's SQLite has been given */
    bool is_in_memory;
};

/* As xShmMap, xShmLock and xShmUnmap. */
int shared_index_map(struct shared_index *index, int region, int size, int extend,
                     void volatile **address);
int shared_index_lock(struct shared_index *index, int first, int count, int flags);
int shared_index_unmap(struct shared_index *index, int delete);

/* After taking any other lock: move to the file's index if that has come into use. */
int shared_index_follow(struct shared_index *index);

/* What the connections that share the segment know of the journal's end; NULL for any other. */
struct journal_tail *shared_index_tail(const struct shared_index *index);
