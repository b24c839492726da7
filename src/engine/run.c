#include "engine/run.h"

#include "engine/conditions.h"
#include "engine/pipeline/waits.h"
#include "engine/quota.h"
#include "engine/unsaved.h"

static void set_def(struct run *run, const char *def)
{
    struct buf merged = {0};

    if (run->replay && *run->replay->saved.env && run->row.asked != ASKED_STEP) {
        def_merge_defaults(&merged, run->replay->saved.env, def);
        def = merged.data;
    }
    size_t size = def_size(def);
    run->usage->run_bytes += (int64_t)size - (int64_t)run->def_size;
    free(run->def);
    run->def = mem_copy(def, size);
    run->def_size = size;
    run->edited = false;
    run->edition = engine_of(run->entry)->edition;
    job_unpack(&run->job, run->def);
    buf_destroy(&merged);
}

void run_update_def(struct engine *engine, struct run *run)
{
    if (run_is_outdated(run))
        set_def(run, engine_def(engine, run->entry));
}

struct run *run_new(struct engine *engine, struct entry *entry, const char *def, struct row row)
{
    struct run *run = mem_resize(NULL, 1, sizeof(*run));

    /* set_def() fills the job, which is most of the size. */
    memset(run, 0, offsetof(struct run, job));
    run->entry = entry;
    run->usage = engine_usage(engine, entry->owner);
    run->usage->run_bytes += sizeof(*run);
    run->row = row;
    run_set_reason(run, mem_strdup(row.reason));
    if (row.replay)
        replays_run_made(engine, run);
    set_def(run, def);
    list_append(&entry_activity(entry)->claims, &run->job_link);
    return run;
}

void run_reserve_output(struct engine *engine, struct run *run)
{
    if (run->entry->owner == OWNER_ADMIN || run->output_room)
        return;
    run->output_room = quota_output_room(engine, run->usage, run->job.max_output);
    quota_count_output(engine, run->entry->owner, run->output_room);
}

static void return_output_room(struct engine *engine, struct run *run)
{
    quota_count_output(engine, run->entry->owner, -run->output_room);
    run->output_room = 0;
}

void run_free(struct engine *engine, struct run *run)
{
    struct activity *activity = run->entry->activity;

    run_cancel_timer(engine, run);
    gates_leave(engine, run);
    return_output_room(engine, run);
    unsaved_detach(run);
    if (run->replay)
        list_remove(&run->replay->runs, &run->replay_link);
    if (run->step_run)
        waits_forget(engine, run);
    list_remove(run->stage == STAGE_CLAIMED ? &activity->claims : &activity->runs, &run->job_link);
    activity->turns -= run->has_turn;
    run->usage->run_bytes -= (int64_t)(sizeof(*run) + run->def_size);
    run_set_variables(run, NULL);
    free(run->variables_fault);
    free(run->reason);
    free(run->def);
    free(run);
}

void run_decide(struct run *run)
{
    list_remove(&run->entry->activity->claims, &run->job_link);
    list_append(&run->entry->activity->runs, &run->job_link);
    run->stage = STAGE_TURN;
}

void run_set_reason(struct run *run, char *reason)
{
    free(run->reason);
    run->row.reason = run->reason = reason;
}

void run_cancel_timer(struct engine *engine, struct run *run)
{
    if (run->timer)
        aeDeleteTimeEvent(engine->loop, run->timer);
    run->timer = 0;
}

static bool may_prepare(const struct engine *engine, const struct run *run)
{
    const struct owner_usage *usage = run->usage;

    if (conditions_exist(&run->job) ||
        engine->prepared + engine->all_runs.used >= engine->all_runs.capacity)
        return false;
    return usage->owner == OWNER_ADMIN ||
           (usage->prepared + usage->runs.used < usage->runs.capacity &&
            usage->prepared + usage->places.used <
                engine->user_runs.capacity - engine->user_runs.used - engine->prepared);
}

void run_prepare(struct engine *engine, struct run *run)
{
    if (may_prepare(engine, run))
        run_prepare_admitted(engine, run);
}

void run_prepare_admitted(struct engine *engine, struct run *run)
{
    if (run->prepared)
        return;
    run->prepared = true;
    engine->prepared++;
    run->usage->prepared++;
    run_reserve_output(engine, run);
    engine->host->prepare(engine->context, run);
}

void run_unprepare(struct engine *engine, struct run *run)
{
    engine->prepared -= run->prepared;
    run->usage->prepared -= run->prepared;
    run->prepared = false;
}

void run_call_off(struct engine *engine, struct run *run)
{
    if (run->prepared || run->stage == STAGE_PROBING)
        engine->host->call_off(engine->context, run);
    run_unprepare(engine, run);
    return_output_room(engine, run);
}
