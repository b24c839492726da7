/* log.h - write the log's lines for runs, alerts and the daemon's own events, and store the last
 * of these for `aectl events`. */
#pragma once

#include "daemon/common/owners.h"
#include "daemon/persist/commit.h"

struct event_log;

/* Subscribes to EVENT_RUN, EVENT_ALERT_QUEUED and EVENT_DAEMON. */
struct event_log *event_log_new(struct events *events, struct owners *owners,
                                struct database *database, struct commit *commit);
void event_log_free(struct event_log *log);

/* Append what the log and subscribed clients are told of an EVENT_RUN: "run 7 started". */
void event_log_describe_run(struct buf *out, const struct row *row);
