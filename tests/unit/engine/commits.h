/* commits.h - how the world's daemon commits: one at a time, taking time, and sometimes failing. */
#pragma once

#include "unit/engine/disk.h"

struct world;

struct commits {
    /* How long the next commit or commit stamp takes. Without this they take no time. */
    int64_t (*duration_ms)(struct world *world);
    bool unwritable;
    int failures;     /* this many commits fail although the disk is writable */
    bool crash_lands; /* what is in flight at a crash has become durable */

    enum {
        COMMIT_IDLE,
        COMMIT_WILL_SUCCEED,
        COMMIT_WILL_FAIL,
    } state;
    bool failing; /* the latest commit failed */
    struct disk_batch batch;
    int64_t batch_cancels; /* the number of the stamp that the batch cancels */
    aeTimeEventId begin_timer, end_timer;
    int64_t begun, durable; /* numbers of the latest commits that got so far */

    /* The stamp counts while the database has not cancelled its number. */
    struct wall stamp_until, next_stamp_until;
    int64_t stamp_number, cancelled_stamp;
    aeTimeEventId stamp_timer;
};

/* Begin whatever the engine needs, now or on a timer. */
void commits_before_sleep(struct world *world);

/* Begin a commit unless one is in flight. */
void commits_begin(struct world *world);

/* End the commit in flight, and make one more, in no time. */
void commits_flush(struct world *world);

/* The daemon is gone. */
void commits_crash(struct world *world);

/* The time of the commit stamp, or 0 if there is none that counts. */
struct wall commits_stamp(const struct commits *commits);
