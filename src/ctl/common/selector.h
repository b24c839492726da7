/* selector.h - the jobs that a command line selects, by names, globs, --tag, --lock and --all.
 *
 * A command gets the flags with the trait CMD_SELECTS. One that lists passes the selector on to the
 * daemon with selector_add(). One that acts on each job uses selector_resolve() or selector_each().
 * These two leave out other users' jobs unless a word names the user, so that root's `delete --all`
 * deletes only root's. */
#pragma once

#include "ctl/common/ctl.h"
#include "ctl/view/sorted.h"

/* Ended by a flag with no name. */
extern const struct flag selector_flags[];

/* Has the command line --tag or --lock? */
bool selector_has_labels(const struct ctl *ctl);

/* Has it no words, --tag or --lock? */
bool selector_is_empty(const struct ctl *ctl);

/* Is it one or more names and nothing else? */
bool selector_is_names(const struct ctl *ctl);
bool selector_is_one_name(const struct ctl *ctl);

/* Fail with EXIT_USAGE unless the command line has either --all or another selector. */
bool selector_require(struct ctl *ctl);

/* Add MATCH, TAG and LOCK options. */
void selector_add(const struct ctl *ctl, struct ctl_request *query);

enum name_scope {
    NAMES_PRESENT,
    NAMES_PAST_TOO, /* jobs that have been removed */
};

/* Before a listing: print an error for each name that no job has, and have the command end with
 * EXIT_FAILED. It goes on all the same. False only if the daemon does not answer. */
bool selector_check_names(struct ctl *ctl, enum name_scope scope);

/* Start a query for the history of the selected jobs, narrowed by --failed, --since and --until. */
bool selector_start_history(struct ctl *ctl, struct ctl_request *query);

/* Add only the TAG and LOCK options. */
void selector_add_labels(const struct ctl *ctl, struct ctl_request *query);

/* Append the selected jobs to `jobs`: names as they were given, whether or not they exist, and what
 * the rest matches in order of name. */
bool selector_find(struct ctl *ctl, struct sorted *jobs);

/* The same, but it fails if there is no job. */
bool selector_resolve(struct ctl *ctl, struct sorted *jobs);

/* The same among the deleted jobs that can be brought back. */
bool selector_resolve_deleted(struct ctl *ctl, struct sorted *jobs);

/* Call `act` for each selected job, and go on after a refusal. Under --json each call prints one
 * value, and the values form an array unless the selector is one name. Otherwise `between` is
 * printed between two jobs. */
bool selector_each(struct ctl *ctl, const char *between,
                   bool (*act)(struct ctl *ctl, const char *job));

/* The same for items that stand for the selected jobs, such as the ids of their runs. */
bool selector_each_of(struct ctl *ctl, const struct sorted *items, const char *between,
                      bool (*act)(struct ctl *ctl, const char *item));
