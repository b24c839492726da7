/* world.h - the real engine on the simulated clock, with a host that acts as aecrond does.
 *
 * A job's command says what its simulated process does. "5m:110" takes five minutes, exits with 1
 * on the job's first two starts, and with 0 from then on. In place of a digit, "e" says that
 * another host of a cluster took the slot. */
#pragma once

#include "engine/results.h"
#include "unit/engine/commits.h"

/* The admin's lock of this name has room for two. */
#define WORLD_WIDE_LOCK "pair"

struct process {
    struct world *world;
    struct link link;
    struct run *run; /* NULL while no daemon knows of it */
    int64_t id;
    uint32_t job_id, owner;
    char lock; /* the first letter of the lock that it started under */
    aeTimeEventId timer;
    int64_t reported_after;   /* the number of the latest commit that had begun by then */
    struct run_result result; /* `finished` is set once it has ended */
};

enum world_timer {
    TIMER_STOPPED,
    TIMER_ACTIVE,
    TIMER_PENDING, /* active, and delaying a run */
    TIMER_OWING,   /* stopped while it was delaying a run */
};

struct world {
    aeEventLoop *loop;
    struct zones *zones;
    struct engine engine;
    struct engine_limits limits;
    struct draft defaults;
    bool up;
    int downtime; /* as the next daemon will see it */

    struct disk disk;
    struct commits commits;

    struct list processes; /* not yet reported */
    struct list reported;  /* their run files stay until their results are durable */
    int64_t report_ms;     /* from the end of a process to its report */
    size_t *start_counts;  /* by job id */
    size_t counted_jobs;
    enum world_timer timer; /* of every unit */
    struct wall timer_ran;
    bool unmet;   /* every condition */
    int misfires; /* this many starts will come to nothing */
    const char *veto;

    /* Each may be NULL. The new process is not yet among `processes`. */
    void (*on_start)(struct world *world, const struct run *run);
    void (*on_alert)(struct world *world, const struct entry *entry, enum alert_kind event,
                     const struct row *row);
    void (*on_row)(struct world *world, const struct entry *entry, const struct job *job,
                   const struct row *row);
};

/* The daemon is down at first. */
void world_init(struct world *world, struct zones *zones, struct wall now);
void world_destroy(struct world *world);

void world_start(struct world *world);

/* `how` is GAP_STOPPED, GAP_CRASHED, or GAP_REBOOTED for a power cut. */
void world_stop(struct world *world, int how);

void world_remove_run_files(struct world *world);
void world_configure(struct world *world);

/* Add "key=value; key=value" to a draft. A mistake in it aborts. */
void world_parse(struct draft *draft, const char *keys);
struct entry *world_put(struct world *world, uint32_t owner, const char *name, const char *keys,
                        uint32_t source);

/* Run the job now. Returns the id of the row. */
int64_t world_trigger(struct engine *engine, struct entry *entry, enum trigger trigger);
