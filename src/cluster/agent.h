/* agent.h - the lease agent, `aecron-cluster keep`. It does one run's work with etcd: claiming the
 * slot, holding the leases and sharing the result. */
#pragma once

#include <string.h>

#include "cluster/keys.h"
#include "run/lease_message.h"

enum {
    KEY_CLAIM,
    KEY_RECORD,
    KEY_RUNNING,
    KEY_RESULT, /* this and the next are written only for a step of a pipeline */
    KEY_ALIVE,
    KEY_FIRST_LOCK
};

struct lease_agent {
    struct etcd etcd;
    const json_t *request; /* the JSON from the daemon */
    char token[33];
    int limiter; /* see limiter.h */
    struct etcd_pair *keys;
    size_t key_count;
    bool has_read; /* the keys, at least once */

    bool has_witness;        /* etcd's members have told the time */
    int64_t clock_offset_ms; /* of etcd's clocks from ours */

    int64_t lease, lease_ms;
    int64_t renewed_ms;           /* when the request was sent, by clock_boot_ms() */
    const struct etcd_pair *held; /* a key that goes with the lease, or NULL */
    struct lease_message reply;   /* for the supervisor */
};

/* Exchanges lease messages with the supervisor on stdin. */
void agent_main(const json_t *request);

/* Do all that can be done before the slot, unless the host is too busy. */
void claim_prepare(struct lease_agent *agent);

/* Leaves LEASE_WON or LEASE_REFUSED in `agent->reply`. */
void claim_slot(struct lease_agent *agent);

static inline bool agent_owns(const struct lease_agent *agent, const struct etcd_pair *pair)
{
    return strcmp(json_text_at(pair->value, "token"), agent->token) == 0;
}

static inline void agent_sign(const struct lease_agent *agent, json_t *value)
{
    json_object_set_new(value, "token", json_string(agent->token));
    json_object_set(value, "host", json_object_get(agent->etcd.settings, "host"));
}
