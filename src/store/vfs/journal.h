/* journal.h - write a commit to the journal in whole blocks, and with few calls.
 *
 * The kernel writes files in blocks of 4 kB, so a commit that starts in the block where the last
 * one ended writes that block again. To avoid this, SQLite pads a commit with copies of its last
 * frame, and syncs at the end of the block. That falls in the middle of a copy, whose rest, the
 * tail, would dirty the next block.
 *
 * So the tail waits in the segment of shared_index.h, and whichever connection next adds to the
 * journal writes it first. Until then, a read of that frame's page gets the frame before, which has
 * the same page. Whoever rebuilds the index from the journal takes the incomplete frame for one
 * that a crash has cut short, and loses only a copy. */
#pragma once

#include "base/buf.h"
#include "store/vfs/shared_index.h"

struct journal {
    sqlite3_file *file;
    const sqlite3_io_methods *plain;
    struct shared_index *index;
    enum {
        JOURNAL_DIRECT,    /* each write goes to the file */
        JOURNAL_GATHERING, /* in journal_commit(), before its sync */
        JOURNAL_SYNCED,    /* and after it */
    } state;
    struct buf gathered;
    int64_t end; /* of the latest write */
};

/* As xRead, xWrite and xSync. */
int journal_read(struct journal *journal, void *data, int size, int64_t offset);
int journal_write(struct journal *journal, const void *data, int size, int64_t offset);
int journal_sync(struct journal *journal, int flags);

/* As vfs_commit(). */
int journal_commit(struct journal *journal, sqlite3_stmt *commit);
