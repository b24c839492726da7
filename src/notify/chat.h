/* chat.h - an alert in the shape that a chat service takes.
 *
 * Whatever a job prints is shown as it is: it mentions nobody, and is never taken for markup. Long
 * output loses its start, so that no service refuses a message for its size. */
#pragma once

#include "protocol/post.h"

/* Zeroed, it is empty. */
struct chat_message {
    struct buf body;
    struct buf headers;    /* lines of "Name: value" */
    const char *parameter; /* NAME=VALUE for the URL's query, or NULL */
};

/* `alert` is the JSON that a plain webhook gets, and `format` is not POST_JSON. */
bool chat_compose(struct chat_message *message, enum post_format format, const char *alert,
                  size_t size, struct error *err);
void chat_message_destroy(struct chat_message *message);
