#include "engine/pipeline/children.h"

#include "engine/late.h"
#include "engine/pipeline/former.h"
#include "engine/pipeline/lookup.h"
#include "engine/pipeline/steps.h"
#include "engine/pipeline/unclaimed.h"
#include "engine/unsaved.h"

/* A job has at most this many slots that wait for parents. */
#define AWAITING_MAX 1000

struct telling {
    struct engine *engine;
    const struct parent_link *link;
    const struct slot_end *end;
    struct step *step; /* the child */
    struct entry *entry;
    struct own_view own;
    bool stands_in; /* the parent has a schedule, and the slot is not on it */
};

/* Have the child's waiting runs look again, if this parent can matter to them. */
static void wake_runs(const struct telling *telling)
{
    const struct slot_end *end = telling->end;
    size_t index = (size_t)(telling->link - step_parents(telling->step)->links);

    if (telling->step->awaiting == 0)
        return;
    LIST_EACH (run, &telling->entry->activity->runs, struct run, job_link) {
        struct step_run *state = run->step_run;
        if (run->stage != STAGE_PARENTS || (state->at != index && !end->asked))
            continue;
        if (end->asked)
            verdict_start_over(run);
        if (end->in_order && run->row.trigger == TRIGGER_AFTER)
            state->order = ORDER_TO_HOLD;
        waits_await_parents(telling->engine, run);
    }
}

static struct row new_row(const struct telling *telling, struct wall slot)
{
    struct row row = unsaved_new_row(telling->engine, telling->entry, TRIGGER_AFTER, slot);

    row.due = engine_now(telling->engine);
    return row;
}

/* The cursor of a job that only follows is the latest slot that it has been given. */
static void pass_slot(const struct telling *telling, struct wall slot)
{
    if (telling->step->layout.follows)
        unsaved_pass_slot(telling->engine, telling->entry, &telling->own.view.job, slot);
}

static struct run *begin(const struct telling *telling, struct wall slot)
{
    struct run *run = steps_begin(telling->engine, telling->entry, new_row(telling, slot));

    run->step_run->asked = telling->end->asked;
    if (telling->end->in_order && telling->step->layout.follows)
        run->step_run->order = ORDER_TO_HOLD;
    return run;
}

/* Takes `reason`. */
static void begin_decided(const struct telling *telling, struct wall slot,
                          enum step_verdict verdict, char *reason)
{
    struct run *run = begin(telling, slot);

    run->step_run->reason = reason;
    steps_decide(telling->engine, run, verdict);
}

/* One entry for the first `count` slots of the end. */
static void close_slots(const struct telling *telling, int64_t count, enum result result,
                        const char *reason)
{
    const struct slot_end *end = telling->end;
    struct row row = new_row(telling, end->slot);

    row.count = count;
    row.last_slot = end->last_slot;
    if (count < end->count) {
        struct pairing before =
            pairing_own(telling->engine, telling->step, wall_add(end->last_slot, -1));
        row.last_slot =
            before.kind == PAIRING_SLOT ? wall_latest(before.slot, end->slot) : end->slot;
    }
    row.result = result;
    row.reason = reason;
    steps_close(telling->engine, telling->entry, &telling->own.view.job, &row);
}

/* The runs that wait further down still have to learn that these slots will not come. */
static void let_pass(const struct telling *telling)
{
    struct slot_end end = *telling->end;

    end.name = telling->step->name;
    end.result = RESULT_NONE;
    if (telling->step->children.count > 0)
        ends_add(telling->engine, &end);
}

static void confirm_tentative(const struct telling *telling, int64_t id)
{
    LIST_EACH (run, &entry_activity(telling->entry)->runs, struct run, job_link) {
        if (run->row.id == id && run->step_run)
            run->step_run->tentative = false;
    }
}

/* Such a run has a slot without moving the cursor. */
static bool has_planned_run(struct entry *entry)
{
    LIST_EACH (run, &entry_activity(entry)->runs, struct run, job_link) {
        if (row_is_planned(&run->row))
            return true;
    }
    return false;
}

/* Has the child had this slot already, before a crash or before the clock was set back? */
static bool is_repeat(const struct telling *telling)
{
    const struct slot_end *end = telling->end;
    struct wall slot = end->last_slot;

    if (!telling->stands_in && !has_planned_run(telling->entry) &&
        slot.ms > wall_latest(telling->entry->cursor, telling->engine->marks.high_water).ms)
        return false;
    struct slot_result had =
        lookup_result(telling->engine, telling->entry, slot, wall_add(slot, 1));
    if (had.result == RESULT_WAITING && (!end->asked || telling->step->awaiting > 0)) {
        confirm_tentative(telling, had.id);
        return true;
    }
    if (had.result == RESULT_NONE || had.id > end->tick)
        return had.result != RESULT_NONE;
    return !end->asked &&
           (had.has_started || had.result == RESULT_LOST || end->result != RESULT_OK);
}

