#include "engine/gate.h"

#include "base/table.h"
#include "engine/run.h"

#define CATCHUPS_AT_ONCE 4

struct owner_usage *engine_usage(struct engine *engine, uint32_t owner)
{
    struct owner_usage *usage;

    HASH_FIND(hh, engine->usages, &owner, sizeof(owner), usage);
    if (usage)
        return usage;
    usage = mem_zalloc(sizeof(*usage));
    usage->owner = owner;
    usage->runs.capacity = engine->limits.max_user_runs;
    usage->catchups.capacity = CATCHUPS_AT_ONCE;
    HASH_ADD(hh, engine->usages, owner, sizeof(owner), usage);
    return usage;
}

int64_t gates_lock_capacity(const struct engine *engine, uint32_t owner, const char *name)
{
    int64_t configured = owner == OWNER_ADMIN && engine->host->lock_capacity
                             ? engine->host->lock_capacity(engine->context, name)
                             : 1;

    return configured > 1 ? configured : capacities_get(&engine->capacities, owner, name);
}

static struct gate *lock_get(struct engine *engine, uint32_t owner, const char *name)
{
    size_t name_size = strlen(name) + 1, key_size = sizeof(owner) + name_size;
    struct lock *fresh = mem_zalloc(sizeof(*fresh) + name_size), *lock;
    const char *key = (const char *)fresh + offsetof(struct lock, owner);

    fresh->owner = owner;
    memcpy(fresh->name, name, name_size);
    HASH_FIND(hh, engine->locks, key, key_size, lock);
    if (lock) {
        free(fresh);
    } else {
        lock = fresh;
        lock->gate.capacity = gates_lock_capacity(engine, lock->owner, lock->name);
        HASH_ADD_KEYPTR(hh, engine->locks, key, key_size, lock);
    }
    lock->references++;
    return &lock->gate;
}

static void lock_put(struct engine *engine, struct gate *gate)
{
    struct lock *lock = CONTAINER_OF(gate, struct lock, gate);

    if (--lock->references == 0) {
        HASH_DELETE(hh, engine->locks, lock);
        free(lock);
    }
}

static bool is_catching_up(const struct run *run)
{
    return run->row.trigger == TRIGGER_CATCHUP && run->row.attempt == 1;
}

void gates_route(struct engine *engine, struct run *run, bool probe)
{
    uint32_t owner = run->entry->owner;
    bool user = owner != OWNER_ADMIN;

    run->passed = 0;
    run->gates[GATE_LOCK] = run->job.lock && !probe ? lock_get(engine, owner, run->job.lock) : NULL;
    run->gates[GATE_CATCHUP] = is_catching_up(run) && !probe ? &run->usage->catchups : NULL;
    run->gates[GATE_OWNER] = user ? &run->usage->runs : NULL;
    run->gates[GATE_USERS] = user ? &run->usage->places : NULL;
    run->gates[GATE_ALL] = &engine->all_runs;
}

bool gates_suffice_for_start(const struct run *run)
{
    return (!run->job.lock || run->gates[GATE_LOCK]) &&
           (!is_catching_up(run) || run->gates[GATE_CATCHUP]);
}

static bool may_take_place(const struct engine *engine, const struct owner_usage *usage)
{
    return usage->places.used < engine->user_runs.capacity - engine->user_runs.used;
}

bool gates_next_has_room(const struct run *run)
{
    const struct gate *gate = run->gates[run->passed];

    return run->passed == GATE_USERS ? may_take_place(engine_of(run->entry), run->usage)
                                     : gate->used < gate->capacity;
}

static void enter(struct gate *gate, struct run *run)
{
    gate->used++;
    if (run->passed == GATE_USERS)
        engine_of(run->entry)->user_runs.used++;
    if (run->passed++ == GATE_LOCK)
        list_append(&CONTAINER_OF(gate, struct lock, gate)->holders, &run->lock_link);
}

/* GATE_ALL is the one gate at which several owners wait, so a user's run has no rank there. It
 * waits for a turn, which goes to the first in that user's `turns`. */
static bool waits_for_turn(const struct run *run)
{
    return run->passed == GATE_ALL && run->entry->owner != OWNER_ADMIN;
}

static int rank_at_gate(const struct run *run)
{
    return waits_for_turn(run) ? 0 : run->rank;
}

/* Take the run off whichever list it is on. */
static void unqueue(struct run *run)
{
    struct gate *gate = run->passed < GATE_COUNT ? run->gates[run->passed] : NULL;

    if (run->turn.list)
        ranks_remove(&run->usage->turn_ranks, &run->turn, run->rank);
    if (gate && run->node.list == &gate->waiting)
        ranks_remove(&gate->ranks, &run->node, rank_at_gate(run));
    else
        list_node_move(&run->node, NULL);
}

