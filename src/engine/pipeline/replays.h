/* replays.h - what is stored about a user's request besides its runs: the variables of `run --env`,
 * or the span and the progress of a backfill. A run's entry names its replay by id. A replay is
 * saved in the same commit as the entries that it accounts for. */
#pragma once

#include "base/table.h"
#include "engine/registry.h"

#define BACKFILL_MAX_PARALLEL 32
#define REPLAY_MAX_ENV (32 * KIB)

struct engine;
struct run;

enum backfill_state {
    BACKFILL_NONE, /* the replay only has variables */
    BACKFILL_GOING,
    BACKFILL_DONE,
    BACKFILL_CANCELLED,
    BACKFILL_STATES,
};

/* The text is borrowed, except in a `struct replay`. */
struct saved_replay {
    int64_t id;
    uint32_t owner, job_id, caller;
    const char *name;
    const char *env; /* a definition with nothing but `env` */

    enum backfill_state state;
    struct wall from, until; /* both are included */
    struct wall reached;     /* the slots up to here have been begun, or passed over */
    bool only_failed;
    bool overrides_pause; /* the job has been paused ever since the request */
    int parallel;
    int64_t total, succeeded, failed, passed_over; /* slots */

    /* Each slot that is on its way through the pipeline has a lane. These have a bit for each. */
    int64_t busy_lanes, failing_lanes;
};

struct replay {
    struct saved_replay saved;
    struct list runs;
    size_t *lane_runs;      /* for a backfill: how many runs each lane has */
    struct mono awaits_gap; /* since when its next slot has; see queue/bulk.h */
    struct mono awaits_job; /* since when its job has been absent; or 0 */
    bool is_dropped;        /* the next commit deletes it */
    struct list_node node;  /* on `unsaved` or `saving` */
    struct link link;       /* on `backfills` */
    UT_hash_handle hh;
};

/* The engine's state for all replays. */
struct replays {
    struct replay *by_id;
    struct list backfills; /* oldest first, those that are over too */
    struct list unsaved, saving;
    aeTimeEventId timer;
    aeTimeProc *work; /* backfill_work(), which lower files cannot call */
};

#define BACKFILLS_EACH(replay, engine)                                                             \
    LIST_EACH (replay, &(engine)->replays.backfills, struct replay, link)
#define REPLAYS_EACH_UNSAVED(replay, engine)                                                       \
    LIST_EACH (replay, &(engine)->replays.unsaved, struct replay, node.link)

/* Add a copy. The host calls this for each stored replay before it restores any run. */
struct replay *replays_add(struct engine *engine, const struct saved_replay *saved);

/* The job's latest backfill, or NULL. */
struct replay *replays_backfill_of(const struct engine *engine, const struct entry *entry);

/* Within the engine: */

struct replay *replays_find(const struct engine *engine, int64_t id);
void replays_changed(struct engine *engine, struct replay *replay);

/* The backfill is to begin no further slot. */
void replays_call_off(struct engine *engine, struct replay *replay);

/* The same for the job's backfill, if it has one. */
void replays_call_off_job(struct engine *engine, const struct entry *entry);

/* The replay must have no runs. It is freed once a commit has deleted it. */
void replays_drop(struct engine *engine, struct replay *replay);

/* Link a new run to the replay that its entry names. */
void replays_run_made(struct engine *engine, struct run *run);

/* The run has its last entry, and is about to be freed. */
void replays_run_ended(struct engine *engine, struct run *run);

/* Have backfill_work() run soon, if there is any backfill. */
void replays_wake(struct engine *engine);

/* For the ledger. */
void replays_commit_begun(struct replays *replays);
void replays_commit_ended(struct replays *replays, bool succeeded);
void replays_save_all(struct engine *engine);

void replays_destroy(struct engine *engine);
