#include "engine/pipeline/ends.h"

#include "engine/pipeline/waits.h"

void ends_add(struct engine *engine, const struct slot_end *end)
{
    struct queued_end *queued = mem_zalloc(sizeof(*queued));

    queued->step = graph_take(engine, end->owner, end->name);
    queued->end = *end;
    queued->end.name = queued->step->name;
    queued->end.reason = mem_strdup(end->reason);
    list_append(&engine->pipelines.ends, &queued->link);
    if (engine->phase == ENGINE_LOADING) {
        engine->pipelines.ends_are_stored = true;
        /* No child has a commit for this end, but any may have started under the commit stamp. */
        queued->end.in_doubt |= end->tick < engine->first_row_id && engine->unrecorded_until.ms;
    }
    graph_wake(engine);
}

void ends_drop_first(struct engine *engine)
{
    struct queued_end *queued = LIST_FIRST_ITEM(&engine->pipelines.ends, struct queued_end, link);

    engine->pipelines.is_telling = engine->pipelines.is_telling_former = false;
    engine->pipelines.next_child = NULL;
    list_remove(&engine->pipelines.ends, &queued->link);
    graph_release(engine, queued->step);
    free((char *)queued->end.reason);
    free(queued);
}

static enum result result_for_children(const struct job *job, const struct row *row)
{
    /* A retry that never started leaves the failure before it as the slot's result. */
    if (row->attempt > 1 && !row->started.ms)
        return RESULT_FAILED;
    bool is_void = trigger_traits[row->trigger].by_hand && !row->started.ms;
    return is_void || ends_elsewhere(job, row) ? RESULT_WAITING : row->result;
}

/* Did the slot end while the previous daemon could save nothing? */
static bool is_in_doubt(const struct engine *engine, const struct row *row)
{
    struct wall ended = row->finished.ms ? row->finished : row->slot;

    return ended.ms <= engine->unrecorded_until.ms &&
           (row->result == RESULT_LOST || (row->finished.ms && row->id < engine->first_row_id));
}

void ends_note(struct engine *engine, struct step *step, const struct job *job,
               const struct row *row, const struct step_run *state)
{
    struct slot_end end = {
        .owner = step->owner,
        .name = step->name,
        .slot = row->slot,
        .last_slot = row->last_slot,
        .count = row->count,
        .result = result_for_children(job, row),
        .reason =
            row->result == RESULT_BLOCKED || row->result == RESULT_SKIPPED ? row->reason : NULL,
        .asked = trigger_traits[row->trigger].by_hand || (state && state->asked),
        .in_order = state && state->order != ORDER_NONE,
        .in_doubt = is_in_doubt(engine, row),
    };

    if (row->asked == ASKED_ONLY || row_is_planned(row)) {
        end.count = 0;
        end.result = RESULT_WAITING;
    }
    if (step->children.count == 0 && step->former_children.count == 0 && !end.in_order)
        return;
    end.tick = engine->marks.next_row_id++;
    if (step->entry && !result_is_open(end.result)) {
        entry_activity(step->entry)->record.ended_tick = end.tick;
        step->last_slot = row->last_slot;
    }
    ends_add(engine, &end);
}
