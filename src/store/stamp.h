/* stamp.h - the commit stamp: a small file beside the database that says how far the daemon got.
 *
 * The file is overwritten in place, so a full disk does not stop a write. From the stamp the next
 * daemon learns that jobs ran while the database was unwritable, or that the database has lost
 * commits.
 *
 * Most commits change only the stamp's two counts. Those then go in an extended attribute, which
 * costs no block of its own: it lies in the inode, which a write would have changed too. A copy of
 * the file without its attribute is a stamp that lags, and that is allowed. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/instant.h"

/* In the state directory. */
#define STAMP_FILE "marker"

#define STAMP_BOOT_ID_SIZE 40

/* The file holds these very bytes, and then their checksum. */
struct stamp {
    struct wall unrecorded; /* runs that were due by then may have started without a record */
    int64_t commits;        /* the database has had at least this many */
    int64_t next_row_id;
    char boot_id[STAMP_BOOT_ID_SIZE];
};

/* If the file is absent, empty or damaged, `*found` is false and `*stamp` is all zeros. */
bool stamp_read(const char *path, struct stamp *stamp, bool *found, struct error *err);

/* Overwrite the file that is at `path` now, or create it. */
bool stamp_write(const char *path, const struct stamp *stamp, bool sync, struct error *err);

/* After a commit: the same without a sync, and by the attribute alone if that will do. A failure
 * only leaves the stamp behind the database. */
void stamp_advance(const char *path, const struct stamp *stamp);
