#include "daemon/server/dispatch.h"

#include "daemon/common/catalog.h"
#include "daemon/server/audit.h"
#include "daemon/server/permission.h"
#include "daemon/server/target.h"
#include "engine/quota.h"
#include "sys/clock.h"

/* Some requests cannot be cut into slices, such as a batch, which is added whole. One user's long
 * requests get a twentieth of the loop. Some credit keeps a few in a row from waiting. */
#define LONG_REQUEST_US 3000
#define REST_FACTOR 20
#define REST_CREDIT_US 1000000
#define REST_MAX_US 2000000
#define REST_POLL_MS 10

static enum verdict check_changeable(const struct commit *commit, struct call *call)
{
    if (call->engine->phase == ENGINE_STOPPING)
        return REFUSE(call, "BUSY", "aecrond is stopping");
    if (commit_failure(commit) && !(call->command->flags & COMMAND_PAUSES))
        return REFUSE(call, "STORE", "changes are refused while the database cannot be written: %s",
                      commit_failure(commit));
    return commit_is_backed_up(commit) ? VERDICT_LATER : VERDICT_PASS;
}

/* A user's changes wait while earlier ones exceed a share. What only stops jobs writes little, and
 * so never waits for SHARE_WRITES. */
static bool waits_for_share(struct call *call)
{
    int64_t wait_ms = quota_wait_ms(call->engine, call->client->owner, SHARE_CHANGES);

    if (!(call->command->flags & COMMAND_STOPS))
        wait_ms = MAX(wait_ms, quota_wait_ms(call->engine, call->client->owner, SHARE_WRITES));
    call->client->continuation.retry_ms = wait_ms;
    return wait_ms > 0;
}

/* EXEC is a change if its transaction holds one. */
static bool is_change(const struct client *client, enum command_id id)
{
    const struct transaction *transaction = client->transaction.data;

    if (id == COMMAND_EXEC)
        return transaction && transaction->changes;
    return commands[id].flags & COMMAND_CHANGES;
}

static enum verdict check_daemon(const struct dispatcher *dispatcher, struct call *call,
                                 enum command_id id)
{
    const struct command *command = call->command;

    if (call->count < command->least || call->count > command->most)
        return REFUSE(call, "ERR", "wrong number of arguments; usage: %s %s", command->name,
                      command->usage);
    if (!dispatcher->commit)
        return command->flags & COMMAND_OFFLINE ? VERDICT_PASS
                                                : REFUSE(call, "BUSY", "aecrond is not running");
    /* An event must not be taken for the reply to another command. */
    if (call->client->subscription.data && id > COMMAND_SUBSCRIBE)
        return REFUSE(call, "ERR",
                      "a connection that follows events can do nothing else; open another");
    if (transaction_intercepts(call->client, id))
        return transaction_queue(call, id) ? VERDICT_QUEUED : VERDICT_REFUSED;
    if (lookups_refresh(dispatcher->lookups, call->client->owner) == LOOKUP_PENDING)
        return VERDICT_LATER;
    struct refusal refusal;
    if (!permission_check_identity(call->owners, call->client->owner, &refusal))
        return REFUSE(call, refusal.code, "%s", refusal.why.text);
    if ((is_change(call->client, id) || audit_covers(command)) &&
        (waits_for_share(call) || audit_is_backed_up(dispatcher->audit)))
        return VERDICT_LATER;
    return is_change(call->client, id) ? check_changeable(dispatcher->commit, call) : VERDICT_PASS;
}

static enum promise_failure on_failure(const struct command *command, bool changes)
{
    if (command->flags & COMMAND_PAUSES)
        return PROMISE_UNSAVED;
    return changes ? PROMISE_UNDONE : PROMISE_STANDS;
}

static enum answer call_handler(struct dispatch *dispatch, enum command_id id)
{
    struct call *call = &dispatch->call;
    bool changes = is_change(call->client, id);
    size_t start = call->out->buf.len;
    enum answer answer = call->dispatcher->handlers[id](call);
    struct error err;

    if (audit_covers(call->command) && answer == ANSWER_GIVEN && call->out->buf.data[start] != '-')
        audit_hold(call->dispatcher->audit, call, dispatch->request, call->out->buf.data + start);
    if (changes || store_check(call->database->store, &err))
        return answer;
    buf_set_len(&call->out->buf, start);
    return call_fail(call, "STORE", "cannot read the database: %s", err.text);
}

static enum answer run_handler(struct dispatch *dispatch, enum command_id id)
{
    const struct dispatcher *dispatcher = dispatch->dispatcher;
    struct call *call = &dispatch->call;
    struct buf *out = &call->out->buf;
    bool changes = is_change(call->client, id);
    size_t start = out->len;
    enum answer answer = call_handler(dispatch, id);

