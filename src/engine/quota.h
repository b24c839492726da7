/* quota.h - the one table of what a user can make the daemon hold or do, and how much of it.
 * The admin has no shares. aecrond(8) lists the same table under SHARES. */
#pragma once

#include "engine/engine.h"

#define QUOTA_DAEMON_JOBS 1000000

/* What a user's run may keep of its output even when SHARE_OUTPUT is used up. */
#define QUOTA_LEAST_OUTPUT (64 * KIB)

enum share {
    SHARE_JOBS,
    SHARE_JOB_BYTES,
    SHARE_PARENTS,
    SHARE_WINDOWS,
    SHARE_LOCKS, /* with a capacity above 1 */
    SHARE_BACKFILLS,
    SHARE_SLOTS,   /* a rate */
    SHARE_WRITES,  /* a rate, of bytes */
    SHARE_CHANGES, /* a rate, of entries in the audit trail */
    SHARE_RUNS,
    SHARE_RUN_BYTES,
    SHARE_OUTPUT, /* in run files */
    SHARE_HISTORY,
    SHARE_KILL_GRACE,
    SHARE_ENV_FILE, /* of each run; masking it costs the supervisor many times its size */
    SHARE_VALUES,   /* that the parents of one run have together */
    SHARE_CONNECTIONS,
    SHARE_STAGED,
    SHARE_DELIVERIES,
    SHARE_ALERT_BYTES,
    SHARE_COUNT,
};

struct share_rule {
    const char *name;
    enum field_type unit; /* TYPE_NUMBER, TYPE_SIZE or TYPE_DURATION */
    int64_t most;         /* of a rate, the burst; 0 if a setting decides */
    int64_t per_second;   /* 0 unless it is a rate */
    size_t setting;       /* an offset in struct engine_limits */
    int64_t divisor;      /* of the setting */
};

extern const struct share_rule share_rules[SHARE_COUNT];

/* One user's share under these limits. */
int64_t quota_of(const struct engine_limits *limits, enum share share);

/* Rates. What is spent is always granted, and becomes a debt that time pays off. While the debt
 * exceeds the burst, the user's further work waits. The admin never waits. */

/* Count one slot, or one attempt, of a job. A large definition counts as several. Returns how long
 * the slot must wait. */
int64_t quota_spend_slot(struct engine *engine, const struct entry *entry);

/* Count a definition that is to be stored. */
void quota_spend_definition(struct engine *engine, uint32_t owner, const char *def);

/* Count a run that a client has asked for as a write, so that no client asks for more runs than
 * SHARE_SLOTS can start. */
void quota_spend_request(struct engine *engine, uint32_t owner);

void quota_spend_change(struct engine *engine, uint32_t owner);

int64_t quota_wait_ms(struct engine *engine, uint32_t owner, enum share rate);

/* In the unit of the rate. */
int64_t quota_debt(struct engine *engine, uint32_t owner, enum share rate);

/* How much output a user's next run may keep, if it wants `wanted`. */
int64_t quota_output_room(const struct engine *engine, const struct owner_usage *usage,
                          int64_t wanted);

/* Count room in run files, or with negative `bytes` give it back. */
void quota_count_output(struct engine *engine, uint32_t owner, int64_t bytes);

/* Jobs. Only growth is refused, so an owner who is over a lowered limit can still edit. */

/* An amount of jobs, or a change in one. `bytes` counts their definitions, and `parents` the names
 * in their `after`. */
struct job_load {
    int64_t jobs, bytes, parents;
};

static inline void job_load_add(struct job_load *to, struct job_load load, int sign)
{
    to->jobs += sign * load.jobs;
    to->bytes += sign * load.bytes;
    to->parents += sign * load.parents;
}

struct job_load job_load_of(const char *def);

/* The most that `owner` may have, where the settings give each user `max_user_jobs`. All members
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
