/* walk.h - follow a path one name at a time, before anything else touches it.
 *
 * So the watchdog can name the very directory that gives no answer, and the paths that are to be
 * avoided are avoided by whatever links they are reached. The same walk adds inotify watches. Those
 * are on directories and never on files, since editors replace files. */
#pragma once

#include "files/worker.h"

/* What to watch for in the directory at the end of the path, if it is one. */
struct walk_interest {
    uint32_t flags; /* WATCH_ENTRY for nothing, WATCH_FORMAT or WATCH_ALL; 0 adds no watch at all */
    uint32_t format;
};

/* The path need not exist. Gives as much of it as does, without links, for the caller to free; the
 * watchdog is left on that. NULL, with errno FILES_ERROR_SILENT, if it is to be avoided. */
char *walk_path(struct file_worker *worker, const char *path, struct walk_interest interest,
                struct error *err);

/* The same, but give only whether the path may be touched. */
bool walk_reach(struct file_worker *worker, const char *path, struct walk_interest interest,
                struct error *err);

/* The same for a path that is known to have no links, and whose directory has been reached. */
bool walk_enter(struct file_worker *worker, const char *resolved, struct error *err);

/* Watch the host's zone and the zone files. */
void walk_watch_zones(struct file_worker *worker);
