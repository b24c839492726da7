#include "daemon/commands/changes.h"

#include <inttypes.h>

#include "config/spool.h"
#include "daemon/common/events.h"
#include "daemon/common/owners.h"
#include "daemon/common/sources.h"
#include "daemon/persist/commit.h"
#include "engine/runs.h"
#include "job/cycle.h"

/* How a job was before a change. */
struct undo {
    enum {
        UNDO_ADD,
        UNDO_DEFINITION,
        UNDO_PAUSE,
        UNDO_RUN
    } kind;
    struct entry *entry; /* it is unsaved, and so stays in memory */
    char *text;          /* its named definition, or its reason for a pause */
    bool was_paused, was_done;
    struct wall until;
    int64_t run_id;
};

struct changes {
    struct undo *undos;
    size_t count;
};

struct batch {
    struct daemon *daemon;
    const struct candidate *jobs;
    size_t count;
    struct index by_name;
    uint32_t owner; /* in whose jobs a cycle is being sought */
};

void changes_init(struct daemon *daemon)
{
    daemon->changes = mem_zalloc(sizeof(*daemon->changes));
}

void changes_destroy(struct daemon *daemon)
{
    changes_saved(daemon);
    free(daemon->changes->undos);
    free(daemon->changes);
}

static void note(struct daemon *daemon, struct undo undo)
{
    *ARRAY_PUSH(daemon->changes->undos, daemon->changes->count) = undo;
    commit_hurry(daemon);
}

static struct origin api_origin(uint32_t owner)
{
    return (struct origin){.source = SOURCE_API, .inherits = owner == OWNER_ADMIN};
}

void changes_saved(struct daemon *daemon)
{
    while (daemon->changes->count > 0)
        free(daemon->changes->undos[--daemon->changes->count].text);
}

void changes_undo(struct daemon *daemon)
{
    struct engine *engine = &daemon->engine;

    while (daemon->changes->count > 0) {
        struct undo *undo = &daemon->changes->undos[--daemon->changes->count];
        struct entry *entry = undo->entry;
        if (undo->kind == UNDO_DEFINITION) {
            jobs_put_back(engine, entry->owner, undo->text, api_origin(entry->owner),
                          undo->was_done);
            continue;
        }
        if (undo->kind == UNDO_RUN)
            runs_kill(engine, entry, undo->run_id,
                      "it was refused: the database could not be written");
        else if (undo->kind == UNDO_ADD && !entry->gone)
            jobs_remove(engine, entry);
        else if (undo->kind == UNDO_PAUSE && undo->was_paused)
            jobs_pause(engine, entry, undo->until, undo->text);
        else if (undo->kind == UNDO_PAUSE)
            jobs_resume(engine, entry);
        free(undo->text);
    }
}

bool changes_allowed(struct daemon *daemon, uint32_t caller, const char *def,
                     struct refusal *refusal)
{
    if (caller == OWNER_ADMIN)
        return true;
    if (!owners_has_account(daemon, caller))
        return refuse(refusal, "NOPERM", "uid %" PRIu32 " has no account on this host", caller);
    refusal->code = "NOPERM";
    return spool_user_allowed("/etc", def && def_get(def, FIELD_AT) ? "at" : "cron",
                              owners_name(daemon, caller), &refusal->why);
}

static const struct candidate *batch_find(const struct batch *batch, uint32_t owner,
                                          const char *name)
{
    uint64_t hash = registry_hash(owner, name);

    for (uint32_t probe = 0, at; index_next(&batch->by_name, hash, &probe, &at);) {
        if (batch->jobs[at].owner == owner && strcmp(batch->jobs[at].named, name) == 0)
            return &batch->jobs[at];
    }
    return NULL;
}

