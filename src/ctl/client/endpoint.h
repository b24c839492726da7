/* endpoint.h - find the daemon, or something that answers for it while it is down. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* What the caller said; zeroed, nothing. The environment is consulted for the rest. */
struct endpoint {
    const char *socket, *state_dir;
    bool user; /* pass over the system's daemon */
};

/* The socket that the caller or the environment named, or NULL. */
const char *endpoint_named_socket(const struct endpoint *endpoint);

/* Give a connection and its path, which the caller frees; or -1. Then `*down` says whether that is
 * because no daemon is there. */
int endpoint_connect(const struct endpoint *endpoint, char **path, bool *down, struct error *err);

/* The directory with the database of the daemon that was looked for, or NULL. The caller frees it.
 */
char *endpoint_state(const struct endpoint *endpoint);

/* Start a process that answers from that directory until the connection is closed; or give -1. */
int endpoint_inspect(const char *state, pid_t *child, struct error *err);
