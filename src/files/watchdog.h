/* watchdog.h - tell the daemon which path the helper is stuck on.
 *
 * A call on a dead mount cannot be interrupted, so a second thread watches the first. It reports at
 * most once. The first thread goes on waiting, and its exit shows the daemon that the path answers
 * again. */
#pragma once

#include <stdint.h>

#define WATCHDOG_READ_MS 3000

/* A change to a crontab syncs several times, and on a busy disk each sync can take seconds. */
#define WATCHDOG_SYNC_MS 20000

struct watchdog;

/* It writes to `socket`, and lasts until the process exits. NULL if there can be no thread. */
struct watchdog *watchdog_start(int socket);

/* The calls from now on touch `path`, and must be over within `patience_ms`. With NULL they may
 * take any time. */
void watchdog_touch(struct watchdog *watchdog, const char *path, int64_t patience_ms);

/* Start the time again: the path has answered, and there is more to do with it. */
void watchdog_renew(struct watchdog *watchdog, int64_t patience_ms);
