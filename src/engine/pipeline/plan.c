#include "engine/pipeline/plan.h"

#include "engine/pipeline/lookup.h"
#include "engine/pipeline/steps.h"
#include "engine/runs.h"
#include "engine/unsaved.h"

#define END_OF_TIME ((struct wall){INT64_MAX})

/* Each of a child's own slots in a plan may lead to a run of every step, so the steps of a pipeline
 * divide this number between them. */
#define OWN_SLOTS_MAX 4000

size_t plan_size(const struct engine *engine, const struct entry *named)
{
    const struct step *step = graph_find(engine, named);

    return step ? step->pipeline->steps.count : 1;
}

void plan_init(struct plan *plan, struct engine *engine, struct entry *named)
{
    *plan = (struct plan){engine, .named = graph_take(engine, named->owner, entry_name(named))};
    plan->own_slots_left = OWN_SLOTS_MAX / plan->named->pipeline->steps.count;
}

void plan_destroy(struct plan *plan)
{
    HASH_RELEASE_ALL(plan->nodes, free);
    graph_release(plan->engine, plan->named);
}

struct slot_result plan_result(struct engine *engine, struct plan_key key)
{
    struct pairing own = pairing_own(engine, key.step, key.slot);

    return lookup_result(engine, key.step->entry, key.slot,
                         own.kind == PAIRING_SLOT ? own.until : wall_add(key.slot, 1));
}

bool plan_previous_slot(struct engine *engine, const struct entry *entry, struct wall before,
                        bool only_trouble, struct wall *slot)
{
    return engine->host->find_previous &&
           engine->host->find_previous(engine->context, entry, before, only_trouble, slot);
}

bool plan_parent_of(struct engine *engine, const struct parent_link *link, struct wall slot,
                    struct plan_key *parent)
{
    struct pairing paired = pairing_of(engine, link, slot);

    *parent = (struct plan_key){link->parent, paired.slot};
    if (!link->parent->entry)
        return false;
    if (paired.kind == PAIRING_LATEST)
        return plan_previous_slot(engine, link->parent->entry, END_OF_TIME, false, &parent->slot);
    return paired.kind == PAIRING_SLOT && paired.slot.ms <= engine_now(engine).ms;
}

bool plan_child_of(struct engine *engine, const struct parent_link *link, struct wall slot,
                   struct wall limit, struct plan_key *child)
{
    const struct step_layout *layout = pairing_layout(engine, link->child);

    *child = (struct plan_key){link->child, slot};
    if (layout->leader && layout->has_one_source)
        return true;
    if (layout->scheduled)
        return pairing_child_slot(engine, link, slot, limit, &child->slot);
    /* A join of latest runs has had this one if it has had a slot since. */
    return plan_previous_slot(engine, link->child->entry, END_OF_TIME, false, &child->slot) &&
           child->slot.ms >= slot.ms;
}

static struct plan_node *find(const struct plan *plan, struct plan_key key)
{
    struct plan_node *node;

    HASH_FIND(hh, plan->nodes, &key, sizeof(key), node);
    return node;
}

/* A run that still waits for its parents will do, once it has forgotten what it saw of them. */
static bool reuse_waiting_run(struct engine *engine, struct plan_key key)
{
    if (key.step->awaiting == 0)
        return false;
    LIST_EACH (run, &key.step->entry->activity->runs, struct run, job_link) {
        if (run->stage == STAGE_PARENTS && run->row.slot.ms == key.slot.ms) {
            verdict_start_over(run);
            waits_await_parents(engine, run);
            return true;
        }
    }
    return false;
}

static bool is_enabled(struct engine *engine, const struct step *step)
{
    struct job job;

    job_unpack(&job, engine_def(engine, step->entry));
    return job.enabled;
}

/* A user who names a step for a slot that it lacks wants the later steps to follow all the same. */
static bool lacks_slot(struct plan *plan, struct plan_key key, const struct slot_result *had)
{
    return had->result == RESULT_NONE && !pairing_has_slot(plan->engine, key.step, key.slot) &&
           pairing_has_slot(plan->engine, plan->named, key.slot);
}

static struct plan_node *add(struct plan *plan, struct plan_key key, const struct slot_result *had)
{
    struct plan_node *node = mem_zalloc(sizeof(*node));

    node->key = key;
    node->had = *had;
    node->is_named = key.step == plan->named;
    HASH_ADD(hh, plan->nodes, key, sizeof(key), node);
    return node;
}

struct plan_node *plan_add(struct plan *plan, struct plan_key key)
{
    struct plan_node *node = find(plan, key);

    if (node)
        return node;
    if (key.step != plan->named &&
        (!is_enabled(plan->engine, key.step) || reuse_waiting_run(plan->engine, key)))
        return NULL;
    struct slot_result had = plan_result(plan->engine, key);
    return lacks_slot(plan, key, &had) ? NULL : add(plan, key, &had);
}

