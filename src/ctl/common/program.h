/* program.h - will a job find its program? Its PATH and directory are not the caller's. */
#pragma once

#include "ctl/client/endpoint.h"
#include "job/job.h"

/* Set `endpoint`, set `path` to the caller's PATH, and zero the rest. The finder caches its
 * look-ups. */
struct program_finder {
    const struct endpoint *endpoint; /* until it has been asked for `has_own_daemon` */
    bool has_own_daemon;
    const char *path;
    struct program_lookup *known;
};

void program_finder_destroy(struct program_finder *finder);

/* True, with a message, if the caller would find the job's program and the job will not. */
bool program_is_callers_only(struct program_finder *finder, const struct job *job,
                             struct error *warning);

/* Does this host have a program with this name, and no such user? */
bool program_is_not_user(const char *name);

/* The job's program if its path starts with ./ or ../, for the caller to free; otherwise NULL. */
char *program_relative(const struct job *job);
