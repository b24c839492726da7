/* gate.h - locks and the limits on concurrency. A gate has room for a number of runs at once.
 * Runs pass their gates in one fixed order, so none can wait for another in a circle, and each gate
 * serves the highest `priority` first, and then first come, first served. A user's priority counts
 * only among that user's runs.
 *
 * The places that users have together are shared out, since a place cannot be taken back from a
 * run. A user gets another only while holding fewer than are still free, so a newcomer finds some
 * left. Each user has a queue for them, and a place that comes free goes to whoever holds fewest.
 */
#pragma once

#include <stdint.h>
#include <uthash.h>

#include "base/instant.h"
#include "base/list.h"
#include "engine/queue/ranks.h"

struct engine;
struct run;

enum gate_kind {
    GATE_LOCK,
    GATE_CATCHUP, /* late runs start a few at a time */
    GATE_OWNER,
    GATE_USERS,
    GATE_ALL,
    GATE_COUNT,
};

struct gate {
    int64_t capacity, used;
    struct list waiting;
    struct ranks ranks; /* of the runs that wait */
};

struct lock {
    struct gate gate;
    struct list holders;
    size_t references;
    UT_hash_handle hh;
    uint32_t owner; /* with the name, the key */
    char name[];
};

/* What one owner uses of the shares in quota.h. */
struct owner_usage {
    uint32_t owner;
    int64_t jobs, job_bytes, parents;
    int64_t run_bytes; /* the memory of its runs, waiting ones too */
    int64_t prepared;
    int64_t output_bytes;                  /* that its run files hold, or may come to */
    int64_t slots_paid_us, writes_paid_us; /* when its debts end, by the monotonic clock */
    int64_t changes_paid_us;
    struct gate runs, catchups;
    struct gate places;         /* its part of the engine's `user_runs`; `capacity` is unused */
    struct list_node contender; /* on `user_runs.waiting` if it may have runs at `places` */
    struct list turns;          /* its runs that wait at GATE_ALL, the most urgent first */
    struct ranks turn_ranks;
    UT_hash_handle hh;
};

struct owner_usage *engine_usage(struct engine *engine, uint32_t owner) NEVER_NULL;

/* How many runs may hold the lock at once. The settings come before `engine->capacities`. */
int64_t gates_lock_capacity(const struct engine *engine, uint32_t owner, const char *name);

/* Choose the gates that a run must pass for a start, or for a probe of its conditions. */
void gates_route(struct engine *engine, struct run *run, bool probe);

/* Do the gates that were chosen for the run include all that a start needs? */
bool gates_suffice_for_start(const struct run *run);

/* Has the next of the run's gates room for it? */
bool gates_next_has_room(const struct run *run);

/* Enter the run's gates as far as they have room; true once it is through all. If not, the run is
 * queued, and is put on the ready list when its turn comes. `force` is for a run that has started.
 */
bool gates_pass(struct run *run, bool force);

void gates_leave_one(struct engine *engine, struct run *run, enum gate_kind kind);

/* Leave every gate that the run holds or waits at. */
void gates_leave(struct engine *engine, struct run *run);

/* Order the ready runs by priority, so that the first to reach a free lock is the right one. */
void gates_rank_ready(struct engine *engine);

/* Take up changed limits. */
void gates_resize(struct engine *engine);
void gates_destroy(struct engine *engine);
