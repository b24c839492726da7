#include "engine/ahead.h"

#include "engine/runs.h"
#include "engine/unsaved.h"

/* At that pace, this many runs start within the time that their claims last. */
#define SHORT_RUN_MS 50
#define CLAIMS_MAX 16
#define CLAIM_LASTS_MS SECOND_MS

static int64_t on_lapse(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct run *run = data;

    (void)loop, (void)id;
    run->timer = 0;
    runs_hold(engine_of(run->entry), run);
    return AE_NOMORE;
}

/* A run with a timer waits for its not_after. A cluster's runs are claimed in etcd. */
static bool may_claim(const struct run *run)
{
    return run->stage == STAGE_GATES && !run->timer && !run->job.cluster;
}

static void claim(struct engine *engine, struct run *run)
{
    run->row.is_claimed = true;
    run->timer = aeCreateTimeEvent(engine->loop, CLAIM_LASTS_MS, on_lapse, run, NULL);
    unsaved_put(engine, run);
    engine->unsaved_is_urgent = true;
}

/* More are claimed once half have started, so that their commit overlaps the other half. */
static void claim_at(struct engine *engine, const struct gate *gate)
{
    struct run *front[CLAIMS_MAX];
    int count = 0, claimed = 0;

    LIST_EACH (run, &gate->waiting, struct run, node.link) {
        if (count == CLAIMS_MAX)
            break;
        front[count++] = run;
        claimed += run->row.is_claimed;
    }
    for (int i = 0; claimed <= CLAIMS_MAX / 2 && i < count; i++) {
        if (may_claim(front[i]))
            claim(engine, front[i]);
    }
}

void ahead_claim_behind(struct engine *engine, const struct run *ended, int64_t duration_ms)
{
    if (engine->phase != ENGINE_ACTIVE || duration_ms > SHORT_RUN_MS)
        return;
    for (int kind = 0; kind < GATE_COUNT; kind++) {
        if (ended->gates[kind])
            claim_at(engine, ended->gates[kind]);
    }
}

void ahead_revoke(struct engine *engine, struct entry *entry)
{
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        if (run->row.is_claimed)
            runs_hold(engine, run);
    }
}
