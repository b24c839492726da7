#include "engine/run.h"

#include "engine/ledger.h"

struct run *run_new(struct engine *engine, struct entry *entry, const char *def, struct row row)
{
    struct run *run = mem_resize(NULL, 1, sizeof(*run));

    /* run_set_def() fills the job, which is most of the size. */
    memset(run, 0, offsetof(struct run, job));
    run->entry = entry;
    run->usage = engine_usage(engine, entry->owner);
    run->usage->run_bytes += sizeof(*run);
    run->row = row;
    run_set_reason(run, mem_strdup(row.reason));
    run_set_def(run, def);
    list_append(&entry_activity(entry)->claims, &run->job_link);
    return run;
}

void run_free(struct engine *engine, struct run *run)
{
    struct activity *activity = run->entry->activity;

    run_cancel_timer(engine, run);
    gates_leave(engine, run);
    ledger_detach(run);
    list_remove(run->stage == STAGE_CLAIMED ? &activity->claims : &activity->runs, &run->job_link);
    activity->turns -= run->has_turn;
    run->usage->run_bytes -= (int64_t)(sizeof(*run) + run->def_size);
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

void run_set_def(struct run *run, const char *def)
{
    struct engine *engine = engine_of(run->entry);
    size_t size = def_size(def);

    run->usage->run_bytes += (int64_t)size - (int64_t)run->def_size;
    free(run->def);
    run->def = mem_copy(def, size);
    run->def_size = size;
    run->outdated = false;
    memo_unpack(&engine->memo, run->entry->id, &run->job, run->def, size);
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
}
