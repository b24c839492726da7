/* Commands that add and delete jobs. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/commands/changes.h"
#include "daemon/commands/commands.h"
#include "daemon/common/catalog.h"
#include "daemon/server/audit.h"
#include "daemon/server/dispatch.h"
#include "engine/quota.h"
#include "job/check.h"

#define STAGED_MAX_JOBS 10000
#define STAGED_MAX_COMMANDS 100000

/* Each of root's one-shots has a copy of the keys, with the environment, while it is added. */
#define ONE_SHOTS_MAX_BYTES (256 * MIB)

/* The jobs that a connection has given with JOB.STAGE, and the commands of AT.STAGE. */
struct staged_jobs {
    struct holdings *holdings;
    struct candidate *jobs;
    size_t count;
    struct buf commands; /* each ends with a NUL */
    size_t command_count;
    int64_t bytes;
};

/* The definition in the arguments, checked, under this name; NULL after answering with an error. It
 * gets `command` unless that is NULL. */
static char *read_job_with(struct call *call, const char *name, bool numbered, const char *command)
{
    struct draft draft = {0}, fixed = {0};
    struct error err;
    bool ok = call->count % 2 == 0 ||
              error_set(&err, "key \"%.60s\" has no value", call->args[call->count - 1]);

    for (size_t i = 0; ok && i < call->count; i += 2)
        ok = draft_add_key(&draft, call->args[i], call->args[i + 1], call->sizes[i + 1], &err);
    ok = ok && (!command || draft_add(&draft, FIELD_COMMAND, command, &err));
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
    char *named = ok && job_check_quietly(call->engine->zones, call->parts->settings->defaults,
                                          name, def, &err)
                      ? named_def_new(name, def)
                      : NULL;
    if (!named)
        call_fail(call, "INVALID", "%s", err.text);
    draft_destroy(&draft);
    draft_destroy(&fixed);
    return named;
}

