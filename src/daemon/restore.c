#include "daemon/restore.h"

#include <stdio.h>

#include "daemon/backup.h"
#include "daemon/commit.h"
#include "daemon/courier.h"
#include "daemon/feed.h"
#include "daemon/launcher.h"
#include "daemon/runner.h"

#include "daemon/sources.h"
#include "daemon/users.h"
#include "engine/ledger.h"
#include "engine/recovery.h"
#include "store/history.h"
#include "sys/file.h"
#include "sys/places.h"

struct open_row {
    struct row row;
    char *reason, *name;
    struct entry *entry; /* while it remains to be taken up */
};

struct open_rows {
    struct open_row *rows;
    size_t count;
};

static bool start_over(struct daemon *daemon, struct error *err)
{
    char *path = daemon_path(daemon, STORE_FILE);
    char *aside = store_set_aside(path, aeWallNow(daemon->loop), err);
    bool damaged;
    struct store *fresh = aside ? store_open(path, STORE_READ_WRITE, &damaged, err) : NULL;

    if (fresh) {
        store_succeed(fresh, daemon->store);
        daemon->store = fresh;
        free(daemon->set_aside);
        daemon->set_aside =
            mem_printf("the database was damaged, and has been set aside as %s; jobs go on with a "
                       "new one. To get back what was in it, see RECOVERY in aecrond(8)",
                       aside);
        feed_daemon(daemon, "store", "%s", daemon->set_aside);
    }
    free(aside);
    free(path);
    return fresh != NULL;
}

bool restore_replace_store(struct daemon *daemon, struct error *err)
{
    backup_abandon(daemon, NULL);
    store_disconnect(daemon->store);
    if (!start_over(daemon, err))
        return false;
    ledger_save_all(&daemon->engine);
    sources_save_all(daemon);
    users_save_all(daemon);
    courier_save_all(daemon);
    return true;
}

static bool open_store(struct daemon *daemon, bool was_ours, struct error *err)
{
    char *path = daemon_path(daemon, STORE_FILE);
    bool inspect = daemon->options.inspect, damaged = false;

    daemon->store = store_open(path, inspect ? STORE_READ_ONLY : STORE_READ_WRITE, &damaged, err);
    free(path);
    if (daemon->store || !damaged)
        return daemon->store != NULL;
    if (!was_ours || inspect)
        return error_set(err, "%s; move it away, or give another --state-dir", err->text);
    return start_over(daemon, err);
}

bool restore_open(struct daemon *daemon, bool *booted, struct error *err)
{
    struct daemon_state *state = &daemon->state;
    char boot_id[sizeof(state->boot_id)];
    struct wall marked;
    bool was_ours;

    if (!commit_init(daemon, &marked, &was_ours, err) || !open_store(daemon, was_ours, err))
        return false;
    *state = (struct daemon_state){.marks = daemon->engine.marks, .marker = marked};
    bool known = state_load(daemon->store, state);
    file_read_line("/proc/sys/kernel/random/boot_id", boot_id, sizeof(boot_id));
    bool rebooted = known && strcmp(boot_id, state->boot_id) != 0;
    bool unrecorded = marked.ms != state->marker.ms && marked.ms > 1;

    /* A container's name changes at each start, and must not move its jitter. */
    if (!known || !daemon->options.container)
        state->seed = places_host_seed();
    daemon->engine.seed = state->seed;
    recovery_begin(&daemon->engine, &state->marks,
                   rebooted         ? GAP_REBOOTED
                   : state->stopped ? GAP_STOPPED
                                    : GAP_CRASHED,
                   unrecorded ? marked : (struct wall){0});
    snprintf(state->boot_id, sizeof(state->boot_id), "%s", boot_id);
    state->stopped = false;
    *booted = rebooted || daemon->options.container;
    return true;
}

static void take_job(void *context, const struct saved_job *job)
{
    struct daemon *daemon = context;

    if (registry_find(&daemon->engine.jobs, job->owner, job->name))
        return;
    jobs_restore(&daemon->engine, job);
    sources_count_job(daemon, job->origin.source);
}

static bool keep_row(void *context, const struct row *row, const char *name)
{
    struct open_rows *open = context;
    char *reason = mem_strdup(row->reason);
    struct open_row *kept = ARRAY_PUSH(open->rows, open->count);

    *kept = (struct open_row){*row, reason, mem_strdup(name), NULL};
    kept->row.reason = reason;
    return true;
}

static void take_open_rows(struct daemon *daemon)
{
    struct open_rows open = {0};

    history_each_open(daemon->store, keep_row, &open);
    for (size_t i = 0; i < open.count; i++) {
        struct open_row *kept = &open.rows[i];
        struct entry *entry = daemon_recall_job(daemon, kept->row.owner, kept->name);
        if (entry && !runner_adopt(daemon, entry, &kept->row))
            kept->entry = entry;
    }
    for (size_t i = 0; i < open.count; i++) {
        if (open.rows[i].entry)
            recovery_unstarted(&daemon->engine, open.rows[i].entry, &open.rows[i].row);
        free(open.rows[i].reason);
        free(open.rows[i].name);
    }
    free(open.rows);
}

bool restore_load(struct daemon *daemon, struct error *err)
{
    users_load(daemon);
    sources_load(daemon);
    state_each_job(daemon->store, take_job, daemon);
    courier_load(daemon);
    take_open_rows(daemon);
    bool whole = store_check(daemon->store, err);
    if (daemon->options.inspect || (!whole && !store_is_damaged(daemon->store)))
        return whole;
    launcher_sweep(daemon);
    if (!store_is_damaged(daemon->store))
        return true;
    /* Whatever could be read is kept, but it may not be all that has run. */
    recovery_distrust(&daemon->engine);
    return restore_replace_store(daemon, err);
}
