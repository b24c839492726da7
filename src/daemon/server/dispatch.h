/* dispatch.h - from a request to its handler. Every check of who may do what is made here, from the
 * command table, so that no handler can forget one. */
#pragma once

#include "daemon/server/call.h"

enum answer dispatch_request(struct client *client);

/* It has been answered, or its client has left: drop what was under way for it. */
void dispatch_request_over(struct client *client);
