/* endpoint.h - find the daemon, or something that answers for it while it is down. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The options from the command line; zeroed if there are none. The environment supplies the
 * rest. */
struct endpoint {
    const char *socket, *state_dir;
    bool user; /* skip the system's daemon */
};

/* The socket that the caller or the environment named, or NULL. */
const char *endpoint_named_socket(const struct endpoint *endpoint);

/* Give a connected socket, and its path for the caller to free. On failure give -1, and set
 * `*down` if the cause is that no daemon is listening. */
int endpoint_connect(const struct endpoint *endpoint, char **path, bool *down, struct error *err);

/* Does a daemon of the caller's own answer, and not root's? */
bool endpoint_is_callers(const struct endpoint *endpoint);

/* The state directory of the daemon that was looked for, or NULL if it has no database. The
 * caller frees it. */
char *endpoint_state(const struct endpoint *endpoint);

/* Start `aecrond --inspect` on a state directory, and give a socket to it, or -1. The process
 * exits when the socket is closed. */
int endpoint_inspect(const char *state, pid_t *child, struct error *err);
