/* scan.h - have the helper find and read the files of jobs, and parse those that have changed.
 * This settles the `fate` of every source, unless verify.h then refuses a file. */
#pragma once

#include "daemon/reload/parts.h"
#include "daemon/reload/staging.h"

enum scan_scope {
    SCAN_EVERYTHING,
    SCAN_SPOOLS, /* users' crontabs, and anacron's timestamps */
};

struct file_scan {
    const struct reload_parts *parts;
    const struct settings *settings; /* for a diff, those that would be in force */
    enum scan_scope scope;
    bool dry;
    struct staging *staging;
    struct periodic_set *periodic; /* it gets anacron's timestamps */
    struct problems *problems;     /* those that belong to no file of jobs */
    const char *unloaded_place;    /* the first of cron's places with jobs that are not loaded */
    bool awaits_mount;  /* a directory is lost, and no event would tell of a mount that ends that */
    bool needs_another; /* an `owner` could not be looked up, as the loop does not turn yet */

    /* While the last of the staged files is being parsed: */
    struct jobfile_options options;
    struct jobfile_reader *reader;
    bool seeks_owner; /* it has been parsed, and the user in its `owner` is still to be found */
};

void scan_destroy(struct file_scan *scan);

/* Make the whole request. If it asks for the settings, the first TELL_RESULT answers that. */
void scan_ask(const struct file_scan *scan, struct file_task *task);

/* Once the helper has answered: mark the sources as gone until they are told of. */
void scan_begin(struct file_scan *scan);

/* In place of all that, if the helper has failed for this reason: every job stays as it is. */
void scan_keep_all(struct file_scan *scan, const char *reason);

/* Take one answer about a file or a place, which must hold until scan_parse() gives false. */
void scan_take(struct file_scan *scan, const struct file_record *answer);

/* Parse a little of the file that was taken last; false if there is nothing to parse. */
bool scan_parse(struct file_scan *scan);

/* Does scan_parse() have to wait for a look-up? */
bool scan_awaits_owner(const struct file_scan *scan);

/* How a file of this owner's is parsed, but for its path. `user` is for a crontab in a spool. */
struct jobfile_options scan_file_options(const struct reload_parts *parts,
                                         const struct settings *settings, enum file_format format,
                                         uint32_t owner, const char *user);
