#include "daemon/server/dispatch.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/commands/backup.h"
#include "daemon/commands/commands.h"
#include "daemon/common/owners.h"
#include "daemon/notify/delivery.h"
#include "daemon/persist/commit.h"
#include "daemon/server/server.h"
#include "job/value.h"
#include "store/history.h"
#include "sys/clock.h"

/* Some requests cannot be cut into slices: a batch is added whole, a crontab is synced. One user's
 * long requests get a twentieth of the loop. Some credit keeps a few in a row from waiting. */
#define LONG_REQUEST_US 3000
#define REST_FACTOR 20
#define REST_CREDIT_US 1000000
#define REST_MAX_US 2000000
#define REST_POLL_MS 10

static handler *const handlers[COMMAND_COUNT] = {
    [COMMAND_PING] = cmd_ping,
    [COMMAND_ECHO] = cmd_echo,
    [COMMAND_HELLO] = cmd_hello,
    [COMMAND_CLIENT] = cmd_client,
    [COMMAND_QUIT] = cmd_quit,
    [COMMAND_COMMAND] = cmd_command,
    [COMMAND_SUBSCRIBE] = cmd_subscribe,
    [COMMAND_INFO] = cmd_info,
    [COMMAND_STATUS] = cmd_status,
    [COMMAND_HEALTH] = cmd_health,
    [COMMAND_METRICS] = cmd_metrics,
    [COMMAND_EVENTS] = cmd_events,
    [COMMAND_RELOAD] = cmd_reload,
    [COMMAND_DIFF] = cmd_diff,
    [COMMAND_BACKUP] = cmd_backup,
    [COMMAND_HISTORY] = cmd_history,
    [COMMAND_TIMELINE] = cmd_timeline,
    [COMMAND_JOB_ADD] = cmd_job_add,
    [COMMAND_JOB_REPLACE] = cmd_job_replace,
    [COMMAND_JOB_STAGE] = cmd_job_stage,
    [COMMAND_JOB_COMMIT] = cmd_job_commit,
    [COMMAND_JOB_DEL] = cmd_job_del,
    [COMMAND_JOB_UNDELETE] = cmd_job_undelete,
    [COMMAND_JOB_LIST] = cmd_job_list,
    [COMMAND_JOB_SHOW] = cmd_job_show,
    [COMMAND_JOB_EXPORT] = cmd_job_export,
    [COMMAND_JOB_NEXT] = cmd_job_next,
    [COMMAND_JOB_HISTORY] = cmd_history,
    [COMMAND_JOB_WHY] = cmd_job_why,
    [COMMAND_JOB_RUN] = cmd_job_run,
    [COMMAND_JOB_PAUSE] = cmd_job_pause,
    [COMMAND_JOB_RESUME] = cmd_job_resume,
    [COMMAND_JOB_KILL] = cmd_job_kill,
    [COMMAND_JOB_NOTIFY] = cmd_job_notify,
    [COMMAND_CLUSTER_RESET] = cmd_cluster_reset,
    [COMMAND_RUN_INFO] = cmd_run_info,
    [COMMAND_RUN_OUTPUT] = cmd_run_output,
    [COMMAND_AT_ADD] = cmd_at_add,
    [COMMAND_AT_LIST] = cmd_at_list,
    [COMMAND_CRONTAB_GET] = cmd_crontab_get,
    [COMMAND_CRONTAB_SET] = cmd_crontab_set,
    [COMMAND_CRONTAB_DEL] = cmd_crontab_del,
};

/* The outcome of one check. */
enum verdict {
    VERDICT_PASS,
    VERDICT_REFUSED, /* and answered */
    VERDICT_LATER,
};

/* What a call borrows. */
struct found {
    struct call *call;
    struct reference name;
    struct error reason;
};

#define REFUSE(call, ...) (call_fail(call, __VA_ARGS__), VERDICT_REFUSED)

static bool is_word(const struct request *request, size_t index)
{
    return strlen(request->words[index]) == request->sizes[index];
}

/* A user learns nothing of other users, not even whether they exist. */
static enum verdict find_owner(struct call *call, const char *user)
{
    uint32_t caller = call->client->owner;
    struct error ignored;
    int64_t uid;

