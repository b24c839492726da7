#include "engine/quota.h"

#include <inttypes.h>

struct job_load quota_limit(uint32_t owner, int64_t max_user_jobs)
{
    return owner == OWNER_ADMIN ? (struct job_load){0}
                                : (struct job_load){max_user_jobs, QUOTA_USER_BYTES};
}

static bool exceeds(int64_t present, int64_t growth, int64_t limit)
{
    return limit > 0 && growth > 0 && present + growth > limit;
}

bool quota_check(struct engine *engine, const struct quota_request *request, struct error *err)
{
    const struct owner_usage *usage = engine_usage(engine, request->owner);
    struct job_load limit = quota_limit(request->owner, request->max_user_jobs);
    struct job_load growth = request->growth, pending = request->owner_pending;

    if (exceeds((int64_t)engine->job_count + request->daemon_pending, growth.jobs,
                QUOTA_DAEMON_JOBS))
        return error_set(err, "the daemon may have at most %d jobs; delete some",
                         QUOTA_DAEMON_JOBS);
    if (exceeds(usage->jobs + pending.jobs, growth.jobs, limit.jobs))
        return error_set(err, "a user may have at most %" PRId64 " jobs in all; delete some",
                         limit.jobs);
    if (exceeds(usage->job_bytes + pending.bytes, growth.bytes, limit.bytes))
        return error_set(err, "a user's jobs may take up at most %s; delete some",
                         size_rough(limit.bytes).text);
    return true;
}
