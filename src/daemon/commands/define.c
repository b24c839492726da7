/* Commands that add and delete jobs. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/commands/commands.h"
#include "daemon/common/owners.h"
#include "daemon/persist/commit.h"
#include "daemon/server/server.h"
#include "job/check.h"

#define STAGED_MAX_JOBS 10000
#define STAGED_MAX_BYTES (16 * MIB)

/* Roughly how many jobs are added and saved in a millisecond. */
#define BATCH_JOBS_PER_MS 300
#define BATCH_PATIENCE 10 /* times what the batch takes */
#define BATCH_POLL_MS 2

/* The definition in the arguments, checked, under this name; NULL after answering with an error. */
static char *read_job(struct call *call, const char *name, bool numbered)
{
    struct daemon *daemon = call->daemon;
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
        const struct entry *old = daemon_find_job(daemon, call->owner, name);
        const char *at = def_get(def, FIELD_AT),
                   *old_at = old ? def_get(entry_def(old), FIELD_AT) : NULL;
        ok = job_fix_instants(
            &fixed, def, daemon->zones, call->owner == OWNER_ADMIN ? daemon->settings.defaults : "",
            aeWallNow(daemon->loop), numbered || (at && old_at && strcmp(at, old_at) == 0), &err);
        def = draft_def(&fixed);
    }
    char *named =
        ok && job_check_quietly(daemon->zones, name, def, &err) ? named_def_new(name, def) : NULL;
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
    if (!named || changes_add(call->daemon, call->client->owner, &job, 1, replace, &refusal))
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
    int64_t number = call->daemon->state.last_at_number;
    char name[32];

    do
        snprintf(name, sizeof(name), AT_PREFIX "%" PRId64, ++number);
    while (daemon_recall_job(call->daemon, call->owner, name));
    if (add_one(call, read_job(call, name, true), false)) {
        call->daemon->state.last_at_number = number;
        resp_int(call->out, number);
    }
    return ANSWER_GIVEN;
}

enum answer cmd_job_stage(struct call *call)
{
    struct client *client = call->client;
    int64_t most_bytes = STAGED_MAX_BYTES / (client->owner == OWNER_ADMIN ? 1 : 4);
    struct usage *usage = owners_usage(call->daemon, client->owner);
    /* A user's connections share one allowance. */
    int64_t held =
        client->owner == OWNER_ADMIN ? (int64_t)client->staged_bytes : usage->staged_bytes;
    bool full = client->staged_count == STAGED_MAX_JOBS || held >= most_bytes;
    char *named = full ? NULL : read_job(call, call->name, false);

    client->staging_failed |= !named;
    if (full)
        return call_fail(call, "LIMIT",
                         "at most %d jobs or %s can be added at once; split them up, or "
                         "put the file in the jobs directory",
                         STAGED_MAX_JOBS, size_rough(most_bytes).text);
    if (!named)
        return ANSWER_GIVEN;
    size_t size = def_size(named_def(named));
    client->staged_bytes += size;
    usage->staged_bytes += (int64_t)size;
    *ARRAY_PUSH(client->staged, client->staged_count) = (struct candidate){call->owner, named};
    return call_ok(call);
}

/* A batch cannot be cut into slices, so a large one waits for a gap between slots. */
static bool batch_should_wait(struct client *client)
{
    int64_t work_ms = (int64_t)client->staged_count / BATCH_JOBS_PER_MS;
    struct mono since = {client->ticket};
    bool wait = commit_should_yield(client->daemon, work_ms, &since, work_ms * BATCH_PATIENCE);

    client->ticket = since.ms;
    if (wait)
        server_wake_within(client->daemon, BATCH_POLL_MS);
    return wait;
}

enum answer cmd_job_commit(struct call *call)
{
    struct client *client = call->client;
    struct call_options options;
    struct refusal refusal;

    if (!call_read_options(call, OPTION(REPLACE), &options))
        return ANSWER_GIVEN;
    if (batch_should_wait(client))
        return ANSWER_LATER;
    if (client->staging_failed)
        call_fail(call, "INVALID", "no job was added, because one was refused");
    else if (changes_add(call->daemon, client->owner, client->staged, client->staged_count,
                         options.text[OPTION_REPLACE], &refusal))
        resp_int(call->out, (int64_t)client->staged_count);
    else
        call_refuse(call, &refusal);
    client_drop_staged(client);
    return ANSWER_GIVEN;
}

enum answer cmd_job_del(struct call *call)
{
    struct refusal refusal;

    if (!changes_delete(call->daemon, call->entry, &refusal))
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
    return add_one(call, named_def_new(call->name, entry_def(entry)), false) ? call_ok(call)
                                                                             : ANSWER_GIVEN;
}