    if (caller != OWNER_ADMIN) {
        bool self = strcmp(user, owners_name(call->daemon, caller)) == 0 ||
                    (number_parse(user, 0, UINT32_MAX, &uid, &ignored) && uid == caller);
        return self ? VERDICT_PASS : REFUSE(call, "NOPERM", "only root may name another user");
    }
    enum lookup lookup = owners_find(call->daemon, user, &call->owner);
    if (lookup == LOOKUP_UNKNOWN)
        return REFUSE(call, "NOTFOUND", "this daemon knows no user \"%.60s\"", user);
    return lookup == LOOKUP_PENDING ? VERDICT_LATER : VERDICT_PASS;
}

static enum verdict find_job(struct call *call, const char *reference)
{
    const char *slash = strchr(reference, '/');
    enum command_target target = call->command->target;
    struct error err;

    call->name = slash ? slash + 1 : reference;
    if (!value_check_name(call->name, &err))
        return REFUSE(call, "INVALID", "%s", err.text);
    if (slash) {
        char *user = mem_copy(reference, (size_t)(slash - reference));
        enum verdict verdict = find_owner(call, user);
        free(user);
        if (verdict != VERDICT_PASS)
            return verdict;
    }
    if (target == TARGET_NAME)
        return VERDICT_PASS;
    if (target == TARGET_PAST_JOB)
        commit_flush(call->daemon);
    call->entry = (target == TARGET_JOB ? daemon_find_job
                                        : daemon_recall_job)(call->daemon, call->owner, call->name);
    if (!call->entry)
        call_no_such_job(call);
    return call->entry ? VERDICT_PASS : VERDICT_REFUSED;
}

static bool keep_row(void *context, const struct row *row, const char *job_name)
{
    struct found *found = context;
    struct call *call = found->call;

    call->row = *row;
    snprintf(found->name.text, sizeof(found->name.text), "%s", job_name);
    call->name = found->name.text;
    if (row->reason) {
        error_format(&found->reason, 0, "%s", row->reason);
        call->row.reason = found->reason.text;
    }
    return true;
}

static enum verdict find_run(struct call *call, const char *text, struct found *found)
{
    struct error err;
    int64_t id;

    if (!number_parse(text, 1, INT64_MAX / 8192, &id, &err))
        return REFUSE(call, "INVALID", "\"%.60s\" is not the id of a run", text);
    commit_flush(call->daemon);
    if (!history_find(call->daemon->store, id, keep_row, found) ||
        !call_sees(call, call->row.owner))
        return REFUSE(call, "NOTFOUND", "there is no run %" PRId64 " in the history", id);
    call->owner = call->row.owner;
    call->entry = registry_find(&call->daemon->engine.jobs, call->owner, call->name);
    return VERDICT_PASS;
}

static enum verdict find_target(struct call *call, struct found *found)
{
    enum command_target target = call->command->target;

    if (target == TARGET_DAEMON && call->client->owner != OWNER_ADMIN)
        return REFUSE(call, "NOPERM", "only root may use %s", call->command->name);
    if (target == TARGET_DAEMON || target == TARGET_CALLER)
        return VERDICT_PASS;
    if (!is_word(&call->client->request, 1))
        return REFUSE(call, "INVALID", "a name cannot hold a NUL byte");
    const char *word = *call->args++;
    call->sizes++;
    call->count--;
    if (target == TARGET_OWNER)
        return *word ? find_owner(call, word) : VERDICT_PASS;
    return target == TARGET_RUN ? find_run(call, word, found) : find_job(call, word);
}

/* A new job is judged by its definition, in changes_add(). */
static enum verdict check_allowed(struct call *call, enum command_id id)
{
    const struct command *command = call->command;
    bool defines = command->target == TARGET_NAME || id == COMMAND_AT_ADD;
    struct refusal refusal;

    if ((command->flags & (COMMAND_OFFLINE | COMMAND_STOPS)) || command->target == TARGET_CALLER ||
        defines ||
        changes_allowed(call->daemon, call->client->owner,
                        call->entry ? entry_def(call->entry) : NULL, &refusal))
        return VERDICT_PASS;
    call_refuse(call, &refusal);
    return VERDICT_REFUSED;
}

