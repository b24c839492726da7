/* engine.h - all policy, with no system calls. Time comes from the ae loop, which may be simulated.
 *
 * Events come in through this header, jobs.h, runs.h, ledger.h and recovery.h. Effects go out
 * through `struct engine_host`, and through the ledger of what is still to be saved. */
#pragma once

#include "engine/gate.h"
#include "engine/memo.h"
#include "engine/registry.h"
#include "job/job.h"

/* A slot that is less late than this simply runs. */
#define LATE_LIMIT_MS (5 * MINUTE_MS)

/* A larger step of the clock is a correction, not a change of time. */
#define STEP_LIMIT_MS (3 * HOUR_MS)

struct run;

/* None of these may call back into the engine, other than to read it. */
struct engine_host {
    /* Get a supervisor ready; start() or call_off() follows. */
    void (*prepare)(void *context, struct run *run);

    /* Start it, prepared or not. Answer with results_report() or runs_unstarted(). */
    void (*start)(void *context, struct run *run);

    /* Test its conditions. Answer with runs_probed(). */
    void (*probe)(void *context, struct run *run);

    /* Forget a run that is prepared or being probed, and do not answer for it. */
    void (*call_off)(void *context, struct run *run);

    /* End a started run early. */
    void (*stop)(void *context, struct run *run);

    /* Does the database have a start for this slot? The engine looks at unsaved rows itself. */
    bool (*was_started)(void *context, const struct entry *entry, struct wall slot);

    /* The rest may be NULL. */

    /* Is the process of this started run over, although its result has not been reported yet? */
    bool (*has_ended)(void *context, const struct run *run);

    /* Why something else has charge of this job's slots just now, or NULL. */
    const char *(*veto)(void *context, const struct entry *entry);

    /* A run has started, or a row is final. */
    void (*report)(void *context, const struct entry *entry, const struct job *job,
                   const struct row *row);

    /* `row` is NULL for ALERT_STALE. */
    void (*alert)(void *context, const struct entry *entry, const struct job *job,
                  enum alert_kind event, const struct row *row);

    /* How many runs may hold one of the admin's locks; without this, one. */
    int64_t (*lock_capacity)(void *context, const char *name);
};

struct engine_limits {
    int64_t max_runs;
    int64_t max_user_runs;
    const char *cluster; /* its name, or NULL; not kept */
};

/* What is stored about the engine as a whole. */
struct engine_marks {
    int64_t next_row_id, next_job_id;
    int64_t era;
    struct wall high_water; /* the clock has been set back from here: earlier slots may have run */
    struct wall alive_at;
    int64_t rules; /* a hash of what places slots, other than the jobs' own keys */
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

struct engine {
    aeEventLoop *loop;
    struct zones *zones;
    const struct engine_host *host;
    void *context;
    uint64_t seed;
    uint64_t
        cluster_seed; /* in its place for jobs with `cluster`, so that hosts agree on their slots */

    char *defaults;
    struct engine_limits limits;
    struct engine_marks marks;
    struct gap gap;
    struct wall unrecorded_until; /* see recovery_begin() */
    bool rebooted;                /* since the previous daemon */
    int64_t first_row_id;         /* lower ones are an earlier daemon's */
    enum {
        ENGINE_LOADING,
        ENGINE_ACTIVE,
        ENGINE_STOPPING
    } phase;

    struct registry jobs;
    size_t job_count;
    struct index dependents; /* positions of jobs, by the names in their `after` */

    struct owner_usage *usages;
    struct lock *locks;
    struct gate all_runs, user_runs;
    int64_t prepared; /* supervisors that wait for their slots */
    int64_t running;
    struct list ready;       /* runs that can take their next step */
    struct list uncommitted; /* runs that start after the next commit */
    struct list committing;  /* runs that start after the commit in flight */

    struct entry **unsaved_jobs;
    size_t unsaved_job_count;
    struct list unsaved_rows;
    bool unsaved_is_news; /* recovery could not work out all that is unsaved */
    struct saving_job {
        struct entry *entry;
        bool with_def;
    } * saving_jobs;
    size_t saving_job_count;
    struct list saving_rows;
    struct mono commit_began;
    int64_t last_commit_ms, commit_ms;
    int64_t commit_lead_ms; /* how far ahead slow commits make every claim */
    int64_t dropped_rows;   /* for want of room to hold them */

    struct buf merged; /* see engine_def() */
    struct memo memo;
};

/* A job, unpacked. It holds until the job changes or another view is made. */
struct view {
    const char *def;
    struct job job;
    struct schedule schedule;
    int64_t jitter_ms; /* this job's share of it */
    bool broken;       /* its zone has gone from the host; it has no slots */
};

/* The engine does nothing until engine_start(), so that it can be loaded in any order. */
void engine_init(struct engine *engine, aeEventLoop *loop, struct zones *zones, uint64_t seed,
                 const struct engine_host *host, void *context);
void engine_destroy(struct engine *engine);

void engine_configure(struct engine *engine, const char *defaults, struct engine_limits limits);

/* `booted` runs the @reboot jobs. */
void engine_start(struct engine *engine, bool booted);

/* Start nothing more. Runs that wait stay stored for the next engine. */
void engine_stop(struct engine *engine);

void engine_clock_jumped(struct engine *engine, aeClockJump jump);
void engine_zones_changed(struct engine *engine);

static inline struct engine *engine_of(const struct entry *entry)
{
    return CONTAINER_OF(registry_of(entry), struct engine, jobs);
}

static inline struct wall engine_now(const struct engine *engine)
{
    return aeWallNow(engine->loop);
}

/* The definition with the settings' defaults in it; it holds until the next call. */
const char *engine_def(struct engine *engine, const struct entry *entry);
void engine_view(struct engine *engine, const struct entry *entry, struct view *view);

/* A job's zone by name; the host's for NULL, or if that zone has gone. */
const struct zone *engine_zone(struct engine *engine, const char *name);
