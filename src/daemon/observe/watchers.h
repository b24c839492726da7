/* watchers.h - the connections that follow events. Each is sent the published events as fast as it
 * reads them, and is told of a gap where the backlog no longer has the next one. */
#pragma once

#include "daemon/observe/backlog.h"
#include "daemon/server/client.h"
#include "daemon/server/selector.h"

#define WATCH_FROM_NOW (-1)

struct watchers;

struct watchers *watchers_new(struct backlog *backlog, struct owners *owners);

/* After the server. */
void watchers_free(struct watchers *watchers);

/* Send this client the events after the id `after`, until its `subscription` is released. A
 * selector that has terms leaves out all events but those of its jobs. */
void watchers_add(struct watchers *watchers, struct client *client, const struct selector *selector,
                  int64_t after);

/* Before each sleep: add events to the clients' output until the slice is over. */
void watchers_work(struct watchers *watchers);