static bool check_keys(struct daemon *daemon, const struct candidate *job, struct refusal *refusal)
{
    DEF_EACH (item, named_def(job->named)) {
        enum field_id id = item_field(item);
        const char *value = item_value(item);
        bool own_name = id == FIELD_USER && strcmp(value, owners_name(daemon, job->owner)) == 0;
        if (job->owner == OWNER_ADMIN || !*value)
            continue;
        if ((fields[id].flags & FIELD_ADMIN) && !own_name)
            return refuse(refusal, "NOPERM", "only root's jobs may set %s", fields[id].key);
        if (id == FIELD_NOTIFY_TO && !settings_find_notifier(&daemon->settings, value, true, NULL))
            return refuse(refusal, "NOPERM", "notify.to: the settings share no notifier \"%s\"",
                          value);
    }
    return true;
}

static bool check_name(const struct batch *batch, const struct candidate *job, bool replace,
                       struct refusal *refusal)
{
    const struct entry *old = daemon_find_job(batch->daemon, job->owner, job->named);

    if (batch_find(batch, job->owner, job->named))
        return refuse(refusal, "EXISTS", "job \"%s\" is given twice", job->named);
    if (old && old->source != SOURCE_API)
        return refuse(refusal, "EXISTS",
                      "job \"%s\" already exists in %s, so it cannot also be added "
                      "(api); edit that file, or choose another name",
                      job->named, sources_path(batch->daemon, old->source));
    if (old && !replace)
        return refuse(refusal, "EXISTS",
                      "job \"%s\" already exists; to overwrite it, use --replace", job->named);
    return true;
}

/* The growth of a batch is counted against each owner in it, which is exact for the usual one
 * owner. */
static bool check_quota(struct daemon *daemon, uint32_t owner, int64_t more_jobs,
                        int64_t more_bytes, struct refusal *refusal)
{
    const struct account *account = gates_account(&daemon->engine, owner);

    if (more_jobs > 0 && (int64_t)daemon->engine.job_count + more_jobs > DAEMON_MAX_JOBS)
        return refuse(refusal, "LIMIT", "the daemon has reached its limit of %d jobs",
                      DAEMON_MAX_JOBS);
    if (owner == OWNER_ADMIN)
        return true;
    if (more_jobs > 0 && account->jobs + more_jobs > daemon->settings.users.max_jobs)
        return refuse(refusal, "LIMIT", "a user may have at most %" PRId64 " jobs; delete some",
                      daemon->settings.users.max_jobs);
    if (more_bytes > 0 && account->job_bytes + more_bytes > USER_MAX_JOB_BYTES)
        return refuse(refusal, "LIMIT", "a user's jobs may take up at most %s; delete some",
                      size_rough(USER_MAX_JOB_BYTES).text);
    return true;
}

static const char *lookup(void *context, const char *name)
{
    const struct batch *batch = context;
    const struct candidate *job = batch_find(batch, batch->owner, name);
    const struct entry *entry = job ? NULL : daemon_find_job(batch->daemon, batch->owner, name);

    return job ? named_def(job->named) : entry ? entry_def(entry) : NULL;
}

/* One search for each stretch of jobs with the same owner. */
static bool check_cycles(struct batch *batch, struct refusal *refusal)
{
    const char **names = NULL;
    size_t count = 0, culprit;
    bool ok = true;

    for (size_t i = 0; ok && i < batch->count; i++) {
        const struct candidate *job = &batch->jobs[i];
        if (def_get(named_def(job->named), FIELD_AFTER))
            *ARRAY_PUSH(names, count) = job->named;
        if (count > 0 && (i + 1 == batch->count || job[1].owner != job->owner)) {
            batch->owner = job->owner;
            refusal->code = "INVALID";
            ok = cycle_check(names, count, lookup, batch, &culprit, &refusal->why);
            count = 0;
        }
    }
    free(names);
    return ok;
}

