#include "daemon/server/dispatch.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/common/catalog.h"
#include "daemon/server/audit.h"
#include "daemon/server/permission.h"
#include "engine/quota.h"
#include "job/value.h"
#include "store/history.h"
#include "sys/clock.h"

/* Some requests cannot be cut into slices, such as a batch, which is added whole. One user's long
 * requests get a twentieth of the loop. Some credit keeps a few in a row from waiting. */
#define LONG_REQUEST_US 3000
#define REST_FACTOR 20
#define REST_CREDIT_US 1000000
#define REST_MAX_US 2000000
#define REST_POLL_MS 10

/* The result of one check. */
enum verdict {
    VERDICT_PASS,
    VERDICT_REFUSED, /* and answered */
    VERDICT_QUEUED,  /* for EXEC, and answered */
    VERDICT_LATER,
};

/* A call, and the text that it points to. */
struct dispatch {
    const struct dispatcher *dispatcher;
    const struct request *request;
    struct call call;
    struct reference name;
    struct error reason;
};

#define REFUSE(call, ...) (call_fail(call, __VA_ARGS__), VERDICT_REFUSED)

static bool is_word(const struct request *request, size_t index)
{
    return strlen(request->words[index]) == request->sizes[index];
}

/* Would a rule of `access` at any level let the caller know of this job of the admin's? */
static bool is_known_by_rule(const struct call *call)
{
    struct viewer viewer = viewer_of(call->owners, call->client->owner, ACCESS_HEALTH);

    return viewer.rules && viewer_sees_past_job(&viewer, call->database, OWNER_ADMIN, call->name);
}

/* Does a user's bare name stand for a job of the admin's? The user's own jobs come first. */
static bool means_admins_job(const struct call *call)
{
    return call->command->access != ACCESS_NONE && is_known_by_rule(call) &&
           !database_recall_job(call->database, call->owner, call->name) &&
           database_recall_job(call->database, OWNER_ADMIN, call->name);
}

/* A job that the rules do not cover gets the same answer whether or not it exists. */
static enum verdict check_access(struct call *call)
{
    if (!viewer_is_guest_of(&call->viewer, call->owner) ||
        call_sees_job(call, call->owner, call->name))
        return VERDICT_PASS;
    return REFUSE(call, "NOPERM", "no rule of the setting access allows you %s on root's \"%s\"",
                  call->command->name, call->name);
}

/* With no rule for it, a command is refused as if it had named any other user. */
static bool may_name_admin(const struct call *call, const char *user)
{
    return call->command->access != ACCESS_NONE &&
           viewer_of(call->owners, call->client->owner, ACCESS_HEALTH).rules &&
           (strcmp(user, owners_name(call->owners, OWNER_ADMIN)) == 0 || strcmp(user, "0") == 0);
}

/* A user learns nothing of other users, not even whether they exist. */
static enum verdict find_owner(struct dispatch *dispatch, const char *user)
{
    struct call *call = &dispatch->call;
    uint32_t caller = call->client->owner;
    struct error ignored;
    int64_t uid;

    if (may_name_admin(call, user)) {
        call->owner = OWNER_ADMIN;
        return VERDICT_PASS;
    }
    if (caller != OWNER_ADMIN) {
        bool self = strcmp(user, owners_name(call->owners, caller)) == 0 ||
                    (number_parse(user, 0, UINT32_MAX, &uid, &ignored) && uid == caller);
        return self ? VERDICT_PASS : REFUSE(call, "NOPERM", "only root may name another user");
    }
    enum lookup lookup =
        lookups_find_owner(dispatch->dispatcher->lookups, call->owners, user, &call->owner);
    if (lookup == LOOKUP_UNKNOWN)
        return REFUSE(call, "NOTFOUND", "this daemon knows no user \"%.60s\"", user);
    if (lookup == LOOKUP_PENDING)
        return VERDICT_LATER;
    const char *successor = owners_successor(call->owners, call->owner);
    if (successor && strcmp(user, successor) == 0)
        return REFUSE(call, "EXISTS", "the uid of %s still has the jobs of %s; see aectl health",
                      user, owners_name(call->owners, call->owner));
    return VERDICT_PASS;
}

static enum verdict find_job(struct dispatch *dispatch, const char *reference)
{
    struct call *call = &dispatch->call;
    const char *slash = strchr(reference, '/');
    enum command_target target = call->command->target;
    struct error err;

    call->name = slash ? slash + 1 : reference;
    if (!value_check_name(call->name, &err))
        return REFUSE(call, "INVALID", "%s", err.text);
    if (slash) {
        char *user = mem_copy(reference, (size_t)(slash - reference));
        enum verdict verdict = find_owner(dispatch, user);
        free(user);
        if (verdict != VERDICT_PASS)
            return verdict;
    } else if (means_admins_job(call)) {
        call->owner = OWNER_ADMIN;
    }
    if (check_access(call) != VERDICT_PASS)
        return VERDICT_REFUSED;
    if (target == TARGET_NAME)
        return VERDICT_PASS;
    call->entry = target == TARGET_JOB
                      ? catalog_find(call->engine, call->owner, call->name)
                      : database_recall_job(call->database, call->owner, call->name);
    if (!call->entry)
        call_no_such_job(call);
    return call->entry ? VERDICT_PASS : VERDICT_REFUSED;
}

