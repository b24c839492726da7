/* login.h - one etcd token for all of a host's processes.
 *
 * etcd takes tens of milliseconds to check a password, so a login for each claim would make a busy
 * host miss slots. The token is kept in a file of the state directory. A process logs in only if
 * the file has no token, or has the one that was just refused, and it holds a lock meanwhile so
 * that the others wait for its result. Where the file cannot be used, each process logs in. */
#pragma once

#include "cluster/gateway.h"

/* Replace `*token`, which is NULL or has been refused. The new token is empty if etcd has
 * authentication off. After a failure it is NULL. */
bool login_renew(struct gateway *gateway, const json_t *settings, char **token);
