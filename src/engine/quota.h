/* quota.h - how many jobs the daemon and each user may have, and how much memory those may take.
 * Only growth is refused, so an owner who is over a limit that has been lowered can still edit. */
#pragma once

#include "engine/engine.h"

#define QUOTA_DAEMON_JOBS 1000000
#define QUOTA_USER_BYTES (32 * MIB)

/* An amount of jobs, or a change in one. `bytes` counts their definitions. */
struct job_load {
    int64_t jobs, bytes;
};

static inline void job_load_add(struct job_load *to, struct job_load load, int sign)
{
    to->jobs += sign * load.jobs;
    to->bytes += sign * load.bytes;
}

static inline struct job_load job_load_of(const char *def)
{
    return (struct job_load){1, (int64_t)def_size(def)};
}

/* The most that `owner` may have, where the settings give each user `max_user_jobs`. Both members
 * are 0 for the admin, whom only QUOTA_DAEMON_JOBS limits. */
struct job_load quota_limit(uint32_t owner, int64_t max_user_jobs);

/* A change to one owner's jobs. */
struct quota_request {
    uint32_t owner;
    int64_t max_user_jobs;
    struct job_load growth;

    /* Changes that are granted, and that the engine has not been given yet. */
    struct job_load owner_pending;
    int64_t daemon_pending;
};

/* `err` names the limit that the change would exceed. */
bool quota_check(struct engine *engine, const struct quota_request *request, struct error *err);
