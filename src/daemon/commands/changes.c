#include "daemon/commands/changes.h"

#include "daemon/commands/undo.h"
#include "daemon/common/catalog.h"
#include "daemon/server/permission.h"
#include "engine/pipeline/backfill.h"

struct changes {
    struct changes_parts parts;
    struct undo_log log;
    bool in_group;
    size_t group_start; /* in the log */
};

static void on_commit(void *context, const struct event *commit)
{
    struct changes *changes = context;

    if (commit->text)
        undo_all(&changes->log, changes->parts.engine);
    else
        undo_forget(&changes->log, commit->number);
}

struct changes *changes_new(const struct changes_parts *parts)
{
    struct changes *changes = mem_zalloc(sizeof(*changes));

    changes->parts = *parts;
    events_subscribe(parts->events, EVENT_BIT(EVENT_COMMIT), on_commit, changes);
    return changes;
}

void changes_free(struct changes *changes)
{
    undo_destroy(&changes->log);
    free(changes);
}

static void announce(const struct changes *changes, const struct undo *undo)
{
    if (undo->event)
        events_raise(changes->parts.events, &(struct event){.kind = EVENT_JOB,
                                                            .name = undo->event,
                                                            .entry = undo->entry,
                                                            .provisional = true});
}

/* `name` is that of the event, or NULL for none. */
static void note(struct changes *changes, struct undo undo, const char *name)
{
    undo.commit = commit_need(changes->parts.commit, LEDGER_NOW);
    undo.event = name;
    undo_push(&changes->log, undo);
    if (!changes->in_group)
        announce(changes, &undo);
}

void changes_begin_group(struct changes *changes)
{
    changes->in_group = true;
    changes->group_start = changes->log.count;
}

void changes_end_group(struct changes *changes, bool keep)
{
    changes->in_group = false;
    if (!keep)
        undo_since(&changes->log, changes->group_start, changes->parts.engine);
    for (size_t i = changes->group_start; i < changes->log.count; i++)
        announce(changes, &changes->log.undos[i]);
}

/* A user's job may not reach for what is root's. */
static bool check_keys(const struct changes_parts *parts, const struct candidate *job,
                       struct refusal *refusal)
{
    DEF_EACH (item, named_def(job->named)) {
        enum field_id id = item_field(item);
        const char *value = item_value(item);
        if (item_is_for_admin(item, owners_name(parts->owners, job->owner)))
            return refuse(refusal, "NOPERM", "only root's jobs may set %s", fields[id].key);
        if (id == FIELD_NOTIFY_TO && *value &&
            !settings_find_notifier(parts->settings, value, true, NULL))
            return refuse(refusal, "NOPERM", "notify.to: the settings share no notifier \"%s\"",
                          value);
    }
    return true;
}

static bool check_rights(const struct changes_parts *parts, uint32_t caller,
                         const struct client_batch *batch, struct refusal *refusal)
{
    bool allowed[2] = {false, false}; /* recurring jobs, and one-shots */

    for (const struct candidate *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        const char *def = named_def(job->named);
        bool *known = &allowed[def_get(def, FIELD_AT) != NULL];
        *known = *known || permission_check(parts->owners, caller, def, refusal);
        if (!*known || (job->owner != OWNER_ADMIN && !check_keys(parts, job, refusal)))
            return false;
    }
    return true;
}

/* A job that comes back under an old name gets its history and its pause again. */
static bool recall_pasts(struct database *database, const struct client_batch *batch,
                         struct refusal *refusal)
{
    for (const struct candidate *job = batch->jobs; job < batch->jobs + batch->count; job++)
        database_recall_job(database, job->owner, job->named);
    refusal->code = "STORE";
    return store_check(database->store, &refusal->why);
}

/* What the wording of a batch's refusal needs. */
struct batch_wording {
    const struct changes_parts *parts;
    uint32_t caller;
    struct reference job;
};

static const char *source_path(void *context, uint32_t source)
{
    const struct batch_wording *wording = context;

    return sources_path(wording->parts->sources, source);
}

static const char *job_reference(void *context, const struct candidate *job)
{
    struct batch_wording *wording = context;

    owners_reference(wording->parts->owners, wording->caller, job->owner, job->named,
                     &wording->job);
    return wording->job.text;
}