static bool check_batch(struct batch *batch, uint32_t caller, bool replace, struct refusal *refusal)
{
    struct daemon *daemon = batch->daemon;
    int64_t more_jobs = 0, more_bytes = 0;
    bool allowed[2] = {false, false};

    for (size_t i = 0; i < batch->count; i++) {
        const struct candidate *job = &batch->jobs[i];
        const struct entry *old = daemon_find_job(daemon, job->owner, job->named);
        const char *def = named_def(job->named);
        bool *known = &allowed[def_get(def, FIELD_AT) != NULL];
        more_jobs += !old;
        more_bytes += (int64_t)def_size(def) - (old ? (int64_t)def_size(entry_def(old)) : 0);
        if (!(*known = *known || changes_allowed(daemon, caller, def, refusal)) ||
            !check_keys(daemon, job, refusal) || !check_name(batch, job, replace, refusal) ||
            !check_quota(daemon, job->owner, more_jobs, more_bytes, refusal))
            return false;
        index_add(&batch->by_name, registry_hash(job->owner, job->named), (uint32_t)i);
        daemon_recall_job(daemon, job->owner, job->named);
    }
    refusal->code = "STORE";
    return store_check(daemon->store, &refusal->why) && check_cycles(batch, refusal);
}

static struct undo definition_of(struct entry *entry)
{
    return (struct undo){.kind = UNDO_DEFINITION,
                         .entry = entry,
                         .was_done = entry->done,
                         .text = named_def_new(entry_name(entry), entry_def(entry))};
}

bool changes_add(struct daemon *daemon, uint32_t caller, struct candidate *jobs, size_t count,
                 bool replace, struct refusal *refusal)
{
    struct batch batch = {.daemon = daemon, .jobs = jobs, .count = count};
    bool ok = check_batch(&batch, caller, replace, refusal);

    index_destroy(&batch.by_name);
    for (size_t i = 0; ok && i < count; i++) {
        struct entry *old = daemon_find_job(daemon, jobs[i].owner, jobs[i].named);
        struct undo undo = old ? definition_of(old) : (struct undo){.kind = UNDO_ADD};
        undo.entry =
            jobs_put(&daemon->engine, jobs[i].owner, jobs[i].named, api_origin(jobs[i].owner));
        jobs[i].named = NULL;
        note(daemon, undo);
        feed_job(daemon, undo.entry, old ? "changed" : "added");
    }
    return ok;
}

bool changes_delete(struct daemon *daemon, struct entry *entry, struct refusal *refusal)
{
    if (entry->source != SOURCE_API)
        return refuse(refusal, "READONLY", "job \"%s\" comes from %s; remove it there, or pause it",
                      entry_name(entry), sources_path(daemon, entry->source));
    note(daemon, definition_of(entry));
    jobs_remove(&daemon->engine, entry);
    feed_job(daemon, entry, "deleted");
    return true;
}

static void note_pause(struct daemon *daemon, struct entry *entry)
{
    const struct record *record = entry_record(entry);

    note(daemon, (struct undo){.kind = UNDO_PAUSE,
                               .entry = entry,
                               .until = record->paused_until,
                               .was_paused = entry_is_paused(entry),
                               .text = mem_strdup(record->pause_reason)});
}

void changes_pause(struct daemon *daemon, struct entry *entry, struct wall until,
                   const char *reason)
{
    note_pause(daemon, entry);
    jobs_pause(&daemon->engine, entry, until, reason);
    feed_job(daemon, entry, "paused");
}

void changes_resume(struct daemon *daemon, struct entry *entry)
{
    if (!entry_is_paused(entry))
        return;
    note_pause(daemon, entry);
    jobs_resume(&daemon->engine, entry);
    feed_job(daemon, entry, "resumed");
}

int64_t changes_run(struct daemon *daemon, struct entry *entry)
{
    int64_t id = runs_trigger(&daemon->engine, entry, TRIGGER_MANUAL);

    note(daemon, (struct undo){.kind = UNDO_RUN, .entry = entry, .run_id = id});
    return id;
}