void plan_add_last(struct plan *plan, struct plan_key key)
{
    struct plan_node *node = plan_add(plan, key);

    if (node) {
        HASH_DELETE(hh, plan->nodes, node);
        HASH_ADD(hh, plan->nodes, key, sizeof(key), node);
    }
}

/* A child with a schedule of its own may have several slots for this one of its parent's. Add those
 * that need a rerun, or for a backfill all of them, oldest first. */
static void add_own_slots(struct plan *plan, const struct parent_link *link, struct wall slot)
{
    struct engine *engine = plan->engine;
    struct plan_key key = {.step = link->child};

    if (pairing_layout(engine, key.step)->follows)
        return;
    struct pairing parents = pairing_own(engine, link->parent, slot);
    key.slot = wall_add(parents.slot, -1);
    while (parents.kind == PAIRING_SLOT && plan->own_slots_left > 0 &&
           pairing_next_slot(engine, key.step, key.slot, &key.slot) &&
           key.slot.ms < parents.until.ms && key.slot.ms <= engine_now(engine).ms) {
        struct slot_result had = plan_result(engine, key);
        plan->own_slots_left--;
        if (plan->is_backfill || plan_needs_rerun(&had))
            plan_add_last(plan, key);
    }
}

static bool leads_to_named_slot(struct plan *plan, const struct parent_link *link, struct wall slot)
{
    struct plan_key parent;

    return plan_has_named_slot(plan, link->child) &&
           !pairing_layout(plan->engine, link->child)->follows &&
           plan_parent_of(plan->engine, link, plan->named_slot, &parent) &&
           parent.slot.ms == slot.ms;
}

/* Add the child's slots for this one of its parent's. Gives the node that follows in any case, or
 * NULL. */
static struct plan_node *add_child(struct plan *plan, const struct parent_link *link,
                                   struct wall slot)
{
    struct wall limit = wall_latest(engine_now(plan->engine), slot);
    struct plan_key child;

    if (leads_to_named_slot(plan, link, slot))
        return plan_add(plan, (struct plan_key){plan->named, plan->named_slot});
    add_own_slots(plan, link, slot);
    return plan_child_of(plan->engine, link, slot, limit, &child) ? plan_add(plan, child) : NULL;
}

void plan_add_descendants(struct plan *plan)
{
    PLAN_EACH (node, plan) {
        LIST_EACH (link, &node->key.step->children, struct parent_link, link) {
            struct plan_node *next = add_child(plan, link, node->key.slot);
            if (next)
                next->skips_parents = false;
        }
    }
}

static void add_need(struct plan *plan, const struct parent_link *link, struct wall slot)
{
    struct plan_key parent;

    /* The latest run of a parent with no schedule belongs to no slot, so none can need it again. */
    if (pairing_of(plan->engine, link, slot).kind != PAIRING_SLOT ||
        !plan_parent_of(plan->engine, link, slot, &parent) || find(plan, parent))
        return;
    struct slot_result had = plan_result(plan->engine, parent);
    if (had.result != RESULT_OK && had.result != RESULT_WAITING &&
        is_enabled(plan->engine, parent.step) && !lacks_slot(plan, parent, &had))
        add(plan, parent, &had);
}

void plan_add_needs(struct plan *plan, const struct plan_request *request)
{
    PLAN_EACH (node, plan) {
        const struct parent_links *parents = step_parents(node->key.step);
        for (size_t i = 0; parents && !node->skips_parents && i < parents->count; i++) {
            const struct parent_link *link = &parents->links[i];
            if (link->parent->entry && plan_request_allows(request, link->parent))
                add_need(plan, link, node->key.slot);
        }
    }
}

static struct run *begin(struct engine *engine, const struct plan_node *node,
                         const struct plan_request *request)
{
    struct entry *entry = node->key.step->entry;
    struct row row = unsaved_new_row(engine, entry, request->trigger, node->key.slot);

    row.due = engine_now(engine);
    row.earlier_attempts = node->had.attempts;
    /* `had` then tells of one open run, and the slot may have others. */
    if (node->had.result == RESULT_WAITING)
        row.earlier_attempts =
            MAX(row.earlier_attempts, lookup_last_attempt(engine, entry, row.slot));
    row.asked = node->is_named ? ASKED_NAMED : ASKED_STEP;
    row.caller = request->caller;
    row.replay = request->replay;
    row.lane = request->lane;
    if (request->on_run)
        request->on_run(request->context, entry, &row);
    return steps_begin(engine, entry, row);
}

/* No run is judged before the loop turns, and by then all of its parents' runs exist. */
void plan_start(struct plan *plan, const struct plan_request *request)
{
    PLAN_EACH (node, plan) {
        struct run *run = begin(plan->engine, node, request);
        if (node->skips_parents)
            steps_decide(plan->engine, run, VERDICT_RUN);
    }
    runs_settle(plan->engine);
}
