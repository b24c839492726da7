#include "daemon/server/transaction.h"

/* EXEC cannot be cut into slices, so these bound the time for which it holds the loop. */
#define TRANSACTION_MAX_REQUESTS 2000
#define TRANSACTION_MAX_SLOW_READS 16

static const enum transaction_role roles[COMMAND_COUNT] = {
    [COMMAND_MULTI] = ROLE_IMMEDIATE,
    [COMMAND_EXEC] = ROLE_IMMEDIATE,
    [COMMAND_DISCARD] = ROLE_IMMEDIATE,
    [COMMAND_QUIT] = ROLE_IMMEDIATE,

    [COMMAND_PING] = ROLE_STEP,
    [COMMAND_ECHO] = ROLE_STEP,
    [COMMAND_CLIENT] = ROLE_STEP,
    [COMMAND_JOB_SHOW] = ROLE_STEP,
    [COMMAND_JOB_EXPORT] = ROLE_STEP,
    [COMMAND_RUN_INFO] = ROLE_STEP,
    [COMMAND_JOB_ADD] = ROLE_STEP,
    [COMMAND_JOB_REPLACE] = ROLE_STEP, /* but see role_of() */
    [COMMAND_JOB_UNDELETE] = ROLE_STEP,
    [COMMAND_JOB_RESUME] = ROLE_STEP,
    [COMMAND_AT_ADD] = ROLE_STEP,
    [COMMAND_JOB_PROGRESS] = ROLE_STEP,
    [COMMAND_LOCK_GET] = ROLE_STEP,
    [COMMAND_SHARES] = ROLE_STEP,

    [COMMAND_COMMAND] = ROLE_SLOW_READ,
    [COMMAND_INFO] = ROLE_SLOW_READ,
    [COMMAND_STATUS] = ROLE_SLOW_READ,
    [COMMAND_HEALTH] = ROLE_SLOW_READ,
    [COMMAND_EVENTS] = ROLE_SLOW_READ,
    [COMMAND_HISTORY] = ROLE_SLOW_READ,
    [COMMAND_TIMELINE] = ROLE_SLOW_READ,
    [COMMAND_JOB_LIST] = ROLE_SLOW_READ,
    [COMMAND_JOB_NEXT] = ROLE_SLOW_READ,
    [COMMAND_JOB_HISTORY] = ROLE_SLOW_READ,
    [COMMAND_JOB_WHY] = ROLE_SLOW_READ,
    [COMMAND_AT_LIST] = ROLE_SLOW_READ,
    [COMMAND_LOCK_LIST] = ROLE_SLOW_READ,
    [COMMAND_LOCK_QUEUE] = ROLE_SLOW_READ,
    [COMMAND_JOB_DELETED] = ROLE_SLOW_READ,

    [COMMAND_JOB_DEL] = ROLE_CANCELLING,
    [COMMAND_JOB_PAUSE] = ROLE_CANCELLING,

    [COMMAND_JOB_RUN] = ROLE_FINAL,
};

static void release(void *data)
{
    struct transaction *transaction = data;

    for (size_t i = 0; i < transaction->count; i++)
        free(transaction->requests[i].request.sizes);
    transaction->holdings->staged_bytes -= transaction->bytes;
    free(transaction->requests);
    free(transaction);
}

void transaction_begin(struct client *client)
{
    struct transaction empty = {.holdings = client->holdings};

    client->transaction = (struct attachment){mem_copy(&empty, sizeof(empty)), release};
}

bool transaction_intercepts(const struct client *client, enum command_id id)
{
    return client->transaction.data && roles[id] != ROLE_IMMEDIATE;
}

/* A new definition ends waiting runs only if it disables the job. */
static enum transaction_role role_of(enum command_id id, const struct request *request)
{
    for (size_t key = 2; id == COMMAND_JOB_REPLACE && key < request->count; key += 2) {
        if (strcmp(request->words[key], "enabled") == 0)
            return ROLE_CANCELLING;
    }
    return roles[id];
}

static size_t copy_size(const struct request *request)
{
    size_t size = request->count * (sizeof(size_t) + sizeof(char *) + 1);

    for (size_t i = 0; i < request->count; i++)
        size += request->sizes[i];
    return size;
}

/* The copy is one allocation, which starts with its `sizes`. */
static struct request copy_request(const struct request *request)
{
    struct request copy = {.count = request->count, .sizes = mem_zalloc(copy_size(request))};

    copy.words = (char **)(copy.sizes + copy.count);
    char *text = (char *)(copy.words + copy.count);
    for (size_t i = 0; i < copy.count; i++) {
        copy.sizes[i] = request->sizes[i];
        copy.words[i] = text;
        text = mempcpy(text, request->words[i], request->sizes[i] + 1);
    }
    return copy;
}

static bool check_request(const struct client *client, enum command_id id, struct refusal *refusal)
{
    const struct transaction *transaction = client->transaction.data;
    size_t count = transaction->count;

    if (roles[id] == ROLE_REFUSED)
        return refuse(refusal, "ERR",
                      "%s cannot be part of a transaction; send it outside MULTI, in redis-py "
                      "with pipeline(transaction=False)",
                      commands[id].name);
    if (count > 0 && transaction->requests[count - 1].role == ROLE_FINAL && roles[id] != ROLE_FINAL)
        return refuse(refusal, "ERR",
                      "a run cannot be taken back, so JOB.RUN must come last in a transaction");
    if (roles[id] == ROLE_SLOW_READ && transaction->slow_reads == TRANSACTION_MAX_SLOW_READS)
        return refuse(refusal, "LIMIT",
                      "a transaction has at most %d listings and reports; send them outside MULTI",
                      TRANSACTION_MAX_SLOW_READS);
    if (count == TRANSACTION_MAX_REQUESTS || !client_may_stage(client, transaction->bytes))
        return refuse(refusal, "LIMIT",
                      "a transaction has at most %d commands or %s; split it up, or use JOB.STAGE",
                      TRANSACTION_MAX_REQUESTS, size_rough(client_staging_limit(client)).text);
    return true;
}

bool transaction_queue(struct call *call, enum command_id id)
{
    const struct request *request = &call->client->request;
    struct transaction *transaction = call->client->transaction.data;
    struct refusal refusal;

    if (!check_request(call->client, id, &refusal)) {
        call_refuse(call, &refusal);
        return false;
    }
    int64_t bytes = (int64_t)(sizeof(struct queued_request) + copy_size(request));
    *ARRAY_PUSH(transaction->requests, transaction->count) = (struct queued_request){
        .role = role_of(id, request), .id = id, .request = copy_request(request)};
    transaction->slow_reads += roles[id] == ROLE_SLOW_READ;
    transaction->changes |= (commands[id].flags & COMMAND_CHANGES) != 0;
    transaction->bytes += bytes;
    transaction->holdings->staged_bytes += bytes;
    resp_simple(call->out, "QUEUED");
    return true;
}