static enum verdict check_daemon(struct call *call)
{
    struct daemon *daemon = call->daemon;
    const struct command *command = call->command;
    bool changes = command->flags & COMMAND_CHANGES;

    if (call->count < command->least || call->count > command->most)
        return REFUSE(call, "ERR", "wrong number of arguments; usage: %s %s", command->name,
                      command->usage);
    if (daemon->options.inspect && !(command->flags & COMMAND_OFFLINE))
        return REFUSE(call, "BUSY", "aecrond is not running");
    if (changes && daemon->engine.phase == ENGINE_STOPPING)
        return REFUSE(call, "BUSY", "aecrond is stopping");
    if (changes && commit_failure(daemon))
        return REFUSE(call, "STORE", "changes are refused while the database cannot be written: %s",
                      commit_failure(daemon));
    return owners_refresh(daemon, call->client->owner) == LOOKUP_PENDING ? VERDICT_LATER
                                                                         : VERDICT_PASS;
}

static enum answer run_handler(struct call *call, enum command_id id)
{
    struct buf *out = &call->out->buf;
    bool changes = call->command->flags & COMMAND_CHANGES;
    struct error err;

    /* A failed commit moves promised replies about, so it comes before this one has a place. */
    if (call->command->flags & COMMAND_READS_HISTORY)
        commit_flush(call->daemon);
    size_t start = out->len;
    enum answer answer = handlers[id](call);
    if (!changes && !store_check(call->daemon->store, &err)) {
        buf_set_len(out, start);
        return call_fail(call, "STORE", "cannot read the database: %s", err.text);
    }
    if (changes && answer == ANSWER_GIVEN && out->data[start] != '-') {
        client_promise(call->client, start);
        commit_hurry(call->daemon);
    }
    return answer;
}

static enum answer dispatch(struct client *client)
{
    const struct request *request = &client->request;
    struct call call = {
        .daemon = client->daemon,
        .client = client,
        .out = &client->out,
        .args = request->words + 1,
        .sizes = request->sizes + 1,
        .count = request->count - 1,
        .owner = client->owner,
    };
    struct found found;
    enum command_id id;
    struct error err;

    found.call = &call;
    if (!command_find(is_word(request, 0) ? request->words[0] : "", &id, &err))
        return call_fail(&call, "ERR", "%s", err.text);
    call.command = &commands[id];
    enum verdict verdict = check_daemon(&call);
    /* Events must not land inside another reply. */
    if (verdict == VERDICT_PASS && client->subscribed && id > COMMAND_SUBSCRIBE)
        verdict = REFUSE(&call, "ERR",
                         "a connection that follows events can do nothing else; open another");
    if (verdict == VERDICT_PASS)
        verdict = find_target(&call, &found);
    if (verdict == VERDICT_PASS)
        verdict = check_allowed(&call, id);
    if (verdict == VERDICT_REFUSED && id == COMMAND_JOB_STAGE)
        client->staging_failed = true;
    if (verdict != VERDICT_PASS)
        return verdict == VERDICT_LATER ? ANSWER_LATER : ANSWER_GIVEN;
    return run_handler(&call, id);
}

enum answer dispatch_request(struct client *client)
{
    if (client->owner == OWNER_ADMIN)
        return dispatch(client);

    struct usage *usage = owners_usage(client->daemon, client->owner);
    int64_t began_us = clock_mono_us();
    if (began_us < usage->rests_until_us) {
        server_wake_within(client->daemon, REST_POLL_MS);
        return ANSWER_LATER;
    }
    enum answer answer = dispatch(client);
    int64_t took_us = clock_mono_us() - began_us;
    if (took_us > LONG_REQUEST_US)
        usage->rests_until_us = MAX(usage->rests_until_us, began_us - REST_CREDIT_US) +
                                MIN(took_us * REST_FACTOR, REST_MAX_US);
    return answer;
}

void dispatch_request_over(struct client *client)
{
    backup_abandon(client->daemon, client);
    delivery_end_test(client->daemon, client);
    cmd_crontab_forget(client);
}
