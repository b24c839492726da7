#include "engine/pipeline/waits.h"

struct step_run *waits_state(struct engine *engine, struct run *run)
{
    if (run->step_run || !(graph_find(engine, run->entry) || row_is_planned(&run->row)))
        return run->step_run;
    run->step_run = mem_zalloc(sizeof(*run->step_run));
    run->step_run->step = graph_take(engine, run->entry->owner, entry_name(run->entry));
    run->step_run->order = run->row.trigger == TRIGGER_CATCHUP ? ORDER_TO_PARK : ORDER_NONE;
    return run->step_run;
}

static void look_at_parked(struct engine *engine, struct pipeline *pipeline)
{
    if (pipeline->holders > 0 || pipeline->parked.count == 0)
        return;
    list_node_move(&pipeline->node, &engine->pipelines.unheld);
    graph_wake(engine);
}

void waits_forget(struct engine *engine, struct run *run)
{
    struct step_run *state = run->step_run;

    state->step->awaiting -= run->stage == STAGE_PARENTS;
    state->step->pipeline->holders -= state->order == ORDER_HOLDS;
    look_at_parked(engine, state->step->pipeline);
    graph_release(engine, state->step);
    free(state->reason);
    free(state);
}

void waits_await_parents(struct engine *engine, struct run *run)
{
    waits_state(engine, run)->step->awaiting += run->stage != STAGE_PARENTS;
    run->stage = STAGE_PARENTS;
    if (run->node.list != &engine->pipelines.unjudged)
        list_node_move(&run->node, &engine->pipelines.unjudged);
    graph_wake(engine);
}

static void hold_pipeline(struct step_run *state)
{
    state->order = ORDER_HOLDS;
    state->step->pipeline->holders++;
}

void waits_stop_holding(struct engine *engine, struct run *run)
{
    struct pipeline *pipeline = run->step_run->step->pipeline;

    waits_keep_slot(run);
    pipeline->holders--;
    look_at_parked(engine, pipeline);
}

/* After an edit, a job may have a catch-up run of its own. A holder could then wait for its turn
 * behind a parked run, which waits for the holder. */
void waits_leave_parents(struct run *run)
{
    struct step_run *state = run->step_run;

    state->step->awaiting--;
    list_node_move(&run->node, NULL);
    if (state->order == ORDER_TO_HOLD && !entry_has_catch_up_run(run->entry))
        hold_pipeline(state);
}

void waits_restore(struct engine *engine, struct run *run)
{
    const struct row *row = &run->row;
    bool has_begun = row->result != RESULT_WAITING || row->attempt > 1;

    if (row_is_planned(row))
        waits_state(engine, run);
    if (row->trigger != TRIGGER_AFTER && !(row->trigger == TRIGGER_CATCHUP && has_begun))
        return;
    struct step_run *state = waits_state(engine, run);
    if (!state)
        return;
    state->order = ORDER_TO_HOLD;
    if (!waits_was_for_parents(row) && (has_begun || !entry_has_catch_up_run(run->entry)))
        hold_pipeline(state);
}

bool waits_park(struct engine *engine, struct run *run)
{
    struct step_run *state = run->row.trigger == TRIGGER_CATCHUP ? waits_state(engine, run) : NULL;

    if (!state || state->order != ORDER_TO_PARK)
        return false;
    run->stage = STAGE_PARKED;
    list_node_move(&run->node, &state->step->pipeline->parked);
    look_at_parked(engine, state->step->pipeline);
    return true;
}

void waits_unpark(struct engine *engine, struct pipeline *pipeline)
{
    int64_t oldest_ms = INT64_MAX;

    list_node_move(&pipeline->node, NULL);
    if (pipeline->holders > 0)
        return;
    LIST_EACH (run, &pipeline->parked, struct run, node.link)
        oldest_ms = MIN(oldest_ms, run->row.slot.ms);
    LIST_EACH (run, &pipeline->parked, struct run, node.link) {
        if (run->row.slot.ms == oldest_ms) {
            hold_pipeline(run->step_run);
            list_node_move(&run->node, &engine->pipelines.unjudged);
        }
    }
}
