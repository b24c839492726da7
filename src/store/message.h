/* message.h - what the daemon and aecron-store send each other.
 *
 * A message is a header and then `size` bytes. An answer repeats the kind and serial number of its
 * request, and its bytes are the text of the failure, if any. Both sides are of one version, except
 * that any aecron-store can refuse any daemon: the header and MESSAGE_REFUSAL never change. */
#pragma once

#include "store/schema.h"
#include "store/stamp.h"

#define MESSAGE_TEXT_OF(number) #number
#define MESSAGE_VERSION_OF(schema) PACKAGE_VERSION "/" MESSAGE_TEXT_OF(schema)

/* aecron-store's arguments are this, the state directory and the daemon's pid. */
#define MESSAGE_VERSION MESSAGE_VERSION_OF(SCHEMA_VERSION)

enum message_kind {
    MESSAGE_REFUSAL, /* from aecron-store: why it exits without taking requests */

    /* These requests are answered. */
    MESSAGE_COMMIT, /* struct stamp, and then a batch */
    MESSAGE_STAMP,  /* struct stamp */
    MESSAGE_PRUNE,  /* struct message_limits */
    MESSAGE_BACKUP, /* a path */

    MESSAGE_STOP_PRUNING,
    MESSAGE_STOP_BACKUP,
    MESSAGE_REMOVE, /* a path */
    MESSAGE_KINDS,
};

struct message_header {
    uint16_t kind;
    uint16_t damaged; /* in an answer */
    uint32_t serial;
    uint64_t size;
};

struct message_limits {
    struct wall horizon;
    int64_t max_bytes;
};
