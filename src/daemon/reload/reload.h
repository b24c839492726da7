/* reload.h - keep the settings and the files' jobs as the files have them. Requests coalesce, and
 * the work is done in slices. */
#pragma once

#include "daemon/reload/parts.h"
#include "daemon/reload/report.h"

enum reload_kind {
    RELOAD_NOTICED,  /* by the watcher */
    RELOAD_CRONTABS, /* a spool has changed; without auto_reload nothing else is read */
    RELOAD_ASKED,
    RELOAD_DIFF, /* it changes nothing */
};

struct reload;

struct reload *reload_new(const struct reload_parts *parts);
void reload_free(struct reload *reload);

/* The three steps of start-up. Each blocks, for a few seconds if a path gives no answer. */

/* A path that was named must not be missing. This needs no database, and so no `struct reload`. */
bool reload_check_places(const struct options *options, struct file_tasks *tasks,
                         struct error *err);

/* Once the database is open. There must be good settings, if only the stored ones. Raises
 * EVENT_SETTINGS. */
bool reload_load_settings(struct reload *reload, struct error *err);

/* Once the stored jobs are in the engine, and before it starts. */
void reload_first_files(struct reload *reload);

/* Gives a ticket for a reload pass that begins after now. Its end raises EVENT_PROGRESS. */
int64_t reload_request(struct reload *reload, enum reload_kind kind);

/* NULL until that pass is over. */
const struct reload_report *reload_report(const struct reload *reload, enum reload_kind kind,
                                          int64_t ticket);

/* Before each sleep. */
void reload_work(struct reload *reload);

/* What is wrong with the settings or a directory, one error a line; or NULL. */
const char *reload_errors(const struct reload *reload);

/* How a crontab of this user's would be parsed, but for its path. */
struct jobfile_options reload_crontab_options(const struct reload *reload, uint32_t owner,
                                              const char *user);
