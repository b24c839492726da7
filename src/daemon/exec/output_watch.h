/* output_watch.h - hear when a run has written more, so that `aectl logs -f` needs no polling. */
#pragma once

#include "daemon/common/events.h"

/* Zeroed but for `loop`, `events` and an `inotify` of -1, it watches nothing. */
struct output_watch {
    aeEventLoop *loop;
    const struct events *events;
    int inotify;
    struct watched_run *runs;
    size_t count;
};

void output_watch_destroy(struct output_watch *watch);

/* Raise EVENT_PROGRESS for the run at the next write to its file. False if that cannot be done. */
bool output_watch_add(struct output_watch *watch, int64_t run_id, int file);
