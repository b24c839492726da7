#include "engine/pipeline/flow.h"

#include "engine/late.h"
#include "engine/pipeline/children.h"
#include "engine/pipeline/pairing.h"
#include "engine/pipeline/steps.h"
#include "engine/runs.h"
#include "engine/slots.h"

/* A slice ends when its time is up, or after this many pieces of work. */
#define SLICE_PIECES 1024

/* The job's next slot must be parked before any of the parked runs go, since it may be the oldest.
 */
static void go_on_catching_up(struct engine *engine, struct entry *entry)
{
    struct view view;

    if (!entry || !entry->backlog || entry_activity(entry)->runs.count > 0 ||
        slots_refresh(engine, entry))
        return;
    engine_view(engine, entry, &view);
    late_handle(engine, entry, &view, engine_now(engine));
    slots_plan(engine, entry);
}

static void tell_a_child(struct engine *engine, const struct queued_end *queued)
{
    struct pipelines *pipelines = &engine->pipelines;

    if (!pipelines->is_telling)
        pipelines->next_child = queued->step->children.first;
    pipelines->is_telling = true;
    if (!pipelines->next_child && !pipelines->is_telling_former) {
        pipelines->next_child = queued->step->former_children.first;
        pipelines->is_telling_former = true;
    }
    if (!pipelines->next_child) {
        if (queued->end.in_order)
            go_on_catching_up(engine, queued->step->entry);
        ends_drop_first(engine);
        return;
    }
    struct parent_link *link = CONTAINER_OF(pipelines->next_child, struct parent_link, link);
    if (pairing_advance(engine, link->child)) {
        pipelines->next_child = link->link.next;
        if (pipelines->is_telling_former)
            children_tell_former(engine, link, &queued->end);
        else
            children_tell(engine, link, &queued->end);
    }
}

static int64_t on_look_again(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct run *run = data;

    (void)loop, (void)id;
    run->timer = 0;
    waits_await_parents(engine_of(run->entry), run);
    return AE_NOMORE;
}

static void judge(struct engine *engine, struct run *run)
{
    struct wall again = {0};

    if (run->stage == STAGE_PARKED) {
        run->stage = STAGE_DELAYED;
        list_node_move(&run->node, &engine->ready);
        return;
    }
    if (!pairing_advance(engine, run->step_run->step))
        return;
    run_cancel_timer(engine, run);
    run_update_def(engine, run);
    enum step_verdict verdict = verdict_advance(engine, run, &again);
    if (verdict == VERDICT_UNFINISHED)
        return;
    if (verdict != VERDICT_WAIT) {
        steps_decide(engine, run, verdict);
        return;
    }
    list_node_move(&run->node, &engine->pipelines.awaiting);
    if (again.ms)
        run->timer = aeCreateWallEvent(engine->loop, again, on_look_again, run, NULL);
}

/* False if there was nothing to do. */
static bool do_a_piece(struct engine *engine)
{
    struct pipelines *pipelines = &engine->pipelines;

    if (pipelines->copies == COPIES_ARRIVING)
        return false;
    if (pipelines->judged_edition != pipelines->edition) {
        LIST_EACH (run, &pipelines->awaiting, struct run, node.link)
            list_node_move(&run->node, &pipelines->unjudged);
        pipelines->judged_edition = pipelines->edition;
    }
    if (pipelines->ends.first)
        tell_a_child(engine, CONTAINER_OF(pipelines->ends.first, struct queued_end, link));
    else if (pipelines->unjudged.first)
        judge(engine, CONTAINER_OF(pipelines->unjudged.first, struct run, node.link));
    else if (pipelines->unheld.first)
        waits_unpark(engine, CONTAINER_OF(pipelines->unheld.first, struct pipeline, node.link));
    else
        return false;
    runs_settle(engine);
    return true;
}

int64_t flow_work(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct engine *engine = data;

    (void)id;
    for (int pieces = 1; engine->phase == ENGINE_ACTIVE && do_a_piece(engine); pieces++) {
        if (pieces == SLICE_PIECES || aeSliceIsOver(loop))
            return 0;
    }
    engine->pipelines.timer = 0;
    return AE_NOMORE;
}
