/* watcher.h - notice that files, or the host's zone, may have changed.
 *
 * The helper that scans the files adds the inotify watches, before it reads what they cover. It
 * tells of each, and so every scan says afresh which events matter. Until it has, events are left
 * unread. Where a watch cannot be added, the files are polled and NOTICE_WATCHER says so. */
#pragma once

#include "daemon/common/notices.h"
#include "files/wire.h"

/* How often the files are looked at when inotify cannot be relied on. */
#define WATCHER_POLL_MS (10 * SECOND_MS)

struct watcher;

/* `noticed` is called from the loop once the changes have quietened. */
struct watcher *watcher_new(aeEventLoop *loop, struct notices *notices,
                            void (*noticed)(void *context), void *context);
void watcher_free(struct watcher *watcher);

/* Before a scan. Gives the inotify descriptor for the helper, or -1. */
int watcher_begin(struct watcher *watcher);

/* Take a TELL_WATCH, TELL_UNWATCHED or TELL_UNSETTLED. */
void watcher_take(struct watcher *watcher, const struct file_record *answer);

/* After a whole scan: drop the watches that it has not told of. */
void watcher_end(struct watcher *watcher);

/* Call `noticed` within WATCHER_POLL_MS, even if there is no event. */
void watcher_poll(struct watcher *watcher);

/* After a scan that failed: keep the watches as they were, and call `noticed` after a while. */
void watcher_give_up(struct watcher *watcher);
