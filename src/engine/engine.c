#include "engine/engine.h"

#include "base/hash.h"
#include "engine/ledger.h"
#include "engine/runs.h"
#include "engine/slots.h"

/* Of max_runs, users' jobs together get all but this part. */
#define ADMIN_RESERVE_DIVISOR 4

void engine_init(struct engine *engine, aeEventLoop *loop, struct zones *zones, uint64_t seed,
                 const struct engine_host *host, void *context)
{
    *engine = (struct engine){
        .loop = loop,
        .zones = zones,
        .host = host,
        .context = context,
        .seed = seed,
        .defaults = mem_strdup(""),
        .marks = {.next_row_id = 1, .next_job_id = 1},
        .last_commit_ms = INT64_MAX,
    };
}

void engine_destroy(struct engine *engine)
{
    struct entry *entry;

    for (uint32_t position = 0; (entry = registry_next_any(&engine->jobs, &position));) {
        aeDeleteTimeEvent(engine->loop, entry->timer);
        runs_discard(engine, entry);
    }
    ledger_destroy(engine);
    gates_destroy(engine);
    registry_destroy(&engine->jobs);
    index_destroy(&engine->dependents);
    buf_destroy(&engine->merged);
    free(engine->defaults);
}

const char *engine_def(struct engine *engine, const struct entry *entry)
{
    if (!entry->inherits || !engine->defaults[0])
        return entry_def_in(entry, &engine->merged);
    def_merge(&engine->merged, entry_def(entry), engine->defaults);
    return engine->merged.data;
}

void engine_view(struct engine *engine, const struct entry *entry, struct view *view)
{
    enum field_id culprit;
    struct error err;

    view->def = engine_def(engine, entry);
    memo_unpack(&engine->memo, entry->id, &view->job, view->def, def_size(view->def));
    uint64_t seed = job_seed(view->job.cluster ? engine->cluster_seed : engine->seed, entry->owner,
                             entry_name(entry));
    view->jitter_ms = view->job.jitter_ms ? (int64_t)(seed % (uint64_t)view->job.jitter_ms) : 0;
    view->broken = !job_schedule(&view->job, engine->zones, seed, &view->schedule, &culprit, &err);
    if (view->broken)
        schedule_init(&view->schedule, engine_zone(engine, NULL));
}

const struct zone *engine_zone(struct engine *engine, const char *name)
{
    struct error err;
    const struct zone *zone = zones_get(engine->zones, name, &err);

    return zone ? zone : zones_get(engine->zones, NULL, &err);
}

static int64_t rules_hash(struct engine *engine)
{
    struct error err;
    uint64_t hash =
        hash_number(engine->seed ^ engine->cluster_seed, def_hash(engine->defaults, FIELD_TIMING));

    return (int64_t)hash_text(hash, zone_name(zones_get(engine->zones, NULL, &err)));
}

/* Slots have moved at `instant`, and none that now falls before it was ever due. */
static void rules_changed(struct engine *engine, struct wall instant)
{
    struct entry *entry;

    for (uint32_t position = 0; (entry = registry_next(&engine->jobs, &position));)
        slots_rules_changed(engine, entry, instant);
    engine->marks.rules = rules_hash(engine);
}

static void plan_all(struct engine *engine)
{
    struct entry *entry;

    for (uint32_t position = 0; (entry = registry_next(&engine->jobs, &position));) {
        runs_revoke_claims(engine, entry);
        runs_job_edited(engine, entry);
        slots_plan(engine, entry);
    }
}

void engine_configure(struct engine *engine, const char *defaults, struct engine_limits limits)
{
    uint64_t cluster_seed = limits.cluster ? hash_text(0, limits.cluster) : 0;
    bool differ = !def_equal(defaults, engine->defaults) || cluster_seed != engine->cluster_seed;

    free(engine->defaults);
    engine->defaults = mem_copy(defaults, def_size(defaults));
    engine->cluster_seed = cluster_seed;
    engine->limits = limits;
    engine->all_runs.capacity = limits.max_runs;
    engine->user_runs.capacity =
        MAX(limits.max_runs - MAX(limits.max_runs / ADMIN_RESERVE_DIVISOR, 1), 1);
    gates_resize(engine);
    if (differ && engine->phase == ENGINE_ACTIVE) {
        if (engine->marks.rules != rules_hash(engine))
            rules_changed(engine, engine_now(engine));
        plan_all(engine);
    }
    runs_settle(engine);
}

static void note_set_back(struct engine *engine, struct wall from)
{
    engine->marks.high_water = wall_latest(engine->marks.high_water, from);
    engine->marks.era++;
}

void engine_start(struct engine *engine, bool booted)
{
    struct wall now = engine_now(engine);
    struct entry *entry;

    if (engine->marks.alive_at.ms - now.ms > STEP_LIMIT_MS)
        note_set_back(engine, engine->marks.alive_at);
    if (engine->marks.alive_at.ms && engine->marks.rules != rules_hash(engine))
        rules_changed(engine, engine->marks.alive_at);
    engine->marks.rules = rules_hash(engine);
    engine->phase = ENGINE_ACTIVE;
    for (uint32_t position = 0; (entry = registry_next(&engine->jobs, &position));)
        slots_begin(engine, entry, booted);
    runs_settle(engine);
}

void engine_stop(struct engine *engine)
{
    struct entry *entry;

    engine->phase = ENGINE_STOPPING;
    for (uint32_t position = 0; (entry = registry_next(&engine->jobs, &position));)
        runs_revoke_claims(engine, entry);
}

void engine_clock_jumped(struct engine *engine, aeClockJump jump)
{
    struct wall now = engine_now(engine);
    int64_t forward_ms = jump.stepMs + jump.suspendMs;

    if (forward_ms > 0) {
        /* Waking often comes with a small correction, which must not hide the sleep. */
        if (engine->gap.until.ms < now.ms - forward_ms - SECOND_MS || forward_ms > LATE_LIMIT_MS)
            engine->gap = (struct gap){jump.suspendMs > 0 ? GAP_SUSPENDED : GAP_STEPPED,
                                       wall_add(now, -forward_ms), now};
        engine->gap.until = now;
        return;
    }
    engine->gap.kind = GAP_NONE;
    if (-forward_ms > STEP_LIMIT_MS)
        note_set_back(engine, wall_add(now, -forward_ms));
    /* Timers are absolute, so after a small step they are right as they stand. */
    if (-forward_ms > LATE_LIMIT_MS)
        plan_all(engine);
}

void engine_zones_changed(struct engine *engine)
{
    rules_changed(engine, engine_now(engine));
    plan_all(engine);
}
