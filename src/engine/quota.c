#include "engine/quota.h"

#include <inttypes.h>

#define SECOND_US INT64_C(1000000)

/* Each slot copies its job's definition several times, and so counts once more for this many bytes.
 */
#define SLOT_DEFINITION_BYTES (16 * KIB)

/* What a stored job takes up besides its definition: its name, its state and their indexes. */
#define STORED_JOB_BYTES 512

/* All users together have this many shares of SHARE_OUTPUT. */
#define OUTPUT_SHARES 2

#define SETTING(member, part) .setting = offsetof(struct engine_limits, member), .divisor = (part)

const struct share_rule share_rules[SHARE_COUNT] = {
    [SHARE_JOBS] = {"jobs", TYPE_NUMBER, SETTING(max_user_jobs, 1)},
    [SHARE_JOB_BYTES] = {"definitions", TYPE_SIZE, .most = 32 * MIB},
    [SHARE_PARENTS] = {"parents", TYPE_NUMBER, .most = 2048},
    [SHARE_WINDOWS] = {"windows", TYPE_NUMBER, .most = 64},
    [SHARE_LOCKS] = {"locks", TYPE_NUMBER, .most = CAPACITIES_MAX},
    [SHARE_BACKFILLS] = {"backfills", TYPE_NUMBER, .most = 16},
    [SHARE_SLOTS] = {"slots", TYPE_NUMBER, .most = 256, .per_second = 200},
    [SHARE_WRITES] = {"writes", TYPE_SIZE, .most = 8 * MIB, .per_second = MIB},
    [SHARE_CHANGES] = {"changes", TYPE_NUMBER, .most = 16384, .per_second = 200},
    [SHARE_RUNS] = {"runs", TYPE_NUMBER, SETTING(max_user_runs, 1)},
    [SHARE_RUN_BYTES] = {"run_memory", TYPE_SIZE, .most = 64 * MIB},
    [SHARE_OUTPUT] = {"output", TYPE_SIZE, SETTING(history_bytes, 8)},
    [SHARE_HISTORY] = {"history", TYPE_SIZE, SETTING(history_bytes, 4)},
    [SHARE_KILL_GRACE] = {"kill_grace", TYPE_DURATION, .most = 30 * SECOND_MS},
    [SHARE_ENV_FILE] = {"env_file", TYPE_SIZE, .most = 64 * KIB},
    [SHARE_VALUES] = {"values", TYPE_SIZE, .most = 128 * KIB},
    [SHARE_CONNECTIONS] = {"connections", TYPE_NUMBER, SETTING(max_user_connections, 1)},
    [SHARE_STAGED] = {"staged", TYPE_SIZE, .most = 4 * MIB},
    [SHARE_DELIVERIES] = {"deliveries", TYPE_NUMBER, .most = 4},
    [SHARE_ALERT_BYTES] = {"alerts", TYPE_SIZE, .most = 8 * MIB},
};

int64_t quota_of(const struct engine_limits *limits, enum share share)
{
    const struct share_rule *rule = &share_rules[share];

    if (rule->most)
        return rule->most;
    return *(const int64_t *)((const char *)limits + rule->setting) / rule->divisor;
}

static int64_t now_us(const struct engine *engine)
{
    return aeMonoNow(engine->loop).ms * 1000;
}

static int64_t *paid_off_us(struct engine *engine, uint32_t owner, enum share rate)
{
    struct owner_usage *usage = engine_usage(engine, owner);

    if (rate == SHARE_CHANGES)
        return &usage->changes_paid_us;
    return rate == SHARE_SLOTS ? &usage->slots_paid_us : &usage->writes_paid_us;
}

static int64_t cost_us(enum share rate, int64_t amount)
{
    return amount * SECOND_US / share_rules[rate].per_second;
}

static int64_t debt_us(struct engine *engine, uint32_t owner, enum share rate)
{
    return MAX(*paid_off_us(engine, owner, rate) - now_us(engine), 0);
}

static void spend(struct engine *engine, uint32_t owner, enum share rate, int64_t amount)
{
    *paid_off_us(engine, owner, rate) =
        now_us(engine) + debt_us(engine, owner, rate) + cost_us(rate, amount);
}

int64_t quota_wait_ms(struct engine *engine, uint32_t owner, enum share rate)
{
    return MAX(debt_us(engine, owner, rate) - cost_us(rate, share_rules[rate].most), 0) / 1000;
}

int64_t quota_debt(struct engine *engine, uint32_t owner, enum share rate)
{
    return debt_us(engine, owner, rate) / 1000 * share_rules[rate].per_second / SECOND_MS;
}

int64_t quota_spend_slot(struct engine *engine, const struct entry *entry)
{
    if (entry->owner == OWNER_ADMIN)
        return 0;
    int64_t wait_ms = quota_wait_ms(engine, entry->owner, SHARE_SLOTS);
    spend(engine, entry->owner, SHARE_SLOTS,
          1 + (int64_t)def_size(entry_def(entry)) / SLOT_DEFINITION_BYTES);
    return wait_ms;
}

void quota_spend_definition(struct engine *engine, uint32_t owner, const char *def)
{
    if (owner != OWNER_ADMIN)
        spend(engine, owner, SHARE_WRITES, STORED_JOB_BYTES + (int64_t)def_size(def));
}

void quota_spend_request(struct engine *engine, uint32_t owner)
{
    if (owner != OWNER_ADMIN)
        spend(engine, owner, SHARE_WRITES,
              share_rules[SHARE_WRITES].per_second / share_rules[SHARE_SLOTS].per_second);
}

void quota_spend_change(struct engine *engine, uint32_t owner)
{
    if (owner != OWNER_ADMIN)
        spend(engine, owner, SHARE_CHANGES, 1);
}

/* A run gets half of what is left, so that later runs find some room too. */
int64_t quota_output_room(const struct engine *engine, const struct owner_usage *usage,
                          int64_t wanted)
{
    int64_t share = quota_of(&engine->limits, SHARE_OUTPUT);
    int64_t left =
        MIN(share - usage->output_bytes, OUTPUT_SHARES * share - engine->user_output_bytes);

    return MIN(wanted, MAX(left / 2, QUOTA_LEAST_OUTPUT));
}

void quota_count_output(struct engine *engine, uint32_t owner, int64_t bytes)
{
    if (owner == OWNER_ADMIN)
        return;
    engine_usage(engine, owner)->output_bytes += bytes;
    engine->user_output_bytes += bytes;
}

struct job_load job_load_of(const char *def)
{
    struct job_load load = {.jobs = 1, .bytes = 1};

    DEF_EACH (item, def) {
        load.bytes += (int64_t)strlen(item) + 1;
        load.parents += item_field(item) == FIELD_AFTER;
    }
    return load;
}

struct job_load quota_limit(uint32_t owner, int64_t max_user_jobs)
{
    if (owner == OWNER_ADMIN)
        return (struct job_load){0};
    return (struct job_load){max_user_jobs, share_rules[SHARE_JOB_BYTES].most,
                             share_rules[SHARE_PARENTS].most};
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
    if (exceeds(usage->parents + pending.parents, growth.parents, limit.parents))
        return error_set(
            err, "a user's jobs may have at most %" PRId64 " names in after, in all; remove some",
            limit.parents);
    return true;
}
