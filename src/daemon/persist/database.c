#include "daemon/persist/database.h"

#include <unistd.h>

#include "daemon/persist/copies.h"
#include "engine/ledger.h"
#include "sys/places.h"

void database_destroy(struct database *database)
{
    store_close(database->store);
    batch_destroy(&database->deferred);
}

char *database_path(const struct database *database, const char *name)
{
    return mem_printf("%s/%s", database->state_dir, name);
}

bool database_write_stamp(const struct database *database, bool sync, struct error *err)
{
    char *path = database_path(database, STAMP_FILE);
    bool ok = stamp_write(path, &database->stamp, sync, err);

    free(path);
    return ok;
}

static struct store *open_store(const struct database *database, enum store_mode mode,
                                bool *damaged, struct error *err)
{
    char *path = database_path(database, PLACES_DATABASE);
    struct store *store = store_open(path, mode, damaged, err);

    free(path);
    return store;
}

/* Takes `sentence`. */
static void post_set_aside(struct database *database, char *sentence)
{
    notices_set(database->notices, NOTICE_SET_ASIDE, sentence);
    free(sentence);
}

/* Go on after files were set aside. The present store, if there is one, has let go of them. */
static bool reopen(struct database *database, struct error *err)
{
    const char *set_aside = database->notices->texts[NOTICE_SET_ASIDE];
    bool damaged;
    struct store *store = open_store(database, STORE_READ_WRITE, &damaged, err);

    if (!store)
        return error_set(err, "%s; %s", err->text, set_aside);
    store_close(database->store);
    database->store = store;
    database->is_moved = false;
    events_announce(database->events, "store", "%s", set_aside);
    return true;
}

static bool move_aside(struct database *database, struct error *err)
{
    char *path = database_path(database, PLACES_DATABASE);
    char *aside = store_set_aside(path, engine_now(database->engine), err);

    database->is_moved = aside != NULL;
    if (aside && database->is_deleted)
        post_set_aside(database, mem_strdup("the database was removed while in use; its jobs and "
                                            "pauses are saved to a new one, with no history"));
    else if (aside)
        post_set_aside(database,
                       mem_printf("the database was %s, and has been set aside as %s; jobs go "
                                  "on with a new one. To get back what was in it, see RECOVERY in "
                                  "aecrond(8)",
                                  database->is_overwritten ? "overwritten while in use" : "damaged",
                                  aside));
    free(aside);
    free(path);
    return database->is_moved;
}

/* On a full disk this takes several tries, of which only the first has anything to set aside. */
static bool start_over(struct database *database, struct error *err)
{
    return (database->is_moved || move_aside(database, err)) && reopen(database, err);
}

bool database_replace(struct database *database, struct error *err)
{
    database->is_ours = false;
    store_disconnect(database->store);
    if (!start_over(database, err))
        return false;
    database->is_overwritten = false;
    database->checkpointed = 0;
    ledger_save_all(database->engine);
    events_raise_bare(database->events, EVENT_NEW_DATABASE);
    return true;
}

void database_find_removal(struct database *database)
{
    char *path = database_path(database, PLACES_DATABASE);

    database->is_deleted = database->is_ours && access(path, F_OK) < 0 && errno == ENOENT;
    if (database->is_deleted)
        store_mark_damaged(database->store);
    free(path);
}

void database_note_checkpoint(struct database *database)
{
    int64_t commits = store_commits_on_disk(database->store, true);

    database->checkpointed = MAX(database->checkpointed, MIN(commits, database->state.commits));
}

/* A commit that is in flight may be there already. */
static bool count_is_wrong(struct database *database, bool file_alone, int64_t least)
{
    int64_t commits = store_commits_on_disk(database->store, file_alone);

    return commits >= 0 && (commits < least || commits > database->state.commits + 1);
}

bool database_find_overwrite(struct database *database, bool with_file)
{
    if (!database->is_ours || store_is_damaged(database->store))
        return false;
    if (!(with_file && count_is_wrong(database, true, database->checkpointed)) &&
        !count_is_wrong(database, false, database->state.commits))
        return false;
    /* Corruption that the check itself has met may have any cause. */
    database->is_overwritten =
        !store_is_damaged(database->store) || store_journal_was_shortened(database->store);
    store_mark_damaged(database->store);
    return true;
}

/* SQLite passes over the rest of a journal from its first bad frame on, and then writes over it. */
static bool keep_journal(struct database *database, struct error *err)
{
    char *aside = store_keep_journal(database->store, engine_now(database->engine), err);

    if (!aside)
        return false;
    post_set_aside(database,
                   mem_printf("the database's journal was damaged, and has been set aside as %s; "
                              "the latest changes and history entries are missing. See RECOVERY "
                              "in aecrond(8)",
                              aside));
    free(aside);
    return reopen(database, err);
}