/* Does the child's own `except` take out every slot from `first` to `last`? */
static bool is_excepted(const struct telling *telling, struct wall first, struct wall last)
{
    return telling->step->layout.follows &&
           schedule_skip_excepted(&telling->own.view.schedule, first).ms > last.ms;
}

/* The leading parent's slots become the child's. Of a span, only the last slot may have a run. */
static void give_slots(const struct telling *telling)
{
    const struct slot_end *end = telling->end;
    const struct job *job = &telling->own.view.job;
    char *reason = verdict_reason(telling->link->parent, end->result, end->reason);
    enum step_verdict verdict = verdict_of(job, reason);

    if (end->in_doubt) {
        close_slots(telling, end->count, RESULT_LOST, LATE_UNRECORDED);
    } else if (end->count > 1 && (verdict == VERDICT_BLOCKED ||
                                  is_excepted(telling, end->last_slot, end->last_slot))) {
        close_slots(telling, end->count, RESULT_BLOCKED, reason);
    } else if (telling->step->awaiting >= AWAITING_MAX) {
        close_slots(telling, end->count, RESULT_BLOCKED,
                    "too many of its earlier slots were still waiting for a parent");
    } else {
        if (end->count > 1)
            close_slots(telling, end->count - 1, RESULT_BLOCKED, reason);
        if (step_parents(telling->step)->count == 1)
            begin_decided(telling, end->last_slot, verdict, mem_strdup(reason));
        else
            begin(telling, end->last_slot);
    }
    free(reason);
}

static void follow_leader(const struct telling *telling, bool applies)
{
    applies = applies && !is_excepted(telling, telling->end->slot, telling->end->last_slot);
    bool is_new = !applies || !is_repeat(telling);

    if (applies && !telling->stands_in)
        unclaimed_account(telling->engine, telling->step, &telling->own.view.job,
                          telling->end->slot);
    if (!telling->stands_in)
        pass_slot(telling, telling->end->last_slot);
    if (!applies)
        let_pass(telling);
    else if (is_new)
        give_slots(telling);
}

/* Is a slot that is not on the parent's schedule a slot of the join all the same? It is if an edit
 * has just taken it off the schedule, or if a run by hand began it above all of the parents. */
static bool goes_through_join(const struct telling *telling)
{
    const struct step_layout *layout = &telling->step->layout;
    struct wall slot = telling->end->last_slot;

    if (!layout->leader || telling->link->parent->layout.source != layout->source)
        return false;
    struct slot_result began =
        lookup_result(telling->engine, layout->source->entry, slot, wall_add(slot, 1));
    return began.result != RESULT_NONE &&
           (layout->has_one_source || trigger_is_scheduled(began.trigger));
}

/* Has the leader ended a run since the child last had one? */
static bool is_half_met(const struct telling *telling)
{
    const struct step *leader = telling->step->layout.leader;

    return leader && leader->entry &&
           entry_record(leader->entry)->ended_tick > entry_record(telling->entry)->triggered_tick;
}

/* A slot with no entry is taken if the leader has succeeded in it without giving it to the child.
 * Then the parents were run by hand, or the leader ended under a release that gave no slots. */
static bool deserves_another_try(const struct telling *telling, struct wall slot)
{
    struct engine *engine = telling->engine;
    const struct slot_end *end = telling->end;
    struct wall until = pairing_own(engine, telling->step, slot).until;
    struct slot_result had = lookup_result(engine, telling->entry, slot, until);

    if (had.result == RESULT_NONE)
        return is_half_met(telling) &&
               lookup_result(engine, telling->step->layout.leader->entry, slot, until).result ==
                   RESULT_OK;
    if (had.result == RESULT_WAITING || had.id > end->tick)
        return false;
    /* If the parent ran again for the very slot, so does all that follows it. */
    if (end->asked && !telling->stands_in && telling->link->parent->layout.scheduled)
        return true;
    return had.result == RESULT_BLOCKED && (end->asked || telling->stands_in);
}

/* The parent has a new result for a slot that the child may have been through. */
static void try_again(const struct telling *telling)
{
    const struct slot_end *end = telling->end;
    struct wall slot;

    if (end->in_doubt || !(end->asked || telling->stands_in || is_half_met(telling)) ||
        !pairing_child_slot(telling->engine, telling->link, end->last_slot,
                            engine_now(telling->engine), &slot) ||
        is_excepted(telling, slot, slot) || !deserves_another_try(telling, slot))
        return;
    pass_slot(telling, slot);
    begin(telling, slot)->step_run->tentative = true;
}

/* Every host of a cluster works out the same instant, and so claims the same slot. */
static struct wall latest_start(const struct parent_links *parents)
{
    struct wall latest = {0};

    for (size_t i = 0; i < parents->count; i++)
        latest = wall_latest(latest, entry_record(parents->links[i].parent->entry)->last_run);
    return latest;
}

