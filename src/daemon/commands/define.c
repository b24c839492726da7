/* Commands that add and delete jobs. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/commands/changes.h"
#include "daemon/commands/commands.h"
#include "daemon/common/catalog.h"
#include "job/check.h"

#define STAGED_MAX_JOBS 10000

/* The jobs that a connection has given with JOB.STAGE. */
struct staged_jobs {
    struct holdings *holdings;
    struct candidate *jobs;
    size_t count;
    int64_t bytes;
};

/* The definition in the arguments, checked, under this name; NULL after answering with an error. */
static char *read_job(struct call *call, const char *name, bool numbered)
{
    struct draft draft = {0}, fixed = {0};
    struct error err;
    bool ok = call->count % 2 == 0 ||
              error_set(&err, "key \"%.60s\" has no value", call->args[call->count - 1]);

    for (size_t i = 0; ok && i < call->count; i += 2)
        ok = draft_add_key(&draft, call->args[i], call->args[i + 1], call->sizes[i + 1], &err);
    if (numbered && !draft_has(&draft, FIELD_QUEUE))
        draft_put(&draft, FIELD_QUEUE, "a");
    const char *def = draft_def(&draft);
    if (ok && (draft_has(&draft, FIELD_AT) || draft_has(&draft, FIELD_NOT_BEFORE) ||
               draft_has(&draft, FIELD_NOT_AFTER))) {
        /* A job that keeps its time may be edited after that time. */
        const struct entry *old = catalog_find(call->engine, call->owner, name);
        const char *at = def_get(def, FIELD_AT),
                   *old_at = old ? def_get(entry_def(old), FIELD_AT) : NULL;
        ok = job_fix_instants(&fixed, def, call->engine->zones,
                              call->owner == OWNER_ADMIN ? call->parts->settings->defaults : "",
                              aeWallNow(call->engine->loop),
                              numbered || (at && old_at && strcmp(at, old_at) == 0), &err);
        def = draft_def(&fixed);
    }
    char *named = ok && job_check_quietly(call->engine->zones, name, def, &err)
                      ? named_def_new(name, def)
                      : NULL;
    if (!named)
        call_fail(call, "INVALID", "%s", err.text);
    draft_destroy(&draft);
    draft_destroy(&fixed);
    return named;
}

/* False after answering with an error. */
static bool add_one(struct call *call, char *named, bool replace)
{
    struct candidate job = {.owner = call->owner};
    struct refusal refusal;

    job.named = named;
    if (!named ||
        changes_add(call->parts->live->changes, call->client->owner, &job, 1, replace, &refusal))
        return named != NULL;
    call_refuse(call, &refusal);
    free(named);
    return false;
}

enum answer cmd_job_add(struct call *call)
{
    return add_one(call, read_job(call, call->name, false), false) ? call_ok(call) : ANSWER_GIVEN;
}

enum answer cmd_job_replace(struct call *call)
{
    return add_one(call, read_job(call, call->name, false), true) ? call_ok(call) : ANSWER_GIVEN;
}

enum answer cmd_at_add(struct call *call)
{
    int64_t number = call->database->state.last_at_number;
    char name[32];

    do
        snprintf(name, sizeof(name), AT_PREFIX "%" PRId64, ++number);
    while (database_recall_job(call->database, call->owner, name));
    if (add_one(call, read_job(call, name, true), false)) {
        call->database->state.last_at_number = number;
        resp_int(call->out, number);
    }
    return ANSWER_GIVEN;
}

static void release_staged(void *data)
{
    struct staged_jobs *staged = data;

    for (size_t i = 0; i < staged->count; i++)
        free(staged->jobs[i].named);
    staged->holdings->staged_bytes -= staged->bytes;
    free(staged->jobs);
    free(staged);
}

static struct staged_jobs *staged_of(struct client *client)
{
    if (!client->staged.data) {
        struct staged_jobs none = {.holdings = client->holdings};
        client->staged = (struct attachment){mem_copy(&none, sizeof(none)), release_staged};
    }
    return client->staged.data;
}

enum answer cmd_job_stage(struct call *call)
{
    struct client *client = call->client;
    struct staged_jobs *staged = staged_of(client);
    bool full = staged->count == STAGED_MAX_JOBS || !client_may_stage(client, staged->bytes);
    char *named = full ? NULL : read_job(call, call->name, false);

    client->staging_failed |= !named;
    if (full)
        return call_fail(call, "LIMIT",
                         "at most %d jobs or %s can be added at once; split them up, or "
                         "put the file in the jobs directory",
                         STAGED_MAX_JOBS, size_rough(client_staging_limit(client)).text);
    if (!named)
        return ANSWER_GIVEN;
    int64_t size = (int64_t)def_size(named_def(named));
    staged->bytes += size;
    staged->holdings->staged_bytes += size;
    *ARRAY_PUSH(staged->jobs, staged->count) = (struct candidate){call->owner, named};
    return call_ok(call);
}

enum answer cmd_job_commit(struct call *call)
{
    struct client *client = call->client;
    struct staged_jobs *staged = staged_of(client);
    struct call_options options;
    struct refusal refusal;

    if (!call_read_options(call, OPTION(REPLACE), &options))
        return ANSWER_GIVEN;
    if (call_awaits_gap(call, staged->count))
        return ANSWER_LATER;
    if (client->staging_failed)
        call_fail(call, "INVALID", "no job was added, because one was refused");
    else if (changes_add(call->parts->live->changes, client->owner, staged->jobs, staged->count,
                         options.text[OPTION_REPLACE], &refusal))
        resp_int(call->out, (int64_t)staged->count);
    else
        call_refuse(call, &refusal);
    attachment_release(&client->staged);
    client->staging_failed = false;
    return ANSWER_GIVEN;
}

enum answer cmd_job_del(struct call *call)
{
    struct refusal refusal;

    if (!changes_delete(call->parts->live->changes, call->entry, &refusal))
        return call_refuse(call, &refusal);
    resp_int(call->out, 1);
    return ANSWER_GIVEN;
}

enum answer cmd_job_undelete(struct call *call)
{
    const struct entry *entry = call->entry;

    if (!entry->gone)
        return call_fail(call, "EXISTS", "job \"%s\" exists, so there is nothing to bring back",
                         call->name);
    if (entry->source != SOURCE_API)
        return call_fail(call, "READONLY", "job \"%s\" came from a file; put it back there",
                         call->name);
    if (def_get(entry_def(entry), FIELD_QUEUE))
        return call_fail(call, "READONLY",
                         "job \"%s\" came from at, and its environment is gone; submit it again",
                         call->name);
    return add_one(call, named_def_new(call->name, entry_def(entry)), false) ? call_ok(call)
                                                                             : ANSWER_GIVEN;
}
