/* watcher.h - notice that files, or the host's zone, may have changed.
 *
 * Directories are watched, never files, since editors replace those. Each link on the way to a file
 * is watched too. A reload says afresh what it depends on, before it reads it. */
#pragma once

#include "daemon/daemon.h"

void watcher_init(struct daemon *daemon);
void watcher_destroy(struct daemon *daemon);

/* Between these two, everything that is still of interest is added again. */
void watcher_begin(struct daemon *daemon);
void watcher_end(struct daemon *daemon);

/* A path that need not exist. If it is a directory, so are its entries that `format` would read. */
void watcher_add(struct daemon *daemon, const char *path, enum file_format format);

/* Look at the files again after a while, with or without an event. */
void watcher_check_within(struct daemon *daemon, int64_t ms);

/* Read the zones again, and tell the engine if they have changed. */
void watcher_check_zones(struct daemon *daemon);

/* Why changes are being polled for, or NULL. */
const char *watcher_trouble(const struct daemon *daemon);
