/* client.h - one connection. */
#pragma once

#include "daemon/commands/changes.h"
#include "protocol/request.h"
#include "protocol/resp.h"

/* No further request is taken while this much waits to be sent. */
#define CLIENT_OUTPUT_PAUSE (256 * KIB)

struct client {
    struct daemon *daemon;
    int fd;
    uint32_t owner;
    struct mono active_at;
    struct link link, subscriber_link;
    struct list_node node;        /* among the runnable or the blocked */
    struct list_node output_node; /* among those with something to send */

    struct buf in;
    size_t in_used;
    struct request request;
    bool has_request; /* it has been read, and not yet answered */
    bool at_end;      /* it will send no more */
    bool closing;     /* once its replies are out */
    bool subscribed;

    struct resp out;
    /* Replies that promise a change. They are sent after the commit, or become errors. */
    struct span {
        size_t start, end;
    } * promises;
    size_t promise_count;

    /* What a command that answers later has to remember; zeroed for each new request. */
    int64_t ticket;
    struct table_check *table_check;

    struct candidate *staged;
    size_t staged_count, staged_bytes;
    bool staging_failed;
};

/* The reply from `start` on is a promise. */
void client_promise(struct client *client, size_t start);

/* Turn its promises into errors, or with NULL let them stand. */
void client_settle_promises(struct client *client, const char *failure);

void client_drop_staged(struct client *client);
void client_free(struct client *client);
