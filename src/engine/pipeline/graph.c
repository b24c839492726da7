#include "engine/pipeline/graph.h"

#include <assert.h>

#include "engine/engine.h"

#define REMEMBERED_MAX 256

static struct step *find(const struct engine *engine, uint32_t owner, const char *name)
{
    char key[sizeof(owner) + JOB_NAME_MAX];
    size_t length = strlen(name);
    struct step *step;

    if (!engine->pipelines.steps || length > JOB_NAME_MAX)
        return NULL;
    memcpy(mempcpy(key, &owner, sizeof(owner)), name, length);
    HASH_FIND(hh, engine->pipelines.steps, key, sizeof(owner) + length, step);
    return step;
}

struct step *graph_find(const struct engine *engine, const struct entry *entry)
{
    return engine->pipelines.steps ? find(engine, entry->owner, entry_name(entry)) : NULL;
}

struct step *graph_take(struct engine *engine, uint32_t owner, const char *name)
{
    struct step *step = find(engine, owner, name);
    size_t length = strlen(name);

    if (!step) {
        struct entry *entry = registry_find(&engine->jobs, owner, name);
        step = mem_zalloc(sizeof(*step) + length + 1);
        step->entry = entry && !entry->gone ? entry : NULL;
        step->owner = owner;
        memcpy(step->name, name, length + 1);
        step->pipeline = mem_zalloc(sizeof(*step->pipeline));
        list_append(&step->pipeline->steps, &step->pipeline_link);
        HASH_ADD_KEYPTR(hh, engine->pipelines.steps, (char *)step + offsetof(struct step, owner),
                        sizeof(owner) + length, step);
    }
    step->references++;
    return step;
}

static void pipeline_free(struct pipeline *pipeline)
{
    list_node_move(&pipeline->node, NULL);
    free(pipeline);
}

void graph_release(struct engine *engine, struct step *step)
{
    if (--step->references > 0)
        return;
    list_remove(&step->pipeline->steps, &step->pipeline_link);
    if (step->pipeline->steps.count == 0)
        pipeline_free(step->pipeline);
    assert(engine->pipelines.steps);
    HASH_DELETE(hh, engine->pipelines.steps, step);
    free(step->remembered);
    free(step);
}

/* The smaller moves into the larger, so that no step moves more than log n times. */
static void join(struct engine *engine, struct pipeline *one, struct pipeline *other)
{
    struct pipeline *into = one->steps.count >= other->steps.count ? one : other;
    struct pipeline *from = into == one ? other : one;

    if (one == other)
        return;
    LIST_EACH (step, &from->steps, struct step, pipeline_link) {
        list_remove(&from->steps, &step->pipeline_link);
        list_append(&into->steps, &step->pipeline_link);
        step->pipeline = into;
    }
    LIST_EACH (node, &from->parked, struct list_node, link)
        list_node_move(node, &into->parked);
    into->holders += from->holders;
    if (into->parked.count > 0)
        list_node_move(&into->node, &engine->pipelines.unheld);
    pipeline_free(from);
}

static void link_parents(struct engine *engine, struct entry *entry, const char *first_name)
{
    size_t count = 0;

    for (const char *name = first_name; name; name = values_next(name))
        count++;
    struct parent_links *parents = mem_zalloc(sizeof(*parents) + count * sizeof(*parents->links));
    struct step *step = parents->step = graph_take(engine, entry->owner, entry_name(entry));
    for (const char *name = first_name; name; name = values_next(name)) {
        struct parent_link *link = &parents->links[parents->count++];
        link->child = step;
        link->parent = graph_take(engine, entry->owner, name);
        parents->missing += !link->parent->entry;
        list_append(&link->parent->children, &link->link);
        join(engine, step->pipeline, link->parent->pipeline);
    }
    step->unmet = 0;
    entry_activity(entry)->parents = parents;
}

void graph_unlink(struct engine *engine, struct parent_link *link, struct list *children)
{
    if (engine->pipelines.next_child == &link->link)
        engine->pipelines.next_child = link->link.next;
    list_remove(children, &link->link);
    graph_release(engine, link->parent);
}

static void unlink_parents(struct engine *engine, struct parent_links *parents)
{
    for (size_t i = 0; i < parents->count; i++)
        graph_unlink(engine, &parents->links[i], &parents->links[i].parent->children);
    aeDeleteTimeEvent(engine->loop, parents->grace);
    graph_release(engine, parents->step);
    buf_destroy(&parents->brief);
    free(parents);
}

void graph_enter(struct engine *engine, struct entry *entry, const char *def)
{
    const char *first_parent = def_get(def, FIELD_AFTER);
    struct step *step = graph_find(engine, entry);

    if (step)
        step->entry = entry;
    if (first_parent)
        link_parents(engine, entry, first_parent);
    /* No other step depends on a new one. */
    if (step)
        graph_changed(engine);
}

/* Has the step ended its only slot, and have its children slots of their own? Then they hear of
 * that end, and its leaving changes nothing else. So it is with each item of a queue. */
static bool leaves_unnoticed(const struct engine *engine, const struct step *step)
{
    const struct entry *entry = step->entry;

    if (engine->pipelines.searching || !entry->done || !def_get(entry_def(entry), FIELD_QUEUE) ||
        entry_record(entry)->failures || (entry->activity && entry->activity->runs.count > 0))
        return false;
    LIST_EACH (link, &step->children, struct parent_link, link) {
        if (!def_get(entry_def(link->child->entry), FIELD_AT))
            return false;
    }
    return true;
}

void graph_leave(struct engine *engine, struct entry *entry)
{
    struct step *step = graph_find(engine, entry);

    if (!step)
        return;
    struct parent_links *parents = step_parents(step);
    if (!leaves_unnoticed(engine, step))
        graph_changed(engine);
    step->entry = NULL;
    step->layout.edition = step->layout.entered = 0;
    if (parents) {
        entry->activity->parents = NULL;
        unlink_parents(engine, parents);
    }
}

void graph_changed(struct engine *engine)
{
    engine->pipelines.edition++;
    if (engine->pipelines.awaiting.count > 0)
        graph_wake(engine);
}

bool graph_forget(struct step *step, struct wall slot)
{
    for (size_t i = 0; i < step->remembered_count; i++) {
        struct row *row = &step->remembered[i];
        if (row->slot.ms == slot.ms && result_is_open(row->result)) {
            memmove(row, row + 1, (--step->remembered_count - i) * sizeof(*row));
            return true;
        }
    }
    return false;
}

void graph_remember(struct step *step, const struct row *row)
{
    if (step->remembered_count == REMEMBERED_MAX)
        memmove(step->remembered, step->remembered + 1, --step->remembered_count * sizeof(*row));
    struct row *kept = ARRAY_PUSH(step->remembered, step->remembered_count);
    *kept = *row;
    kept->reason = NULL;
}

void graph_wake(struct engine *engine)
{
    struct pipelines *pipelines = &engine->pipelines;

    if (!pipelines->timer && engine->phase == ENGINE_ACTIVE)
        pipelines->timer = aeCreateTimeEvent(engine->loop, 0, pipelines->work, engine, NULL);
}
