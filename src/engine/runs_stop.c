/* Stopping runs, whether or not they have started. */
#include "engine/runs.h"
#include "engine/unsaved.h"

void runs_kill_one(struct engine *engine, struct run *run, const char *reason)
{
    if (run->stage != STAGE_RUNNING) {
        runs_abandon(engine, run, RESULT_KILLED, mem_strdup(reason));
    } else if (!run_is_stopping(run)) {
        run_set_reason(run, mem_strdup(reason));
        unsaved_put(engine, run);
        engine->host->stop(engine->context, run);
    }
}

static void cut_grace_short(struct engine *engine, struct run *run)
{
    if (engine->host->kill)
        engine->host->kill(engine->context, run);
}

int64_t runs_kill(struct engine *engine, struct entry *entry, int64_t id, const char *reason)
{
    int64_t count = 0;

    LIST_EACH (run, &entry_activity(entry)->runs, struct run, job_link) {
        if (id == 0 || run->row.id == id) {
            if (run_is_stopping(run))
                cut_grace_short(engine, run);
            runs_kill_one(engine, run, reason);
            count++;
        }
    }
    runs_settle(engine);
    return count;
}

void runs_refuse_slots(struct engine *engine, struct entry *entry, int64_t first_id)
{
    LIST_EACH (run, &entry_activity(entry)->runs, struct run, job_link) {
        if (run->row.id >= first_id && run->row.trigger == TRIGGER_SCHEDULE &&
            run->row.attempt == 1)
            runs_kill_one(engine, run,
                          "its schedule was refused: the database could not be written");
    }
}

void runs_interrupt(struct engine *engine, bool at_once)
{
    struct entry *entry;

    for (uint32_t position = 0; (entry = registry_next_any(&engine->jobs, &position));) {
        if (!entry->activity)
            continue;
        LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
            if (run->stage == STAGE_RUNNING && at_once)
                cut_grace_short(engine, run);
            else if (run->stage == STAGE_RUNNING)
                engine->host->stop(engine->context, run);
        }
    }
}
