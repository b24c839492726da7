/* etcd.h - etcd's keys and transactions, through its v3 JSON gateway. Calls block; see gateway.h.
 *
 * A call that fails may still have taken effect, at once or later. The gateway spells 64-bit
 * numbers as strings, and leaves out whatever is zero, false or empty. */
#pragma once

#include "cluster/gateway.h"

/* The character that sorts just after "/". */
#define ETCD_AFTER_SLASH "0"

struct etcd {
    json_t *settings; /* from the daemon */
    struct gateway gateway;
    char *token; /* see login.h */
};

/* Borrows the settings. */
void etcd_init(struct etcd *etcd, json_t *settings);
void etcd_destroy(struct etcd *etcd);

/* Takes `request`; gives the reply, or NULL and a failure in the gateway. */
json_t *etcd_call(struct etcd *etcd, const char *path, json_t *request);

/* A key as it was read. Every value is a JSON object. */
struct etcd_pair {
    char *key;        /* within the cluster's prefix */
    int64_t revision; /* of its last change; 0 if it is absent */
    json_t *value;    /* empty if it is absent */
};

/* An absent key, "kind/name". */
struct etcd_pair pair_new(const char *kind, const char *name);
void pair_destroy(struct etcd_pair *pair);

/* The key without "kind/", or NULL if the key is of another kind. */
const char *pair_name(const struct etcd_pair *pair, const char *kind);

/* A key with the cluster's prefix before it and `suffix` after it, as the gateway takes it. */
json_t *etcd_key(const struct etcd *etcd, const char *key, const char *suffix);

/* The pair in one of the gateway's key-value objects. */
struct etcd_pair etcd_decode(const struct etcd *etcd, const json_t *stored);

/* Visit every key that starts with "kind/"; false after a failure. */
bool etcd_each(struct etcd *etcd, const char *kind,
               void (*visit)(void *context, const struct etcd_pair *pair), void *context);

enum etcd_result {
    ETCD_DONE,
    ETCD_CONFLICT, /* nothing was written */
    ETCD_UNKNOWN,
};

/* Operations for etcd_swap(). `lease` may be 0. The value is taken. */
json_t *etcd_put(const struct etcd *etcd, const struct etcd_pair *pair, json_t *value,
                 int64_t lease);
json_t *etcd_delete(const struct etcd *etcd, const struct etcd_pair *pair);
json_t *etcd_delete_under(const struct etcd *etcd, const struct etcd_pair *pair); /* "key/..." */

/* In one transaction: do the array `operations`, which is taken and may be NULL, if none of the
 * pairs has changed; and read the pairs again either way. `revision` may be NULL. */
enum etcd_result etcd_swap(struct etcd *etcd, struct etcd_pair *pairs, size_t count,
                           json_t *operations, int64_t *revision);

/* A 64-bit number as the gateway takes it. */
json_t *json_digits(int64_t number);