static void queue_at(struct gate *gate, struct run *run)
{
    unqueue(run);
    run->rank = (int)run->job.priority;
    run->ticket = ++engine_of(run->entry)->last_ticket;
    ranks_insert(&gate->ranks, &gate->waiting, &run->node, rank_at_gate(run));
    if (waits_for_turn(run))
        ranks_insert(&run->usage->turn_ranks, &run->usage->turns, &run->turn, run->rank);
}

bool gates_pass(struct run *run, bool force)
{
    while (run->passed < GATE_COUNT) {
        struct gate *gate = run->gates[run->passed];
        if (!gate) {
            run->passed++;
        } else if (force || gates_next_has_room(run)) {
            enter(gate, run);
        } else {
            queue_at(gate, run);
            if (run->passed == GATE_USERS && !run->usage->contender.list)
                list_node_move(&run->usage->contender, &engine_of(run->entry)->user_runs.waiting);
            return false;
        }
    }
    return true;
}

static void admit_first(struct engine *engine, struct gate *gate)
{
    struct run *first = LIST_FIRST_ITEM(&gate->waiting, struct run, node.link);
    struct run *run = waits_for_turn(first)
                          ? LIST_FIRST_ITEM(&first->usage->turns, struct run, turn.link)
                          : first;

    /* The turn is spent, so `first` needs another. It keeps its place among its owner's runs. */
    if (run != first) {
        ranks_remove(&gate->ranks, &first->node, 0);
        ranks_insert(&gate->ranks, &gate->waiting, &first->node, 0);
    }
    unqueue(run);
    enter(gate, run);
    list_node_move(&run->node, &engine->ready);
}

/* Places go to the waiting runs at once, so that no newcomer can take one first. */
static void admit(struct engine *engine, struct gate *gate)
{
    while (gate->used < gate->capacity && gate->waiting.first)
        admit_first(engine, gate);
}

/* Of the users who wait for a place, the one who holds fewest and has waited longest; or NULL. */
static struct owner_usage *neediest_user(struct engine *engine)
{
    struct owner_usage *neediest = NULL;

    LIST_EACH (usage, &engine->user_runs.waiting, struct owner_usage, contender.link) {
        if (!usage->places.waiting.first)
            list_node_move(&usage->contender, NULL);
        else if (!neediest || usage->places.used < neediest->places.used)
            neediest = usage;
    }
    return neediest;
}

static void admit_users(struct engine *engine)
{
    struct owner_usage *usage;

    while ((usage = neediest_user(engine)) && may_take_place(engine, usage)) {
        admit_first(engine, &usage->places);
        list_node_move(&usage->contender, &engine->user_runs.waiting);
    }
}

void gates_leave_one(struct engine *engine, struct run *run, enum gate_kind kind)
{
    struct gate *gate = run->gates[kind];

    if (!gate)
        return;
    run->gates[kind] = NULL;
    if (kind < run->passed) {
        gate->used--;
        if (kind == GATE_LOCK)
            list_remove(&CONTAINER_OF(gate, struct lock, gate)->holders, &run->lock_link);
        if (kind == GATE_USERS) {
            engine->user_runs.used--;
            admit_users(engine);
        } else {
            admit(engine, gate);
        }
    }
    if (kind == GATE_LOCK)
        lock_put(engine, gate);
}

void gates_leave(struct engine *engine, struct run *run)
{
    unqueue(run);
    for (int kind = GATE_COUNT; kind-- > 0;)
        gates_leave_one(engine, run, (enum gate_kind)kind);
}

void gates_rank_ready(struct engine *engine)
{
    struct ranks ranks = {0};
    struct list ranked = {0};

    LIST_EACH (run, &engine->ready, struct run, node.link) {
        list_node_move(&run->node, NULL);
        ranks_insert(&ranks, &ranked, &run->node, (int)run->job.priority);
    }
    LIST_EACH (run, &ranked, struct run, node.link) {
        ranks_remove(&ranks, &run->node, (int)run->job.priority);
        list_node_move(&run->node, &engine->ready);
    }
}

void gates_resize(struct engine *engine)
{
    admit(engine, &engine->all_runs);
    admit_users(engine);
    for (struct owner_usage *usage = engine->usages; usage; usage = usage->hh.next) {
        usage->runs.capacity = engine->limits.max_user_runs;
        admit(engine, &usage->runs);
    }
    for (struct lock *lock = engine->locks; lock; lock = lock->hh.next) {
        lock->gate.capacity = gates_lock_capacity(engine, lock->owner, lock->name);
        admit(engine, &lock->gate);
    }
}

void gates_destroy(struct engine *engine)
{
    HASH_RELEASE_ALL(engine->usages, free);
    capacities_destroy(&engine->capacities);
}
