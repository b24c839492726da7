/* health.h - what is wrong just now, and the counts of jobs, as far as one viewer may know. */
#pragma once

#include "daemon/daemon.h"
#include "protocol/resp.h"

struct census {
    int64_t jobs, running, waiting, paused, failing, stale;
    int64_t undelivered, broken_files;
};

/* A viewer sees its own jobs; the admin, with `everybody`, sees all. */
static inline bool health_sees(uint32_t viewer, bool everybody, uint32_t owner)
{
    return viewer == owner || (viewer == OWNER_ADMIN && everybody);
}

struct census health_census(struct daemon *daemon, uint32_t viewer, bool everybody);

enum severity {
    SEVERITY_OK,
    SEVERITY_WARNING,
    SEVERITY_CRITICAL,
};

/* Write an array of problems, with failing and stale jobs among them if `with_jobs`. */
enum severity health_write(struct daemon *daemon, uint32_t viewer, bool with_jobs,
                           struct resp *out);
void health_write_one(struct resp *out, const char *kind, bool is_error, const char *message);
