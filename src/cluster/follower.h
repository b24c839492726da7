/* follower.h - `aecron-cluster follow`: the daemon's one permanent connection to etcd.
 *
 * Its stdin is a SOCK_SEQPACKET socket, and each message is a JSON object. It sends
 *
 *   {"reachable", "endpoint", "failure",
 *    "write_failure", "compact_failure"}   when any of that changes; a failure may be empty
 *   {"job", "record"}                      for each record that is new or has changed
 *   {"job", "slot", "step"}                likewise for a slot of a step; no "step" if it has gone
 *   {"listing"}                            true before all of those are sent anew, and false after
 *   {"freed"}                              a lock, or a job whose run has ended; empty for any
 *   {"id", "yes", "failure"}               in answer to a query
 *
 * and takes {"op": "resync"}, and the queries {"id", "job", "op", "instant", "failures"}, where
 * `op` is "stale", "missed" or "failure" (is this host the one to alert?) or "reset". */
#pragma once

#include <jansson.h>

void follower_main(const json_t *request);

/* The next message on stdin; NULL at its end. */
json_t *follower_receive(void);
