/* MULTI, EXEC and DISCARD.
 *
 * Unlike Redis, EXEC is all or nothing. It carries out the queued requests in order, within one
 * turn of the loop, so that each sees the changes of those before it and all share one commit. If
 * one fails, the earlier changes are taken back as after a failed commit, and their events are
 * never raised. That cannot bring back a waiting run that was cancelled, nor stop a run that was
 * asked for. So neither may happen while a later request can still fail. */
#include "daemon/commands/changes.h"
#include "daemon/commands/commands.h"
#include "daemon/server/dispatch.h"
#include "engine/run.h"

#define REPLIES_MAX_BYTES MIB

/* One EXEC under way. */
struct execution {
    struct call *call;
    const struct transaction *transaction;
    size_t start;       /* of all replies, in the client's output */
    size_t index;       /* of the request at hand */
    size_t reply_start; /* of its reply */
};

enum answer cmd_multi(struct call *call)
{
    if (call->client->transaction.data)
        return call_fail(call, "ERR", "MULTI calls cannot be nested");
    transaction_begin(call->client);
    return call_ok(call);
}

enum answer cmd_discard(struct call *call)
{
    if (!call->client->transaction.data)
        return call_fail(call, "ERR", "DISCARD without MULTI");
    attachment_release(&call->client->transaction);
    return call_ok(call);
}

/* An unknown user ends the search, because the transaction fails at that request at the latest. */
static bool awaits_lookup(const struct call *call, const struct transaction *transaction)
{
    enum lookup lookup = LOOKUP_DONE;

    for (size_t i = 0; i < transaction->count && lookup == LOOKUP_DONE; i++)
        lookup = dispatch_look_up_user(call, &transaction->requests[i]);
    return lookup == LOOKUP_PENDING;
}

static bool has_waiting_run(const struct entry *entry)
{
    if (!entry || !entry->activity)
        return false;
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        if (run->stage != STAGE_CLAIMED && run->stage != STAGE_RUNNING)
            return true;
    }
    return false;
}

/* These give false after answering with an error. */

static bool check_reversible(struct call *call, const struct queued_request *queued)
{
    const struct entry *job;

    if (!dispatch_check_queued(call, queued, &job))
        return false;
    if (!has_waiting_run(job))
        return true;
    call_fail(call, "BUSY",
              "it would cancel a waiting run of \"%s\", which cannot be taken back; send it last, "
              "or outside MULTI",
              entry_name(job));
    return false;
}

/* Carry out the request at hand. One with ROLE_FINAL is only checked. */
static bool take_step(struct execution *execution)
{
    const struct queued_request *queued = &execution->transaction->requests[execution->index];
    bool is_last = execution->index + 1 == execution->transaction->count;
    struct call *call = execution->call;
    const struct entry *job;

    execution->reply_start = call->out->buf.len;
    if (execution->reply_start - execution->start > (size_t)REPLIES_MAX_BYTES) {
        call_fail(call, "LIMIT", "the replies exceed the maximum of %s; split the transaction",
                  size_rough(REPLIES_MAX_BYTES).text);
        return false;
    }
    if (queued->role == ROLE_FINAL)
        return dispatch_check_queued(call, queued, &job);
    return (queued->role != ROLE_CANCELLING || is_last || check_reversible(call, queued)) &&
           dispatch_queued(call, queued);
}

/* Put one error in the place of all replies. The last of those is "-CODE message\r\n". */
static void answer_with_abort(const struct execution *execution)
{
    struct buf *out = &execution->call->out->buf;
    const char *error = out->data + execution->reply_start + 1;
    char *cause = mem_copy(error, strcspn(error, "\r"));

    buf_set_len(out, execution->start);
    call_fail(execution->call, "EXECABORT", "nothing was changed: command %zu (%s) failed: %s",
              execution->index + 1,
              commands[execution->transaction->requests[execution->index].id].name, cause);
    free(cause);
}

static void execute(struct call *call, const struct transaction *transaction)
{
    struct execution execution = {
        .call = call, .transaction = transaction, .start = call->out->buf.len};
    struct changes *changes = call->parts->live->changes;

    resp_array(call->out, transaction->count);
    changes_begin_group(changes);
    while (execution.index < transaction->count && take_step(&execution))
        execution.index++;
    changes_end_group(changes, execution.index == transaction->count);
    if (execution.index < transaction->count) {
        answer_with_abort(&execution);
        return;
    }
    for (size_t i = 0; i < transaction->count; i++) {
        if (transaction->requests[i].role == ROLE_FINAL)
            dispatch_queued(call, &transaction->requests[i]);
    }
}

enum answer cmd_exec(struct call *call)
{
    const struct transaction *transaction = call->client->transaction.data;

    if (!transaction)
        return call_fail(call, "ERR", "EXEC without MULTI");
    if (transaction->is_spoilt)
        call_fail(call, "EXECABORT", "nothing was changed: a command was refused after MULTI");
    else if (awaits_lookup(call, transaction) || call_awaits_gap(call, transaction->count))
        return ANSWER_LATER;
    else
        execute(call, transaction);
    attachment_release(&call->client->transaction);
    return ANSWER_GIVEN;
}
