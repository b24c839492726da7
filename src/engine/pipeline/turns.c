#include "engine/pipeline/turns.h"

static struct run *first_regular_of(const struct entry *entry)
{
    return turns_first_regular(LIST_FIRST_ITEM(&entry->activity->runs, struct run, job_link));
}

struct run *turns_first_regular(struct run *run)
{
    while (run && (run->stage == STAGE_PARENTS || turns_gives_way(run)))
        run = list_item(run->job_link.next, offsetof(struct run, job_link));
    return run;
}

void turns_overtake(const struct run *arrival)
{
    if (!arrival->job.unit || !trigger_traits[arrival->row.trigger].by_hand)
        return;
    LIST_EACH (run, &arrival->entry->activity->runs, struct run, job_link)
        run->is_overtaken |= run->waits_for_timer;
}

/* One slot of a backfill may have many runs of a step, and `overlap: allow` would start them all.
 */
static bool is_backfill_full(const struct run *run)
{
    int room =
        run->row.trigger == TRIGGER_BACKFILL && run->replay ? run->replay->saved.parallel : 0;

    if (room == 0)
        return false;
    LIST_EACH (other, &run->entry->activity->runs, struct run, job_link) {
        if (other->replay == run->replay && other->has_turn && --room == 0)
            return true;
    }
    return false;
}

bool turns_must_wait(const struct run *run)
{
    uint32_t turns = run->entry->activity->turns;

    if (run->has_turn)
        return false;
    if (run->job.overlap == OVERLAP_ALLOW)
        return is_backfill_full(run);
    if (!turns_gives_way(run))
        return turns > 0;
    return first_regular_of(run->entry) ||
           turns >= (run->replay ? (uint32_t)run->replay->saved.parallel : 1);
}

void turns_pass(struct engine *engine, struct entry *entry)
{
    struct run *next = first_regular_of(entry);

    if (next && entry->activity->turns == 0 && next->stage == STAGE_TURN)
        list_node_move(&next->node, &engine->ready);
    if (next && engine->replays.backfills.count == 0)
        return;
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        if (run->stage == STAGE_TURN && (!next || run->job.overlap == OVERLAP_ALLOW))
            list_node_move(&run->node, &engine->ready);
    }
}

void turns_leave(struct run *run)
{
    run->entry->activity->turns -= run->has_turn;
    run->has_turn = false;
}