bool changes_add(struct changes *changes, uint32_t caller, struct candidate *jobs, size_t count,
                 bool replace, struct refusal *refusal)
{
    const struct changes_parts *parts = &changes->parts;
    struct batch_wording wording = {.parts = parts, .caller = caller};
    struct client_batch batch = {.jobs = jobs,
                                 .count = count,
                                 .replace = replace,
                                 .max_user_jobs = parts->settings->users.max_jobs,
                                 .source_path = source_path,
                                 .context = &wording,
                                 .reference = job_reference};

    if (!check_rights(parts, caller, &batch, refusal) ||
        !admission_judge_batch(parts->engine, &batch, refusal) ||
        !recall_pasts(parts->database, &batch, refusal))
        return false;
    for (struct candidate *job = jobs; job < jobs + count; job++) {
        struct entry *old = catalog_find(parts->engine, job->owner, job->named);
        struct undo undo = old ? undo_of_definition(old) : (struct undo){.kind = UNDO_ADD};
        undo.entry = jobs_put(parts->engine, job->owner, job->named, undo_api_origin(job->owner));
        job->named = NULL;
        note(changes, undo, old ? "changed" : "added");
    }
    return true;
}

bool changes_delete(struct changes *changes, uint32_t caller, struct entry *entry,
                    struct refusal *refusal)
{
    if (entry->source != SOURCE_API) {
        struct reference job;
        owners_reference(changes->parts.owners, caller, entry->owner, entry_name(entry), &job);
        return refuse(refusal, "READONLY", "job \"%s\" comes from %s; remove it there, or pause it",
                      job.text, sources_path(changes->parts.sources, entry->source));
    }
    struct undo undo = undo_of_definition(entry);
    jobs_remove(changes->parts.engine, entry);
    note(changes, undo, "deleted");
    return true;
}

void changes_pause(struct changes *changes, struct entry *entry, const struct pause *pause)
{
    if (changes->in_group) {
        note(changes, undo_of_pause(entry), "paused");
        jobs_pause(changes->parts.engine, entry, pause);
        return;
    }
    undo_keep_pause(&changes->log, entry);
    jobs_pause(changes->parts.engine, entry, pause);
    events_raise(changes->parts.events,
                 &(struct event){.kind = EVENT_JOB, .name = "paused", .entry = entry});
}

bool changes_add_window(struct changes *changes, const struct window *window)
{
    return engine_add_window(changes->parts.engine, window);
}

void changes_end_window(struct changes *changes, struct window *window)
{
    note(changes, (struct undo){.kind = UNDO_END_WINDOW, .window = window_copy(window)}, NULL);
    engine_end_window(changes->parts.engine, window);
}

bool changes_set_capacity(struct changes *changes, const struct capacity *capacity)
{
    struct engine *engine = changes->parts.engine;
    int64_t old_runs = capacities_get(&engine->capacities, capacity->owner, capacity->name);

    if (!engine_set_capacity(engine, capacity))
        return false;
    char *name = mem_strdup(capacity->name);
    note(changes,
         (struct undo){
             .kind = UNDO_CAPACITY, .text = name, .capacity = {capacity->owner, name, old_runs}},
         NULL);
    return true;
}

void changes_resume(struct changes *changes, struct entry *entry)
{
    if (!entry_is_paused(entry))
        return;
    struct undo undo = undo_of_resume(entry);
    jobs_resume(changes->parts.engine, entry);
    note(changes, undo, "resumed");
}

void changes_note_run(struct changes *changes, struct entry *entry, int64_t id)
{
    note(changes, (struct undo){.kind = UNDO_RUN, .entry = entry, .run_id = id}, NULL);
}

static void note_run(void *changes, struct entry *entry, const struct row *row)
{
    changes_note_run(changes, entry, row->id);
}

int64_t changes_run(struct changes *changes, struct entry *entry, const struct run_options *options)
{
    return rerun_one(changes->parts.engine, entry, options,
                     (struct plan_request){.on_run = note_run, .context = changes});
}

struct replay *changes_backfill(struct changes *changes, struct entry *entry,
                                const struct saved_replay *wanted)
{
    struct replay *replay = backfill_begin(changes->parts.engine, entry, wanted);

    if (replay)
        note(changes, (struct undo){.kind = UNDO_BACKFILL, .run_id = replay->saved.id}, NULL);
    return replay;
}
