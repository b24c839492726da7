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

static int64_t lock_capacity(const struct engine *engine, const struct lock *lock)
{
    if (lock->owner != OWNER_ADMIN || !engine->host->lock_capacity)
        return 1;
    return engine->host->lock_capacity(engine->context, lock->name);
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
        lock->gate.capacity = lock_capacity(engine, lock);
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

bool gates_pass(struct run *run, bool force)
{
    while (run->passed < GATE_COUNT) {
        struct gate *gate = run->gates[run->passed];
        if (!gate) {
            run->passed++;
        } else if (force || gates_next_has_room(run)) {
            enter(gate, run);
        } else {
            list_node_move(&run->node, &gate->waiting);
            if (run->passed == GATE_USERS && !run->usage->contender.list)
                list_node_move(&run->usage->contender, &engine_of(run->entry)->user_runs.waiting);
            return false;
        }
    }
    return true;
}

static void admit_first(struct engine *engine, struct gate *gate)
{
    struct run *run = LIST_FIRST_ITEM(&gate->waiting, struct run, node.link);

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
    list_node_move(&run->node, NULL);
    for (int kind = GATE_COUNT; kind-- > 0;)
        gates_leave_one(engine, run, (enum gate_kind)kind);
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
        lock->gate.capacity = lock_capacity(engine, lock);
        admit(engine, &lock->gate);
    }
}

void gates_destroy(struct engine *engine)
{
    HASH_RELEASE_ALL(engine->usages, free);
}