static char *read_job(struct call *call, const char *name, bool numbered)
{
    return read_job_with(call, name, numbered, NULL);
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

/* Move `*number` on to the next that the owner has never had, and give its name. */
static struct phrase next_at_name(struct call *call, int64_t *number)
{
    struct phrase name;

    do
        snprintf(name.text, sizeof(name.text), AT_PREFIX "%" PRId64, ++*number);
    while (database_recall_job(call->database, call->owner, name.text));
    return name;
}

enum answer cmd_at_add(struct call *call)
{
    int64_t number = call->database->state.last_at_number;
    struct phrase name = next_at_name(call, &number);

    if (add_one(call, read_job(call, name.text, true), false)) {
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
    buf_destroy(&staged->commands);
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

static bool add_batch(struct call *call, struct candidate *jobs, size_t count, bool replace,
                      struct refusal *refusal)
{
    for (size_t i = 0; i < count; i++)
        audit_name_job(call->dispatcher->audit, jobs[i].owner, jobs[i].named);
    return changes_add(call->parts->live->changes, call->client->owner, jobs, count, replace,
                       refusal);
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
    else if (add_batch(call, staged->jobs, staged->count, options.text[OPTION_REPLACE], &refusal))
        resp_int(call->out, (int64_t)staged->count);
    else
        call_refuse(call, &refusal);
    attachment_release(&client->staged);
    client->staging_failed = false;
    return ANSWER_GIVEN;
}

enum answer cmd_at_stage(struct call *call)
{
    struct client *client = call->client;
    struct staged_jobs *staged = staged_of(client);
    struct error err;
    int64_t unused;

    for (size_t i = 0; i < call->count; i++) {
        bool full = staged->command_count == STAGED_MAX_COMMANDS ||
                    !client_may_stage(client, staged->bytes);
        bool is_text = call->sizes[i] > 0 && strlen(call->args[i]) == call->sizes[i];
        bool ok = is_text ? field_parse(FIELD_COMMAND, call->args[i], &unused, &err)
                          : error_set(&err, "it is empty, or holds a NUL byte");
        client->staging_failed |= full || !ok;
        if (full)
            return call_fail(call, "LIMIT",
                             "at most %d commands or %s can be added at once; split them up",
                             STAGED_MAX_COMMANDS, size_rough(client_staging_limit(client)).text);
        if (!ok)
            return call_fail(call, "INVALID", "command %zu: %s", staged->command_count + 1,
                             err.text);
        buf_add(&staged->commands, call->args[i], call->sizes[i] + 1);
        staged->command_count++;
        staged->bytes += (int64_t)call->sizes[i] + 1;
        staged->holdings->staged_bytes += (int64_t)call->sizes[i] + 1;
    }
    return call_ok(call);
}

/* Would the jobs be too many to make? False after answering with an error. */
static bool check_room(struct call *call, const struct staged_jobs *staged, const char *model)
{
    int64_t count = (int64_t)staged->command_count, size = (int64_t)def_size(model);
    struct quota_request request = {.owner = call->owner,
                                    .max_user_jobs = call->parts->settings->users.max_jobs,
                                    .growth = {.jobs = count, .bytes = count * size}};
    struct error err;

    if (quota_check(call->engine, &request, &err) &&
        (count * size <= ONE_SHOTS_MAX_BYTES ||
         error_set(&err,
                   "%" PRId64 " jobs of %s each exceed the maximum of %s; split them up, or "
                   "submit them with a smaller environment",
                   count, size_rough(size).text, size_rough(ONE_SHOTS_MAX_BYTES).text)))
        return true;
    call_fail(call, "LIMIT", "%s", err.text);
    return false;
}

/* Add a job for each staged command, with the other keys of `model`, and answer. */
static void add_commands(struct call *call, const struct staged_jobs *staged, const char *model)
{
    size_t count = staged->command_count;
    struct candidate *jobs = mem_zalloc(count * sizeof(*jobs));
    int64_t *numbers = mem_zalloc(count * sizeof(*numbers));
    int64_t number = call->database->state.last_at_number;
    const char *command = staged->commands.data;
    struct draft own = {0};
    struct buf def = {0};
    struct refusal refusal;

    for (size_t i = 0; i < count; i++, command += strlen(command) + 1) {
        draft_clear(&own);
        draft_put(&own, FIELD_COMMAND, command);
        def_merge(&def, draft_def(&own), model);
        jobs[i] = (struct candidate){call->owner,
                                     named_def_new(next_at_name(call, &number).text, def.data)};
        numbers[i] = number;
    }
    if (add_batch(call, jobs, count, false, &refusal)) {
        call->database->state.last_at_number = number;
        resp_array(call->out, count);
        for (size_t i = 0; i < count; i++)
            resp_int(call->out, numbers[i]);
    } else {
        call_refuse(call, &refusal);
    }
    for (size_t i = 0; i < count; i++)
        free(jobs[i].named);
    draft_destroy(&own);
    buf_destroy(&def);
    free(numbers);
    free(jobs);
}

enum answer cmd_at_commit(struct call *call)
{
    struct client *client = call->client;
    const struct staged_jobs *staged = staged_of(client);
    char *model = NULL;

    if (call_awaits_gap(call, staged->command_count))
        return ANSWER_LATER;
    if (client->staging_failed || staged->command_count == 0)
        call_fail(call, "INVALID",
                  "no job was added, because a command was refused or none was staged");
    else if ((model = read_job_with(call, "at", true, staged->commands.data)) &&
             check_room(call, staged, named_def(model)))
        add_commands(call, staged, named_def(model));
    free(model);
    attachment_release(&client->staged);
    client->staging_failed = false;
    return ANSWER_GIVEN;
}

enum answer cmd_job_del(struct call *call)
{
    struct refusal refusal;

    if (!changes_delete(call->parts->live->changes, call->client->owner, call->entry, &refusal))
        return call_refuse(call, &refusal);
    resp_int(call->out, 1);
    return ANSWER_GIVEN;
}

enum answer cmd_job_undelete(struct call *call)
{
    const struct entry *entry = call->entry;

    if (!entry->gone)
        return call_fail(call, "EXISTS", "job \"%s\" exists, so there is nothing to bring back",
                         call_reference(call).text);
    if (entry->source != SOURCE_API)
        return call_fail(call, "READONLY", "job \"%s\" came from a file; put it back there",
                         call_reference(call).text);
    if (def_get(entry_def(entry), FIELD_QUEUE))
        return call_fail(call, "READONLY",
                         "job \"%s\" came from at, and its environment is gone; submit it again",
                         call_reference(call).text);
    return add_one(call, named_def_new(call->name, entry_def(entry)), false) ? call_ok(call)
                                                                             : ANSWER_GIVEN;
}
