#include "daemon/persist/restore.h"

#include <stdio.h>

#include "daemon/commands/backup.h"
#include "daemon/common/events.h"
#include "daemon/common/owners.h"
#include "daemon/common/sources.h"
#include "daemon/exec/orphans.h"
#include "daemon/exec/runner.h"
#include "daemon/notify/delivery.h"
#include "daemon/persist/stamp.h"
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

/* Go on after files were set aside. The present store, if there is one, has let go of them. */
static bool reopen(struct daemon *daemon, const char *path, struct error *err)
{
    bool damaged;
    struct store *store = store_open(path, STORE_READ_WRITE, &damaged, err);

    if (!store)
        return error_set(err, "%s; %s", err->text, daemon->set_aside);
    store_succeed(store, daemon->store);
    daemon->store = store;
    daemon->store_is_moved = false;
    feed_daemon(daemon, "store", "%s", daemon->set_aside);
    return true;
}

static bool move_store(struct daemon *daemon, const char *path, struct error *err)
{
    char *aside = store_set_aside(path, aeWallNow(daemon->loop), err);

    if (!aside)
        return false;
    free(daemon->set_aside);
    daemon->set_aside =
        mem_printf("the database was damaged, and has been set aside as %s; jobs go on with a new "
                   "one. To get back what was in it, see RECOVERY in aecrond(8)",
                   aside);
    daemon->store_is_moved = true;
    free(aside);
    return true;
}

/* On a full disk it takes several tries, of which only the first has anything to set aside. */
static bool start_over(struct daemon *daemon, struct error *err)
{
    char *path = daemon_path(daemon, PLACES_DATABASE);
    bool ok =
        (daemon->store_is_moved || move_store(daemon, path, err)) && reopen(daemon, path, err);

    free(path);
    return ok;
}

bool restore_replace_store(struct daemon *daemon, struct error *err)
{
    backup_abandon(daemon, NULL);
    store_disconnect(daemon->store);
    if (!start_over(daemon, err))
        return false;
    ledger_save_all(&daemon->engine);
    sources_save_all(daemon);
    owners_save_all(daemon);
    delivery_save_all(daemon);
    return true;
}

static bool open_store(struct daemon *daemon, bool was_ours, struct error *err)
{
    char *path = daemon_path(daemon, PLACES_DATABASE);
    bool inspect = daemon->options.inspect, damaged = false;
    enum store_mode mode = marker_note(daemon)->commits > 0 ? STORE_USED : STORE_READ_WRITE;

    daemon->store = store_open(path, inspect ? STORE_READ_ONLY : mode, &damaged, err);
    free(path);
    if (daemon->store || !damaged)
        return daemon->store != NULL;
    if (!was_ours || inspect)
        return error_set(err, "%s; move it away, or give another --state-dir", err->text);
    return start_over(daemon, err);
}

/* SQLite passes over the rest of a journal from its first bad frame on, and then writes over it. */
static bool keep_journal(struct daemon *daemon, struct error *err)
{
    char *path = daemon_path(daemon, PLACES_DATABASE);
    char *aside = store_keep_journal(daemon->store, aeWallNow(daemon->loop), err);

    if (aside)
        daemon->set_aside =
            mem_printf("the database's journal was damaged, and has been set aside as %s; the "
                       "latest changes and rows are missing. See RECOVERY in aecrond(8)",
                       aside);
    bool ok = aside && reopen(daemon, path, err);
    free(aside);
    free(path);
    return ok;
}

/* The database lacks commits: it is a backup or a new one, or its journal was damaged. */
static bool follow_marker(struct daemon *daemon, bool known, struct error *err)
{
    const struct marker_note *note = marker_note(daemon);
    struct daemon_state *state = &daemon->state;

    daemon->store_is_behind = true;
    state->commits = note->commits;
    memcpy(state->boot_id, note->boot_id, sizeof(state->boot_id));
    if (daemon->set_aside || !store_verify(daemon->store))
        return true;
    state_pass_used_ids(daemon->store, &state->marks);
    if (store_had_journal(daemon->store))
        return keep_journal(daemon, err);
    feed_daemon(daemon, "store", "%s",
                known ? "the database is an older copy; slots since it was made are recorded as "
                        "lost, and do not run again"
                      : "the database was missing; jobs go on with a new one");
    return true;
}

static bool load_state(struct daemon *daemon, bool marked, struct error *err)
{
    struct daemon_state *state = &daemon->state;
    const struct marker_note *note = marker_note(daemon);

    *state = (struct daemon_state){.marks = daemon->engine.marks, .marker = note->unrecorded};
    bool known = state_load(daemon->store, state);
    state->marks.next_row_id = MAX(state->marks.next_row_id, note->next_row_id);
    /* A container's name changes at each start, and must not move its jitter. */
    if (!known || !daemon->options.container)
        state->seed = places_host_seed();
    if (daemon->options.inspect)
        return true;
    if (!store_is_damaged(daemon->store) && !store_check(daemon->store, err))
        return false;
    /* A database that comes without its marker is a copy, of any age. */
    if (!marked)
        marker_begin(daemon, state->commits + known);
    return note->commits <= state->commits || follow_marker(daemon, known, err);
}

/* Until when may runs have started of which the store knows nothing? 0 if none has. */
static struct wall unrecorded_until(struct daemon *daemon)
{
    struct wall marked = marker_note(daemon)->unrecorded;

    if (daemon->store_is_behind)
        return aeWallNow(daemon->loop);
    return marked.ms != daemon->state.marker.ms ? marked : (struct wall){0};
}

bool restore_open(struct daemon *daemon, bool *booted, struct error *err)
{
    struct daemon_state *state = &daemon->state;
    char boot_id[STATE_BOOT_ID_SIZE];
    bool marked;

    store_init();
    if (!marker_open(daemon, &marked, err) || !open_store(daemon, marked, err) ||
        !load_state(daemon, marked, err))
        return false;
    /* Not knowing the boot is no sign of a new one. */
    if (!file_read_line("/proc/sys/kernel/random/boot_id", boot_id, sizeof(boot_id)))
        memcpy(boot_id, state->boot_id, sizeof(boot_id));
    bool rebooted = state->boot_id[0] && strcmp(boot_id, state->boot_id) != 0;
    daemon->engine.seed = state->seed;
    recovery_begin(&daemon->engine, &state->marks,
                   rebooted         ? GAP_REBOOTED
                   : state->stopped ? GAP_STOPPED
                                    : GAP_CRASHED,
                   unrecorded_until(daemon));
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
    recovery_reserve_ids(&daemon->engine, orphans_gather(daemon));
    owners_load(daemon);
    sources_load(daemon);
    state_each_job(daemon->store, take_job, daemon);
    delivery_load(daemon);
    take_open_rows(daemon);
    bool whole = store_check(daemon->store, err);
    if (daemon->options.inspect || (!whole && !store_is_damaged(daemon->store)))
        return whole;
    runner_adopt_unrecorded(daemon);
    bool damaged = store_is_damaged(daemon->store);
    /* Whatever could be read is kept, but it may not be all that has run. */
    if (damaged || daemon->store_is_behind)
        recovery_distrust(&daemon->engine);
    if (daemon->store_is_behind && !damaged)
        sources_save_all(daemon);
    return !damaged || restore_replace_store(daemon, err);
}

void restore_finish(struct daemon *daemon)
{
    /* If the database had lost a job, it is back only now. */
    runner_adopt_unrecorded(daemon);
    orphans_sweep(daemon);
}
