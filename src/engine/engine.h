/* engine.h - all policy, with no system calls. Time comes from the ae loop, which may be simulated.
 *
 * Events come in through this header, jobs.h, runs.h, results.h, ledger.h and recovery.h. Effects
 * go out through `struct engine_host`, and through the ledger of what is still to be saved.
 *
 * Each file calls only those on later lines:
 *
 *     ledger, recovery       commits, and taking over from the previous daemon
 *     engine, jobs, results  changes of the settings and the clock, of jobs, and the ends of runs
 *     pipeline/copies, cluster
 *     pipeline/backfill      runs that a user asks for; with rerun and plan
 *     pipeline/flow          runs that follow other jobs; with children, steps and verdict
 *     slots                  each job's timer
 *     late                   slots that came with no claim
 *     runs                   from a run's slot to its start
 *     run, presence
 *     alerts
 *     faults
 *     quota
 *     gate, unsaved, conditions
 *     pipeline/inherit, pipeline/lookup
 *     pipeline/ends, pipeline/waits, pipeline/pairing, pipeline/graph
 *     pipeline/turns, pipeline/replays
 *     view
 *     registry, pause/windows, queue/, relative/
 *
 * A lower file that makes work for a higher one puts a run on `ready`, or brings a job's timer
 * forward. */
#pragma once

#include "engine/gate.h"
#include "engine/pipeline/graph.h"
#include "engine/pipeline/replays.h"
#include "engine/queue/capacities.h"
#include "engine/view.h"

/* A slot that is less late than this simply runs. */
#define LATE_LIMIT_MS (5 * MINUTE_MS)

/* No slot is claimed less far ahead than this. */
#define LEAD_MIN_MS INT64_C(100)

/* A deadline that is due however the clock is set. */
#define WAKE_AT_ONCE ((struct wall){1})

/* A larger step of the clock is a correction, not a change of time. */
#define STEP_LIMIT_MS (3 * HOUR_MS)

struct run;

/* None of these may call back into the engine, other than to read it. */
struct engine_host {
    /* Get a supervisor ready; start() or call_off() follows. */
    void (*prepare)(void *context, struct run *run);

    /* Start the run, prepared or not. Answer with results_report() or runs_unstarted(). */
    void (*start)(void *context, struct run *run);

    /* Test the run's conditions. Answer with results_probed() or runs_probed(). */
    void (*probe)(void *context, struct run *run);

    /* Forget a run that is prepared or being probed, and do not answer for it. */
    void (*call_off)(void *context, struct run *run);

    /* End a started run early. */
    void (*stop)(void *context, struct run *run);

    /* Does the database have a start for this slot? The engine looks at unsaved rows itself. */
    bool (*was_started)(void *context, const struct entry *entry, struct wall slot);

    /* The rest may be NULL. */

    /* Pass to slot_result_offer() the job's stored entries that have a slot from `from` to just
     * before `until`. Without this, the engine remembers the latest results of steps itself. */
    void (*find_result)(void *context, const struct entry *entry, struct wall from,
                        struct wall until, struct slot_result *found);

    /* The result of a job of at(1) that has had its slot, and that only the database still has. If
     * there is no such job, RESULT_NONE. A skip comes with its reason. */
    struct slot_result (*spent_result)(void *context, uint32_t owner, const char *name);

    /* The values that are stored with a history entry, for the caller to free; or NULL. */
    char *(*read_variables)(void *context, int64_t id);

    /* The last slot of the job's latest final entry, saved or not, that begins before `before`.
     * With `only_trouble`, of the latest that row_is_trouble_or_killed(). False if there is none.
     */
    bool (*find_previous)(void *context, const struct entry *entry, struct wall before,
                          bool only_trouble, struct wall *slot);

    /* End a run that has been told to stop at once, without the rest of its kill_grace. */
    void (*kill)(void *context, struct run *run);

    /* Is the process of this started run over, although its result has not been reported yet? */
    bool (*has_ended)(void *context, const struct run *run);

    /* Why another scheduler runs this job's slots just now, or NULL. */
    const char *(*veto)(void *context, const struct entry *entry);

    /* A run has started, or a row is final. */
    void (*report)(void *context, const struct entry *entry, const struct job *job,
                   const struct row *row);

    /* `row` is NULL if no run or slot caused the alert. */
    void (*alert)(void *context, const struct entry *entry, const struct job *job,
                  enum alert_kind event, const struct row *row);

    /* The job has become stale or stuck, whether or not it notifies anyone of that. */
    void (*overdue)(void *context, const struct entry *entry, enum alert_kind event);

    /* A window has been added, has opened or has ended. */
    void (*window_changed)(void *context, const struct window *window);

    /* How many runs may hold one of the admin's locks; without this, one. */
    int64_t (*lock_capacity)(void *context, const char *name);
};

struct engine_limits {
    int64_t max_runs;
    int64_t max_user_runs, max_user_jobs, max_user_connections;
    int64_t history_bytes;
    bool crontab_alerts; /* the setting names a notifier */
    const char *cluster; /* its name, or NULL; not kept */
};

/* What is stored about the engine as a whole. */
struct engine_marks {
    int64_t next_row_id, next_job_id;
    int64_t era;            /* how often the clock has been set far back */
    struct wall high_water; /* the clock has been set back from here: earlier slots may have run */
    struct wall alive_at;
    int64_t rules; /* a hash of the seeds, defaults and host zone, on which slots depend */
};

