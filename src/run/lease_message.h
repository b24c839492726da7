/* lease_message.h - what a supervisor and its lease agent send each other. The lease agent is
 * `aecron-cluster keep`, which speaks to etcd for one run.
 *
 * The agent's stdin is a SOCK_SEQPACKET socket. The first message is the run request's `cluster`
 * text, and each later one, in either direction, is a struct lease_message. In the same
 * packet, LEASE_ENDED is followed by the values that a step has given. */
#pragma once

#include "base/units.h"
#include "job/result.h"
#include "run/runfile.h"

/* For any packet to or from aecron-cluster. The largest has a step's values in base64. */
#define CLUSTER_PACKET_MAX (200 * KIB)

enum lease_message_kind {
    /* To the lease agent. */
    LEASE_GO,      /* the slot has come */
    LEASE_STARTED, /* `pid` leads the job's process group; only release 0.1.0 sends this */
    LEASE_ENDED,

    /* From the lease agent. */
    LEASE_WON,
    LEASE_REFUSED, /* see `end_cause` and `text` */
    LEASE_RENEWED,
    LEASE_STOP, /* see `end_cause` and `text` */
    LEASE_RELEASED,
};

struct lease_message {
    enum lease_message_kind kind;

    int64_t pid;
    enum result result;
    bool is_last; /* of the slot's attempts */
    bool gave_values;
    struct wall started, finished;

    enum end_cause end_cause;
    struct standing standing;
    int64_t lease_ms;   /* 0 if the agent holds no lease */
    int64_t expires_ms; /* by clock_boot_ms(); etcd cannot expire the lease sooner */
    char text[400];
};
