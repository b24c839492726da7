/* follower.h - keep an `aecron-cluster follow` process running, and exchange JSON with it.
 * Private to this directory. */
#pragma once

#include <jansson.h>

#include "ae/ae.h"
#include "daemon/common/helper.h"

struct follower_handlers {
    /* `message` is NULL if it is not JSON. */
    void (*received)(void *context, const json_t *message);

    /* The process has ended or could not start. Another start follows after a while. */
    void (*lost)(void *context, const char *reason);
};

struct follower_link;

/* The process starts when the loop next turns, or with the first message. `settings` is borrowed.
 */
struct follower_link *follower_new(aeEventLoop *loop, struct helpers *helpers, json_t *settings,
                                   const struct follower_handlers *handlers, void *context);

/* The process ends when it finds its socket closed. NULL is allowed. */
void follower_free(struct follower_link *follower);

/* Frees the message. False if no process is running, or its socket is full. */
bool follower_send(struct follower_link *follower, json_t *message);

/* Have every job's record sent again soon. Requests coalesce. */
void follower_resync(struct follower_link *follower);
