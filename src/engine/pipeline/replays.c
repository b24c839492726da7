#include "engine/pipeline/replays.h"

#include "engine/run.h"

static int64_t held_bytes(const struct replay *replay)
{
    return (int64_t)(sizeof(*replay) + def_size(replay->saved.env));
}

struct replay *replays_add(struct engine *engine, const struct saved_replay *saved)
{
    struct replay *replay = mem_zalloc(sizeof(*replay));

    replay->saved = *saved;
    replay->saved.name = mem_strdup(saved->name);
    replay->saved.env = mem_copy(saved->env, def_size(saved->env));
    HASH_ADD(hh, engine->replays.by_id, saved.id, sizeof(saved->id), replay);
    engine_usage(engine, saved->owner)->run_bytes += held_bytes(replay);
    if (saved->state != BACKFILL_NONE) {
        replay->lane_runs = mem_zalloc(BACKFILL_MAX_PARALLEL * sizeof(*replay->lane_runs));
        list_append(&engine->replays.backfills, &replay->link);
    }
    if (engine->phase != ENGINE_LOADING)
        replays_changed(engine, replay);
    return replay;
}

struct replay *replays_find(const struct engine *engine, int64_t id)
{
    struct replay *replay;

    HASH_FIND(hh, engine->replays.by_id, &id, sizeof(id), replay);
    return replay;
}

struct replay *replays_backfill_of(const struct engine *engine, const struct entry *entry)
{
    BACKFILLS_EACH (replay, engine) {
        if (replay->saved.job_id == entry->id)
            return replay;
    }
    return NULL;
}

void replays_changed(struct engine *engine, struct replay *replay)
{
    list_node_move(&replay->node, &engine->replays.unsaved);
}

void replays_call_off(struct engine *engine, struct replay *replay)
{
    if (replay->saved.state == BACKFILL_GOING)
        replay->saved.state = BACKFILL_CANCELLED;
    replays_changed(engine, replay);
}

void replays_call_off_job(struct engine *engine, const struct entry *entry)
{
    struct replay *replay = replays_backfill_of(engine, entry);

    if (replay)
        replays_call_off(engine, replay);
}

static void replay_free(struct replay *replay)
{
    list_node_move(&replay->node, NULL);
    free((char *)replay->saved.name);
    free((char *)replay->saved.env);
    free(replay->lane_runs);
    free(replay);
}

void replays_drop(struct engine *engine, struct replay *replay)
{
    HASH_DELETE(hh, engine->replays.by_id, replay);
    engine_usage(engine, replay->saved.owner)->run_bytes -= held_bytes(replay);
    if (replay->lane_runs)
        list_remove(&engine->replays.backfills, &replay->link);
    replay->is_dropped = true;
    replays_changed(engine, replay);
}

void replays_run_made(struct engine *engine, struct run *run)
{
    struct replay *replay = replays_find(engine, run->row.replay);

    /* Either is so only in a damaged database. */
    if (!replay || (unsigned)run->row.lane >= BACKFILL_MAX_PARALLEL)
        return;
    run->replay = replay;
    list_append(&replay->runs, &run->replay_link);
    if (replay->lane_runs)
        replay->lane_runs[run->row.lane]++;
}

void replays_run_ended(struct engine *engine, struct run *run)
{
    struct replay *replay = run->replay;
    const struct row *row = &run->row;

    list_remove(&replay->runs, &run->replay_link);
    run->replay = NULL;
    if (!replay->lane_runs) {
        if (replay->runs.count == 0)
            replays_drop(engine, replay);
        return;
    }
    bool lost_its_job = run->entry->gone && row->result == RESULT_SKIPPED;
    if (result_needs_mending(row->result, row->reason) || row->result == RESULT_KILLED ||
        lost_its_job) {
        replay->saved.failing_lanes |= INT64_C(1) << row->lane;
        replays_changed(engine, replay);
    }
    if (--replay->lane_runs[row->lane] == 0)
        replays_wake(engine);
}

void replays_wake(struct engine *engine)
{
    struct replays *replays = &engine->replays;

    if (replays->backfills.count == 0 || engine->phase != ENGINE_ACTIVE)
        return;
    aeDeleteTimeEvent(engine->loop, replays->timer);
    replays->timer = aeCreateTimeEvent(engine->loop, 0, replays->work, engine, NULL);
}

void replays_commit_begun(struct replays *replays)
{
    LIST_EACH (node, &replays->unsaved, struct list_node, link)
        list_node_move(node, &replays->saving);
}

void replays_commit_ended(struct replays *replays, bool succeeded)
{
    LIST_EACH (replay, &replays->saving, struct replay, node.link) {
        if (succeeded && replay->is_dropped)
            replay_free(replay);
        else
            list_node_move(&replay->node, succeeded ? NULL : &replays->unsaved);
    }
}

void replays_save_all(struct engine *engine)
{
    for (struct replay *replay = engine->replays.by_id; replay; replay = replay->hh.next)
        replays_changed(engine, replay);
}

void replays_destroy(struct engine *engine)
{
    aeDeleteTimeEvent(engine->loop, engine->replays.timer);
    HASH_RELEASE_ALL(engine->replays.by_id, replay_free);
    replays_commit_begun(&engine->replays);
    replays_commit_ended(&engine->replays, true);
}