static bool keep_row(void *context, const struct row *row, const char *job_name)
{
    struct dispatch *dispatch = context;
    struct call *call = &dispatch->call;

    call->row = *row;
    snprintf(dispatch->name.text, sizeof(dispatch->name.text), "%s", job_name);
    call->name = dispatch->name.text;
    if (row->reason) {
        error_format(&dispatch->reason, 0, "%s", row->reason);
        call->row.reason = dispatch->reason.text;
    }
    return true;
}

static enum verdict find_run(struct dispatch *dispatch, const char *text)
{
    struct call *call = &dispatch->call;
    struct error err;
    int64_t id;

    if (!number_parse(text, 1, INT64_MAX / 8192, &id, &err))
        return REFUSE(call, "INVALID", "\"%.60s\" is not the id of a run", text);
    if (!history_find(call->database->store, id, keep_row, dispatch) ||
        !call_sees_job(call, call->row.owner, call->name))
        return REFUSE(call, "NOTFOUND", "there is no run %" PRId64 " in the history", id);
    call->owner = call->row.owner;
    call->entry = registry_find(&call->engine->jobs, call->owner, call->name);
    return VERDICT_PASS;
}

static enum verdict find_target(struct dispatch *dispatch)
{
    struct call *call = &dispatch->call;
    enum command_target target = call->command->target;

    if (target == TARGET_DAEMON && call->client->owner != OWNER_ADMIN)
        return REFUSE(call, "NOPERM", "only root may use %s", call->command->name);
    if (target == TARGET_DAEMON || target == TARGET_CALLER)
        return VERDICT_PASS;
    if (!is_word(dispatch->request, 1))
        return REFUSE(call, "INVALID", "a name cannot hold a NUL byte");
    const char *word = *call->args++;
    call->sizes++;
    call->count--;
    if (target == TARGET_OWNER)
        return *word ? find_owner(dispatch, word) : VERDICT_PASS;
    return target == TARGET_RUN ? find_run(dispatch, word) : find_job(dispatch, word);
}

/* A new job is judged by its definition, in changes_add(). The lists say who may have jobs, and so
 * have no bearing on the admin's. */
static enum verdict check_allowed(struct call *call, enum command_id id)
{
    const struct command *command = call->command;
    bool defines = (command->target == TARGET_NAME && id != COMMAND_LOCK_SET) ||
                   id == COMMAND_AT_ADD || id == COMMAND_AT_COMMIT;
    struct refusal refusal;

    if ((command->flags & (COMMAND_OFFLINE | COMMAND_STOPS)) || command->target == TARGET_CALLER ||
        defines || call->owner == OWNER_ADMIN ||
        permission_check(call->owners, call->client->owner,
                         call->entry ? entry_def(call->entry) : NULL, &refusal))
        return VERDICT_PASS;
    call_refuse(call, &refusal);
    return VERDICT_REFUSED;
}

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

static enum verdict check_target(struct dispatch *dispatch, enum command_id id)
{
    struct call *call = &dispatch->call;

    call->viewer = viewer_of(call->owners, call->client->owner, call->command->access);
    enum verdict verdict = find_target(dispatch);
    return verdict == VERDICT_PASS ? check_allowed(call, id) : verdict;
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
    if (!command_find(is_word(request, 0) ? request->words[0] : "", &id, &err)) {
        note_refusal(client, COMMAND_COUNT);
        return call_fail(call, "ERR", "%s", err.text);
    }
    call->command = &commands[id];
    enum verdict verdict = check_daemon(dispatcher, call, id);
    if (verdict == VERDICT_PASS)
        verdict = check_target(&dispatch, id);
    if (verdict == VERDICT_REFUSED)
        note_refusal(client, id);
    if (verdict != VERDICT_PASS)
        return verdict == VERDICT_LATER ? ANSWER_LATER : ANSWER_GIVEN;
    return run_handler(&dispatch, id);
}

enum lookup dispatch_look_up_user(const struct call *exec, const struct queued_request *queued)
{
    enum command_target target = commands[queued->id].target;
    uint32_t owner;

    if (exec->client->owner != OWNER_ADMIN || target == TARGET_DAEMON || target == TARGET_CALLER)
        return LOOKUP_DONE;
    const char *word = queued->request.words[1];
    size_t size = strcspn(word, "/");
    if (size == 0 || (target != TARGET_OWNER && !word[size]))
        return LOOKUP_DONE;
    char *user = mem_copy(word, size);
    enum lookup lookup = lookups_find_owner(exec->dispatcher->lookups, exec->owners, user, &owner);
    free(user);
    return lookup;
}

/* check_daemon() has passed EXEC, and so its requests. None of them can wait. */
static bool check_queued(struct dispatch *dispatch, const struct call *exec,
                         const struct queued_request *queued)
{
    store_release(exec->database->store);
    prepare(dispatch, exec->dispatcher, exec->client, &queued->request);
    dispatch->call.command = &commands[queued->id];
    enum verdict verdict = check_target(dispatch, queued->id);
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
