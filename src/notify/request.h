/* request.h - from the daemon's request to what goes to the server: read the notifier's files, give
 * up root, fill in the secrets and put the alert in its format. */
#pragma once

#include "notify/chat.h"

/* Zeroed, it is empty. */
struct http_request {
    struct buf url, proxy;
    struct buf ca;      /* certificates in PEM, or empty for the system's */
    struct buf headers; /* lines of "Name: value", each name once */
    struct buf secrets; /* the text whose words must not be quoted from a reply */
    struct chat_message message;
};

bool request_prepare(struct http_request *request, const struct post *post, struct error *err);
void request_destroy(struct http_request *request);
