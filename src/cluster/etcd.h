/* etcd.h - etcd's v3 JSON gateway. Calls block, each for at most a second.
 *
 * A call that fails may still have taken effect, at once or later. The gateway spells 64-bit
 * numbers as strings, and leaves out whatever is zero, false or empty. */
#pragma once

#include <curl/curl.h>

#include "base/error.h"
#include "base/instant.h"
#include "base/json.h"

struct etcd {
    json_t *settings; /* from the daemon */
    size_t endpoint;  /* the one in use; a failure moves on to the next */
    CURL *curl;
    char *token;
    struct wall date;     /* of the latest reply, by its member's clock */
    struct error failure; /* of the last call that failed */
};

/* Borrows the settings. */
void etcd_init(struct etcd *etcd, json_t *settings);
void etcd_destroy(struct etcd *etcd);
size_t etcd_endpoint_count(const struct etcd *etcd);

/* One try on one endpoint. Takes `request`; gives the reply, or NULL. */
json_t *etcd_call(struct etcd *etcd, const char *path, json_t *request);

/* How far the members' clocks, by their median, are ahead of ours; false if none answers. */
bool etcd_clock_offset(struct etcd *etcd, int64_t *offset_ms);

/* A key as it was read. Every value is a JSON object. */
struct etcd_pair {
    char *key;        /* within the cluster's prefix */
    int64_t revision; /* of its last change; 0 if it is absent */
    json_t *value;    /* empty if it is absent */
};

/* An absent key, "kind/name". */
struct etcd_pair pair_new(const char *kind, const char *name);
void pair_destroy(struct etcd_pair *pair);

/* Every key that starts with "kind/" and has changed after `revision`; false after a failure. */
bool etcd_each(struct etcd *etcd, const char *kind, int64_t revision,
               void (*visit)(void *context, const char *name, const struct etcd_pair *pair),
               void *context);

enum etcd_result {
    ETCD_DONE,
    ETCD_CONFLICT, /* nothing was written */
    ETCD_UNKNOWN,
};

/* Operations for etcd_swap(). `lease` may be 0. The value is taken. */
json_t *etcd_put(const struct etcd *etcd, const struct etcd_pair *pair, json_t *value,
                 int64_t lease);
json_t *etcd_delete(const struct etcd *etcd, const struct etcd_pair *pair);

/* In one transaction: do the array `operations`, which is taken and may be NULL, if none of the
 * pairs has changed; and read the pairs again either way. `revision` may be NULL. */
enum etcd_result etcd_swap(struct etcd *etcd, struct etcd_pair *pairs, size_t count,
                           json_t *operations, int64_t *revision);

/* A 64-bit number as the gateway takes it. */
json_t *json_digits(int64_t number);
