/* client.h - one connection. */
#pragma once

#include "daemon/common/owners.h"
#include "protocol/request.h"
#include "protocol/resp.h"

/* No further request is taken, and no event is added, while this much waits to be sent. */
#define CLIENT_OUTPUT_PAUSE (256 * KIB)

enum client_state {
    CLIENT_READING,   /* it has no whole request on hand */
    CLIENT_ANSWERING, /* `request` has been read, and not yet answered */
    CLIENT_CLOSING,   /* it is closed once its replies are out */
};

/* Something that a command keeps with a connection. Zeroed, there is nothing. */
struct attachment {
    void *data;
    void (*release)(void *data);
};

/* What a handler that answers later has to remember. It is zeroed for each new request. */
struct continuation {
    int64_t ticket;      /* for the work that the handler has asked for */
    int64_t commit;      /* the number that it waits for */
    int64_t awaited_run; /* whose output or end it waits for */
    int64_t retry_ms;    /* it wants to be called again this soon, whatever happens */
    struct mono since;   /* it has been waiting for a good moment */
    struct attachment work;
    const struct command *audited; /* the command, if it is under way and is owed an audit entry */
};

/* A reply that is held back until a commit is over. */
/* What becomes of a reply whose commit fails. */
enum promise_failure {
    PROMISE_STANDS,
    PROMISE_UNDONE,  /* it becomes the error STORE */
    PROMISE_UNSAVED, /* it becomes the error UNSAVED */
};

struct promise {
    size_t start, end; /* in the client's output */
    int64_t commit;
    enum promise_failure on_failure;
};

struct client {
    struct server *server;
    int fd;
    uint32_t owner;
    struct holdings *holdings; /* the owner's */
    char *admin_name;          /* who the audit trail has found the admin to be, or NULL */
    enum client_state state;
    struct mono active_at;
    struct link link;
    struct list_node node;        /* among the runnable or the blocked */
    struct list_node output_node; /* among those with something to send */

    struct buf in;
    size_t in_used;
    bool in_has_ended;
    struct request request;
    struct continuation continuation;

    struct resp out;
    struct promise *promises; /* in order */
    size_t promise_count;

    struct attachment staged;       /* the jobs of JOB.STAGE */
    bool staging_failed;            /* one of them was refused */
    struct attachment transaction;  /* after MULTI */
    struct attachment subscription; /* to events */
};

void attachment_release(struct attachment *attachment);

/* The most bytes of staged jobs or queued requests. A user's connections share one allowance. */
int64_t client_staging_limit(const struct client *client);

/* May more be added to a batch or a transaction that has this many bytes? */
bool client_may_stage(const struct client *client, int64_t bytes);

/* Hold back the reply from `start` on. */
void client_promise(struct client *client, size_t start, int64_t commit,
                    enum promise_failure on_failure);

/* The commits up to `commit` are over. `failure` is NULL if they succeeded. */
void client_settle_promises(struct client *client, int64_t commit, const char *failure);

/* How much of its output may be sent now. */
size_t client_sendable(const struct client *client);
void client_note_sent(struct client *client, size_t size);

/* The request has been answered, or the client has left: drop what was under way for it. */
void client_end_request(struct client *client);
void client_free(struct client *client);