    if (!changes && !(call->command->flags & COMMAND_SETTLES))
        return answer;
    bool is_under_way = answer == ANSWER_LATER && !changes;
    call->client->continuation.audited = is_under_way ? call->command : NULL;
    if (answer != ANSWER_GIVEN || out->data[start] == '-') {
        audit_drop(dispatcher->audit);
        return answer;
    }
    enum promise_failure failure = on_failure(call->command, changes);
    audit_record(dispatcher->audit, call->client, failure == PROMISE_UNDONE);
    client_promise(call->client, start, commit_need(dispatcher->commit, LEDGER_NOW), failure);
    return answer;
}

static void prepare(struct dispatch *dispatch, const struct dispatcher *dispatcher,
                    struct client *client, const struct request *request)
{
    dispatch->dispatcher = dispatcher;
    dispatch->request = request;
    dispatch->call = (struct call){
        .dispatcher = dispatcher,
        .parts = dispatcher->parts,
        .engine = dispatcher->database->engine,
        .database = dispatcher->database,
        .owners = dispatcher->owners,
        .client = client,
        .out = &client->out,
        .args = request->words + 1,
        .sizes = request->sizes + 1,
        .count = request->count - 1,
        .owner = client->owner,
    };
}

/* A refused request spoils the batch or the transaction that it was meant for. `id` is
 * COMMAND_COUNT for an unknown command. */
static void note_refusal(struct client *client, enum command_id id)
{
    struct transaction *transaction = client->transaction.data;

    if (id == COMMAND_EXEC)
        attachment_release(&client->transaction);
    else if (transaction)
        transaction->is_spoilt = true;
    else if (id == COMMAND_JOB_STAGE || id == COMMAND_AT_STAGE)
        client->staging_failed = true;
}

static enum answer check_and_run(const struct dispatcher *dispatcher, struct client *client)
{
    const struct request *request = &client->request;
    struct dispatch dispatch;
    struct call *call = &dispatch.call;
    enum command_id id;
    struct error err;

    prepare(&dispatch, dispatcher, client, request);
    if (!command_find(target_is_word(request, 0) ? request->words[0] : "", &id, &err)) {
        note_refusal(client, COMMAND_COUNT);
        return call_fail(call, "ERR", "%s", err.text);
    }
    call->command = &commands[id];
    enum verdict verdict = check_daemon(dispatcher, call, id);
    if (verdict == VERDICT_PASS)
        verdict = target_check(&dispatch, id);
    if (verdict == VERDICT_REFUSED)
        note_refusal(client, id);
    if (verdict != VERDICT_PASS)
        return verdict == VERDICT_LATER ? ANSWER_LATER : ANSWER_GIVEN;
    return run_handler(&dispatch, id);
}

/* check_daemon() has passed EXEC, and so its requests. None of them can wait. */
static bool check_queued(struct dispatch *dispatch, const struct call *exec,
                         const struct queued_request *queued)
{
    store_release(exec->database->store);
    prepare(dispatch, exec->dispatcher, exec->client, &queued->request);
    dispatch->call.command = &commands[queued->id];
    enum verdict verdict = target_check(dispatch, queued->id);
    if (verdict == VERDICT_LATER)
        call_fail(&dispatch->call, "BUSY", "its user is being looked up; try again");
    return verdict == VERDICT_PASS;
}

bool dispatch_check_queued(const struct call *exec, const struct queued_request *queued,
                           const struct entry **job)
{
    struct dispatch dispatch;
    const struct call *call = &dispatch.call;

    if (!check_queued(&dispatch, exec, queued))
        return false;
    *job = call->name ? catalog_find(call->engine, call->owner, call->name) : NULL;
    return true;
}

bool dispatch_queued(const struct call *exec, const struct queued_request *queued)
{
    size_t start = exec->out->buf.len;
    struct dispatch dispatch;

    return check_queued(&dispatch, exec, queued) &&
           call_handler(&dispatch, queued->id) == ANSWER_GIVEN && exec->out->buf.data[start] != '-';
}

/* Each request reads the database afresh, with the changes that are pending by then. */
static enum answer answer_request(const struct dispatcher *dispatcher, struct client *client)
{
    store_release(dispatcher->database->store);
    return check_and_run(dispatcher, client);
}

enum answer dispatch_request(const struct dispatcher *dispatcher, struct client *client)
{
    if (client->owner == OWNER_ADMIN)
        return answer_request(dispatcher, client);

    int64_t began_us = clock_mono_us(), *rests_until_us = &client->holdings->rests_until_us;
    if (began_us < *rests_until_us) {
        client->continuation.retry_ms = REST_POLL_MS;
        return ANSWER_LATER;
    }
    enum answer answer = answer_request(dispatcher, client);
    int64_t took_us = clock_mono_us() - began_us;
    if (took_us > LONG_REQUEST_US)
        *rests_until_us = MAX(*rests_until_us, began_us - REST_CREDIT_US) +
                          MIN(took_us * REST_FACTOR, REST_MAX_US);
    return answer;
}
