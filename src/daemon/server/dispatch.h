/* dispatch.h - from a request to its handler. Every check of who may do what is made here, from the
 * command table, so that no handler can forget one. */
#pragma once

#include "daemon/exec/lookup.h"
#include "daemon/server/call.h"

struct dispatcher {
    handler *const *handlers; /* by command */
    const struct command_parts *parts;
    struct database *database;
    struct owners *owners;

    /* NULL where no daemon is running. Only the commands with COMMAND_OFFLINE then work. */
    struct commit *commit;
    struct lookups *lookups;
};

enum answer dispatch_request(const struct dispatcher *dispatcher, struct client *client);
