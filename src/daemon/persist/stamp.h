/* stamp.h - a small file beside the database that says how far the daemon has got.
 *
 * It is overwritten in place, so a full disk does not stop it. From it the next daemon learns that
 * jobs ran while the database could not be written, or that the database has lost commits. */
#pragma once

#include "daemon/daemon.h"

struct marker_note {
    struct wall unrecorded; /* what was due by then may have started without a record */
    int64_t commits;        /* the database has had at least this many */
    int64_t next_row_id;
    char boot_id[STATE_BOOT_ID_SIZE];
};

/* `*found` says whether a daemon has left a note here. */
bool marker_open(struct daemon *daemon, bool *found, struct error *err);
void marker_close(struct daemon *daemon);

/* All zeros if there is none. */
const struct marker_note *marker_note(const struct daemon *daemon);

/* Make the first note, which takes the file's room on the disk while there is some. */
void marker_begin(struct daemon *daemon, int64_t commits);

/* `daemon->state` has been committed. */
void marker_committed(struct daemon *daemon);

/* Note durably that what is due until now may start without a record. */
bool marker_cover_now(struct daemon *daemon);
