/* The command that says how much of each share a user has taken. */
#include "daemon/commands/commands.h"
#include "daemon/common/reply_map.h"
#include "engine/pipeline/backfill.h"
#include "engine/quota.h"

static const char *const unit_names[] = {
    [TYPE_NUMBER] = "count",
    [TYPE_SIZE] = "bytes",
    [TYPE_DURATION] = "ms",
};

static int64_t count_windows(const struct call *call)
{
    int64_t count = 0;

    WINDOWS_EACH (window, &call->engine->windows)
        count += window->pause.set_by == call->owner;
    return count;
}

enum answer cmd_shares(struct call *call)
{
    if (call->owner == OWNER_ADMIN)
        return call_fail(call, "INVALID", "%s has no shares; name another user",
                         owners_name(call->owners, OWNER_ADMIN));

    const struct owner_usage *usage = engine_usage(call->engine, call->owner);
    const struct holdings *holdings = owners_holdings(call->owners, call->owner);
    /* Only a sweep of the database could add up the history. */
    const int64_t used[SHARE_COUNT] = {
        [SHARE_JOBS] = usage->jobs,
        [SHARE_JOB_BYTES] = usage->job_bytes,
        [SHARE_PARENTS] = usage->parents,
        [SHARE_WINDOWS] = count_windows(call),
        [SHARE_LOCKS] = (int64_t)capacities_count(&call->engine->capacities, call->owner),
        [SHARE_BACKFILLS] = backfill_count(call->engine, call->owner),
        [SHARE_SLOTS] = quota_debt(call->engine, call->owner, SHARE_SLOTS),
        [SHARE_WRITES] = quota_debt(call->engine, call->owner, SHARE_WRITES),
        [SHARE_CHANGES] = quota_debt(call->engine, call->owner, SHARE_CHANGES),
        [SHARE_RUNS] = usage->runs.used,
        [SHARE_RUN_BYTES] = usage->run_bytes,
        [SHARE_OUTPUT] = usage->output_bytes,
        [SHARE_HISTORY] = -1,
        [SHARE_KILL_GRACE] = -1,
        [SHARE_ENV_FILE] = -1,
        [SHARE_CONNECTIONS] = holdings->connections,
        [SHARE_STAGED] = holdings->staged_bytes,
        [SHARE_DELIVERIES] = holdings->deliveries,
        [SHARE_ALERT_BYTES] = holdings->notification_bytes,
    };
    struct reply_map map;

    resp_array(call->out, SHARE_COUNT);
    for (enum share share = 0; share < SHARE_COUNT; share++) {
        const struct share_rule *rule = &share_rules[share];
        map.count = 0;
        reply_map_text(&map, "share", rule->name);
        reply_map_text(&map, "unit", unit_names[rule->unit]);
        reply_map_number(&map, "used", used[share], used[share] >= 0);
        reply_map_number(&map, "limit", quota_of(&call->engine->limits, share), true);
        reply_map_number(&map, "per_second", rule->per_second, rule->per_second > 0);
        reply_map_write(&map, 0, call->out);
    }
    return ANSWER_GIVEN;
}