/* The latest stretch of the wall clock that the daemon did not see pass. */
struct gap {
    enum {
        GAP_NONE,
        GAP_STOPPED,
        GAP_CRASHED,
        GAP_REBOOTED,
        GAP_SUSPENDED,
        GAP_STEPPED
    } kind;
    struct wall from, until;
};

/* A visit to every job, made in slices, after a change that concerns them all. See engine.c. */
struct sweep {
    aeTimeEventId timer;
    uint32_t position, end, left; /* it wraps around at `end`, until no position is left */

    /* By position: when the job's slots moved, SWEEP_UNMOVED if it only needs planning again, or 0
     * if it is up to date. */
    struct wall *moved_at;
    uint32_t count;
    struct wall set_back_to; /* what the clock showed after a step back, or 0 */
    bool follows_windows;    /* a window has changed */

    /* The jobs of queues that have yet to follow the windows, after all other jobs. */
    struct queued_job {
        uint32_t position, id;
        int priority;
    } * queued;
    size_t queued_count;
};

#define SWEEP_UNMOVED INT64_MAX

/* See slots.h. */
struct dormant_jobs {
    aeTimeEventId timer;
    aeTimeProc *work; /* begins a sweep */
};

/* A job in the commit that is in flight. */
struct saving_job {
    struct entry *entry;
    bool with_def;
};

struct engine {
    aeEventLoop *loop;
    struct zones *zones;
    const struct engine_host *host;
    void *context;
    uint64_t seed;
    uint64_t cluster_seed; /* the seed of jobs with `cluster`, so that hosts agree on slots */

    char *defaults;
    uint32_t edition; /* how often the defaults have changed */
    struct engine_limits limits;
    struct engine_marks marks;
    struct gap gap;
    struct wall unrecorded_until; /* see recovery_begin() */
    struct wall unstored_since;   /* the last commit of a daemon that went on without; or 0 */
    bool rebooted;                /* since the previous daemon */
    struct mono booted_at;        /* when this daemon began a new boot, or 0 */
    int64_t first_row_id;         /* lower ids are an earlier daemon's */
    enum {
        ENGINE_LOADING,
        ENGINE_ACTIVE,
        ENGINE_STOPPING
    } phase;

    struct registry jobs;
    size_t job_count;
    struct pipelines pipelines;
    struct replays replays;
    struct sweep sweep;
    struct dormant_jobs dormant;
    struct windows windows;
    aeTimeEventId window_timer;

    struct owner_usage *usages;
    struct lock *locks;
    struct capacities capacities;
    int64_t last_ticket;
    struct gate all_runs, user_runs;
    int64_t user_output_bytes; /* the sum of all users' `output_bytes` */
    int64_t prepared;          /* supervisors that wait for their slots */
    int64_t running;
    struct list ready;          /* runs that can take their next step */
    struct list uncommitted;    /* runs that start after the next commit */
    struct list committing;     /* runs that start after the commit in flight */
    struct list deferred;       /* runs that wait for another host of the cluster */
    struct wall last_freed[64]; /* when the cluster last freed a lock or a job, by hash of name */

    struct entry **unsaved_jobs;
    size_t unsaved_job_count;
    struct list unsaved_rows;
    bool unsaved_is_news;        /* recovery could not work out all that is unsaved */
    bool unsaved_is_urgent;      /* it has claims of ahead.h */
    bool has_unstamped_one_shot; /* a file has a new one that no commit or stamp has followed */
    struct saving_job *saving_jobs;
    size_t saving_job_count;
    struct list saving_rows;
    struct mono commit_began;
    int64_t last_commit_ms; /* INT64_MAX at first, so the first commit sets the estimate */
    int64_t commit_ms;      /* the estimate */
    int64_t commit_lead_ms; /* how far ahead slow commits make every claim */
    int64_t dropped_rows;   /* over LEDGER_MAX_ROWS while commits failed */

    struct buf merged; /* see engine_def() */
};

/* The engine does nothing until engine_start(), so that it can be loaded in any order. */
void engine_init(struct engine *engine, aeEventLoop *loop, struct zones *zones, uint64_t seed,
                 const struct engine_host *host, void *context);
void engine_destroy(struct engine *engine);

void engine_configure(struct engine *engine, const char *defaults, struct engine_limits limits);

/* `booted` runs the @reboot jobs, and starts the count for after_boot. */
void engine_start(struct engine *engine, bool booted);

/* Start nothing more. Runs that wait stay stored for the next engine. */
void engine_stop(struct engine *engine);

void engine_clock_jumped(struct engine *engine, aeClockJump jump);
void engine_zones_changed(struct engine *engine);

/* Add a copy of the window. False if its user has SHARE_WINDOWS already. */
bool engine_add_window(struct engine *engine, const struct window *window);

/* End one of `engine->windows`, or cancel it if it is ahead. No window moves. */
void engine_end_window(struct engine *engine, struct window *window);

/* False if the lock's owner has CAPACITIES_MAX already. A smaller capacity stops no run. */
bool engine_set_capacity(struct engine *engine, const struct capacity *capacity);

/* Within the engine: `commit_lead_ms` has grown, so bring forward the timers that are armed. */
void engine_lead_grew(struct engine *engine);

static inline struct engine *engine_of(const struct entry *entry)
{
    return CONTAINER_OF(registry_of(entry), struct engine, jobs);
}

static inline struct wall engine_now(const struct engine *engine)
{
    return aeWallNow(engine->loop);
}
