/* gateway.h - HTTP requests to the members of etcd.
 *
 * A member that does not answer may be slow or may be gone, and only waiting tells which. So after
 * each second of silence the request is sent again, to the next member, while the earlier tries
 * stay open. A lost member then costs one second, and a slow answer is still heard. Every request
 * must be safe to carry out more than once. */
#pragma once

#include <curl/curl.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/instant.h"
#include "base/json.h"

/* Long enough for etcd to elect a leader. */
#define GATEWAY_PATIENCE_MS (5 * SECOND_MS)

struct gateway {
    const json_t *urls;
    size_t endpoint; /* the member to try first: the last one to answer */
    CURL *model;     /* has the options that all requests share */
    CURLM *multi;    /* keeps the connections */

    size_t unanswered;    /* the tries so far that may have taken effect, but gave no result */
    struct error failure; /* of the last call that failed */
};

/* One HTTP request and its reply. */
struct gateway_try {
    CURL *curl; /* NULL unless it is open */
    struct curl_slist *headers;
    size_t endpoint;
    struct buf reply;
};

/* Borrows the settings. */
void gateway_init(struct gateway *gateway, const json_t *settings);
void gateway_destroy(struct gateway *gateway);

/* Give the first good reply. Give NULL once every member has failed, once all have been tried and
 * GATEWAY_PATIENCE_MS has passed, or if a member gives a refusal that holds for all, or refuses the
 * token. `token` may be NULL. */
json_t *gateway_call(struct gateway *gateway, const char *path, const json_t *request,
                     const char *token);

/* Does the last failure mean that a call with `token` needs a new one? */
bool gateway_wants_token(const struct gateway *gateway, const char *token);

/* How far the members' clocks, by their median, are ahead of ours; false if none answers. */
bool gateway_clock_offset(struct gateway *gateway, int64_t *offset_ms);

/* Set up a POST to one member, for the caller to carry out. A NULL `request` makes it a GET. */
void gateway_try_open(struct gateway_try *try, const struct gateway *gateway, size_t endpoint,
                      const char *path, const json_t *request, const char *token);

/* `multi` is the handle that the try was added to, or NULL. */
void gateway_try_close(struct gateway_try *try, CURLM *multi);