/* The database lacks commits that the stamp knows of: it is a backup or a new one, or its journal
 * was damaged. */
static bool catch_up_with_stamp(struct database *database, bool had_state, struct error *err)
{
    struct daemon_state *state = &database->state;

    database->is_behind = true;
    state->commits = database->stamp.commits;
    memcpy(state->boot_id, database->stamp.boot_id, sizeof(state->boot_id));
    if (database->notices->texts[NOTICE_SET_ASIDE] || !store_verify(database->store))
        return true;
    state_pass_used_ids(database->store, &state->marks);
    /* A stamp that no commit wrote has no row id. It is only assumed to be ahead, and so says
     * nothing about the journal. */
    if (database->stamp.next_row_id > 0 && store_had_journal(database->store))
        return keep_journal(database, err);
    /* A salvaged database may have jobs, though it has lost the daemon's own row. */
    if (had_state || state->marks.next_job_id > 1) {
        events_announce(database->events, "store",
                        "the database is an older copy, or may be one; slots since it was made are "
                        "recorded as lost, and do not run again");
        return true;
    }
    notices_set(database->notices, NOTICE_SET_ASIDE,
                "the database was missing, so the history, pauses and added jobs are gone; jobs "
                "from files go on. See RECOVERY in aecrond(8)");
    events_announce(database->events, "store", "%s", database->notices->texts[NOTICE_SET_ASIDE]);
    return true;
}

static bool read_stamp(struct database *database, bool *found, struct error *err)
{
    char *path = database_path(database, STAMP_FILE);
    bool ok = stamp_read(path, &database->stamp, found, err);

    free(path);
    return ok;
}

/* False if the database has none. */
static bool load_state(struct database *database, bool keeps_seed)
{
    struct daemon_state *state = &database->state;
    int64_t events_so_far = state->last_event;

    *state = (struct daemon_state){.marks = database->engine->marks,
                                   .marker = database->stamp.unrecorded};
    bool had_state = state_load(database->store, state);
    state->marks.next_row_id = MAX(state->marks.next_row_id, database->stamp.next_row_id);
    state->last_event += events_so_far;
    if (!had_state || !keeps_seed)
        state->seed = places_host_seed();
    return had_state;
}

static bool refuse_damaged(struct error *err)
{
    return error_set(err, "%s; move it away, or give another --state-dir", err->text);
}

bool database_open(struct database *database, bool keeps_seed, struct error *err)
{
    struct stamp *stamp = &database->stamp;
    bool is_stamped, damaged = false;
    struct error ignored;

    store_init();
    if (!read_stamp(database, &is_stamped, err))
        return false;
    database->store =
        open_store(database, stamp->commits > 0 ? STORE_USED : STORE_READ_WRITE, &damaged, err);
    /* With no stamp beside it, a file that is no database may be somebody else's. */
    if (!database->store && damaged && !is_stamped)
        return refuse_damaged(err);
    if (!database->store && !(damaged && start_over(database, err)))
        return false;
    bool had_state = load_state(database, keeps_seed);
    if (!store_is_damaged(database->store) && !store_check(database->store, err))
        return false;
    /* A database that comes without its stamp is a copy, of any age, and so is one that comes with
     * a copy of it. Writing the stamp now also takes its room on the disk while there is some. */
    if (!is_stamped || (had_state && copies_suspect(database->state_dir, &database->state,
                                                    engine_now(database->engine)))) {
        stamp->commits = MAX(stamp->commits, database->state.commits + had_state);
        stamp->next_row_id = 0;
        database_write_stamp(database, true, &ignored);
    }
    return stamp->commits <= database->state.commits ||
           catch_up_with_stamp(database, had_state, err);
}

bool database_open_to_inspect(struct database *database, struct error *err)
{
    bool is_stamped, damaged = false;
    struct error ignored;

    store_init();
    read_stamp(database, &is_stamped, &ignored);
    database->store = open_store(database, STORE_READ_ONLY, &damaged, err);
    if (!database->store)
        return damaged && refuse_damaged(err);
    load_state(database, false);
    return true;
}

static void restore_job(void *engine, const struct saved_job *job)
{
    jobs_restore(engine, job);
}

struct entry *database_recall_job(struct database *database, uint32_t owner, const char *name)
{
    struct engine *engine = database->engine;
    struct entry *entry = registry_find(&engine->jobs, owner, name);

    /* While every job that ever had an id is in memory, the database has no other. */
    if (entry || engine->marks.next_job_id - 1 == engine->jobs.by_name.count ||
        !state_find_job(database->store, owner, name, restore_job, engine))
        return entry;
    return registry_find(&engine->jobs, owner, name);
}
