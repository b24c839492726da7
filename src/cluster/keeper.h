/* keeper.h - one run's dealings with etcd: claim the slot, hold the leases, share the result. */
#pragma once

#include "cluster/board.h"
#include "run/note.h"

enum {
    KEY_CLAIM,
    KEY_RECORD,
    KEY_RUNNING,
    KEY_FIRST_LOCK
};

struct keeper {
    struct etcd etcd;
    const json_t *order; /* see cluster_order() */
    char token[33];
    int lanes; /* see lanes.h */
    struct pair *keys;
    size_t key_count;

    bool has_witness;
    int64_t clock_offset_ms; /* of etcd's clocks from ours */

    int64_t lease, lease_ms;
    int64_t renewed_ms;      /* when the request was sent, by clock_boot_ms() */
    const struct pair *held; /* a key that goes with the lease, or NULL */
    struct note note;        /* for the supervisor */
};

/* Takes its order and notes on stdin. */
void keeper_main(const json_t *order);

/* Do all that can be done before the slot, unless the host is too busy. */
void claim_prepare(struct keeper *keeper);

/* Leaves NOTE_WON or NOTE_REFUSED in `keeper->note`. */
void claim_slot(struct keeper *keeper);

bool keeper_owns(const struct keeper *keeper, const struct pair *pair);
