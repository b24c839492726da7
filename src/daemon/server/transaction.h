/* transaction.h - the requests that a connection queues between MULTI and EXEC. */
#pragma once

#include "daemon/server/call.h"

enum transaction_role {
    ROLE_REFUSED,   /* it waits, or does what cannot be taken back */
    ROLE_IMMEDIATE, /* it is not queued */
    ROLE_STEP,
    ROLE_SLOW_READ,  /* a transaction has only a few */
    ROLE_CANCELLING, /* it can be taken back, except that it ends a job's waiting runs */
    ROLE_FINAL,      /* it cannot be taken back, but cannot fail once its target is found */
};

struct queued_request {
    enum transaction_role role;
    enum command_id id;
    struct request request; /* only `count`, `words` and `sizes` are set */
};

struct transaction {
    struct holdings *holdings;
    struct queued_request *requests; /* any with ROLE_FINAL come last */
    size_t count, slow_reads;
    int64_t bytes;
    bool changes;   /* one of the requests does */
    bool is_spoilt; /* a request was refused, so EXEC must fail */
};

/* Attach an empty one to `client->transaction`. */
void transaction_begin(struct client *client);

/* Is this command to be queued, or refused, in place of being carried out? */
bool transaction_intercepts(const struct client *client, enum command_id id);

/* Queue a copy of the client's request and answer QUEUED, or answer with an error and give false.
 */
bool transaction_queue(struct call *call, enum command_id id);
