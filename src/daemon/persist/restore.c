#include "daemon/persist/restore.h"

#include <stdio.h>

#include "engine/recovery.h"
#include "store/history.h"
#include "sys/file.h"

/* A daemon that could not commit has published events that the database has not counted. */
#define UNCOUNTED_EVENTS_MAX 1000000000

struct open_run {
    struct row row;
    char *reason, *name;
    struct entry *unstarted; /* its job, if no run was adopted for it */
};

struct open_runs {
    struct open_run *items;
    size_t count;
};

static bool note_latest_start(void *context, const struct row *row, const char *name)
{
    struct wall *latest = context;

    (void)name;
    if (row_covers_start(row))
        *latest = wall_latest(*latest, row->due);
    return true;
}

/* Until when may runs have started of which the state has no record? 0 if none has. */
static struct wall unrecorded_until(struct database *database, bool has_run_files)
{
    struct wall now = engine_now(database->engine), latest = {0};

    if (database->is_behind)
        return now;
    /* Only its file shows whether a claimed run has started. */
    if (!has_run_files)
        history_each_open(database->store, note_latest_start, &latest);
    latest.ms = MIN(latest.ms, now.ms);
    if (database->stamp.unrecorded.ms == database->state.marker.ms)
        return latest;
    return wall_latest(latest, database->stamp.unrecorded);
}

bool restore_begin(struct database *database, bool has_run_files)
{
    struct daemon_state *state = &database->state;
    struct wall unrecorded = unrecorded_until(database, has_run_files);
    char boot_id[STAMP_BOOT_ID_SIZE];

    /* Not knowing the boot is no sign of a new one. */
    if (!file_read_line("/proc/sys/kernel/random/boot_id", boot_id, sizeof(boot_id)))
        memcpy(boot_id, state->boot_id, sizeof(boot_id));
    bool rebooted = state->boot_id[0] && strcmp(boot_id, state->boot_id) != 0;
    database->engine->seed = state->seed;
    recovery_begin(database->engine, &state->marks,
                   rebooted         ? GAP_REBOOTED
                   : state->stopped ? GAP_STOPPED
                                    : GAP_CRASHED,
                   unrecorded);
    snprintf(state->boot_id, sizeof(state->boot_id), "%s", boot_id);
    /* A crash takes the events that had no commit yet. An id that is left out tells a reader so. */
    state->last_event += unrecorded.ms ? UNCOUNTED_EVENTS_MAX : state->commits && !state->stopped;
    /* A reader may have an id from the state that this one replaces. Counting on from the clock
     * leaves such ids behind. */
    if (!state->commits) {
        database->event_origin = engine_now(database->engine).ms;
        state->last_event += database->event_origin;
    } else if (database->is_behind) {
        state->last_event = MAX(state->last_event, engine_now(database->engine).ms);
    }
    state->stopped = false;
    return rebooted;
}

struct job_loader {
    struct engine *engine;
    struct sources *sources;
};

static void take_job(void *context, const struct saved_job *job)
{
    const struct job_loader *loader = context;

    if (registry_find(&loader->engine->jobs, job->owner, job->name))
        return;
    jobs_restore(loader->engine, job);
    sources_count_job(loader->sources, job->origin.source);
}

void restore_jobs(struct database *database, struct sources *sources)
{
    sources_load(sources, database->store);
    state_load_ends(database->store, database->engine);
    state_load_replays(database->store, database->engine);
    state_load_windows(database->store, &database->engine->windows);
    state_load_capacities(database->store, &database->engine->capacities);
    state_each_job(database->store, take_job, &(struct job_loader){database->engine, sources});
}

static bool keep_row(void *context, const struct row *row, const char *name)
{
    struct open_runs *open = context;
    char *reason = mem_strdup(row->reason);
    struct open_run *kept = ARRAY_PUSH(open->items, open->count);

    *kept = (struct open_run){*row, reason, mem_strdup(name), NULL};
    kept->row.reason = reason;
    return true;
}

void restore_open_runs(struct database *database, restore_adopter *adopt, void *context)
{
    struct open_runs open = {0};

    history_each_open(database->store, keep_row, &open);
    for (size_t i = 0; i < open.count; i++) {
        struct open_run *kept = &open.items[i];
        struct entry *entry = database_recall_job(database, kept->row.owner, kept->name);
        if (entry && !adopt(context, entry, &kept->row))
            kept->unstarted = entry;
    }
    for (size_t i = 0; i < open.count; i++) {
        if (open.items[i].unstarted)
            recovery_unstarted(database->engine, open.items[i].unstarted, &open.items[i].row);
        free(open.items[i].reason);
        free(open.items[i].name);
    }
    free(open.items);
}

bool restore_repair(struct database *database, struct sources *sources, struct error *err)
{
    bool damaged = store_is_damaged(database->store);

    /* Whatever could be read is kept, but it may not be all that has run. */
    if (damaged || database->is_behind)
        recovery_distrust(database->engine);
    if (damaged)
        return database_replace(database, err);
    if (database->is_behind)
        sources_forget_hashes(sources);
    return true;
}
