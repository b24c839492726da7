/* reload.h - keep the settings and the files' jobs as the files have them. Requests coalesce, and
 * the work is done in slices. */
#pragma once

#include "daemon/daemon.h"

enum reload_kind {
    RELOAD_NOTICED, /* by the watcher */
    RELOAD_TABLES,  /* a spool has changed; without auto_reload nothing else is read */
    RELOAD_ASKED,
    RELOAD_DIFF, /* it changes nothing */
};

enum change_kind {
    CHANGE_ADDED,
    CHANGE_CHANGED,
    CHANGE_REMOVED,
    CHANGE_KINDS,
};

extern const char *const change_names[CHANGE_KINDS];

struct reload_report {
    int64_t counts[CHANGE_KINDS];
    bool settings_changed;
    struct job_change {
        enum change_kind kind;
        uint32_t owner;
        char *name, *path;
        struct field_set keys; /* those that differ */
    } * changes;               /* the first of them */
    size_t change_count;
    struct problems problems;
};

void reload_init(struct daemon *daemon);
void reload_destroy(struct daemon *daemon);

/* At start, before and after config_load(). A path that was named must exist. */
bool reload_check_places(const struct daemon *daemon, struct error *err);
void reload_first_files(struct daemon *daemon);

/* Gives a ticket for a reload that begins after now. Blocked clients are woken when it is over. */
int64_t reload_request(struct daemon *daemon, enum reload_kind kind);

/* NULL until then. */
const struct reload_report *reload_report(const struct daemon *daemon, enum reload_kind kind,
                                          int64_t ticket);

/* Before each sleep. */
void reload_work(struct daemon *daemon);

/* What is wrong with the settings or a directory, one error a line; or NULL. */
const char *reload_errors(const struct daemon *daemon);

/* How a file of this owner's is read, but for its path. */
struct jobfile_options reload_file_options(struct daemon *daemon, enum file_format format,
                                           uint32_t owner, const char *user);