/* No parent has a schedule, so the run that completes the set gives the slot. */
static void join_latest(const struct telling *telling)
{
    const struct job *job = &telling->own.view.job;
    struct record *record = &telling->entry->activity->record;
    char *reason = NULL;

    /* A blocked slot uses up no run, so each end that is still queued would block one more. */
    if (telling->end->tick < telling->step->joined_tick)
        return;
    enum step_verdict verdict = verdict_of_latest(telling->engine, telling->step, job, &reason);
    if (verdict != VERDICT_WAIT)
        telling->step->joined_tick = telling->engine->marks.next_row_id;
    if (verdict == VERDICT_WAIT) {
        free(reason);
    } else if (is_excepted(telling, telling->end->last_slot, telling->end->last_slot)) {
        record->triggered_tick = telling->engine->marks.next_row_id++;
        unsaved_job(telling->engine, telling->entry);
        free(reason);
    } else if (telling->end->in_doubt) {
        record->triggered_tick = telling->engine->marks.next_row_id++;
        give_slots(telling);
        free(reason);
    } else {
        struct wall slot =
            job->cluster ? latest_start(step_parents(telling->step)) : telling->end->last_slot;
        pass_slot(telling, slot);
        begin_decided(telling, slot, verdict, reason);
    }
}

static void take_end(struct telling *telling)
{
    const struct step_layout *layout = &telling->step->layout;
    const struct slot_end *end = telling->end;
    struct pairing stood_for = pairing_own(telling->engine, telling->link->parent, end->last_slot);
    bool applies =
        end->result != RESULT_NONE && view_applies(&telling->own.view, engine_now(telling->engine));

    telling->stands_in = stood_for.kind != PAIRING_LATEST &&
                         (stood_for.kind == PAIRING_NONE || stood_for.slot.ms != end->last_slot.ms);
    bool only_stands_in =
        telling->stands_in && step_parents(telling->step)->count > 1 && !goes_through_join(telling);
    if (telling->link->parent == layout->leader && !only_stands_in)
        follow_leader(telling, applies);
    else if (applies && layout->follows && !layout->leader)
        join_latest(telling);
    else if (applies && (!telling->stands_in || only_stands_in || !layout->follows))
        try_again(telling);
}

/* A run that a user asked for has ended and gives no slot. If the child has no part in that slot,
 * as when an edit has just added it, the runs below it must stop waiting for it. */
static void wake_runs_below(const struct telling *telling)
{
    const struct step *step = telling->step;
    struct slot_end end = *telling->end;

    if (!end.asked || end.result != RESULT_WAITING ||
        step->layout.leader != telling->link->parent || step->children.count == 0 ||
        lookup_result(telling->engine, telling->entry, end.slot, wall_add(end.slot, 1)).result !=
            RESULT_NONE)
        return;
    end.name = step->name;
    end.count = 0;
    ends_add(telling->engine, &end);
}

void children_tell(struct engine *engine, const struct parent_link *link,
                   const struct slot_end *end)
{
    struct telling telling = {engine, link, end, .step = link->child, .entry = link->child->entry};

    wake_runs(&telling);
    wake_runs_below(&telling);
    if (end->count == 0)
        return;
    if (end->result == RESULT_WAITING &&
        (telling.step->layout.leader || !telling.step->layout.follows))
        return;
    own_view_init(&telling.own, engine, telling.entry);
    take_end(&telling);
    own_view_destroy(&telling.own);
}

/* The slot that the child now has in place of the one that its former parent has ended. False if
 * the child has had that slot, or will get it from its leader. */
static bool find_owed_slot(const struct telling *telling, struct wall cursor, struct wall *slot)
{
    struct engine *engine = telling->engine;
    struct step *step = telling->step;
    struct wall ended = telling->end->last_slot;
    struct parent_link lead = {.parent = step->layout.leader, .child = step};

    if (lead.parent->entry && step->layout.idle)
        return false;
    /* If its only parent has been removed, the child has no schedule to go by. */
    struct pairing own = lead.parent->entry
                             ? pairing_nearest(engine, step, ended)
                             : (struct pairing){PAIRING_SLOT, ended, wall_add(ended, 1)};
    *slot = own.slot;
    return own.kind == PAIRING_SLOT && own.slot.ms > cursor.ms &&
           own.slot.ms <= engine_now(engine).ms && pairing_has_slot(engine, step, own.slot) &&
           lookup_result(engine, telling->entry, own.slot, own.until).result == RESULT_NONE &&
           lookup_parent(engine, &lead, own).result != RESULT_WAITING;
}

void children_tell_former(struct engine *engine, struct parent_link *link,
                          const struct slot_end *end)
{
    struct telling telling = {engine, link, end, .step = link->child, .entry = link->child->entry};
    struct former_link *former = CONTAINER_OF(link, struct former_link, link);
    struct wall slot;

    if (former_expire(engine, former, end->slot) || end->last_slot.ms > former->edited_at.ms ||
        result_is_open(end->result) || end->asked || end->in_doubt ||
        !telling.step->layout.leader || !find_owed_slot(&telling, former->cursor, &slot))
        return;
    own_view_init(&telling.own, engine, telling.entry);
    if (view_applies(&telling.own.view, engine_now(engine))) {
        pass_slot(&telling, slot);
        begin(&telling, slot);
    }
    own_view_destroy(&telling.own);
}
