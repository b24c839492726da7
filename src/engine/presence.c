#include "engine/presence.h"

#include <assert.h>

#include "engine/alerts.h"
#include "engine/quota.h"
#include "engine/unsaved.h"

#define FAILED_AT_JOB_KEPT_MS (3 * DAY_MS)

static struct dependents *find(const struct engine *engine, uint64_t parent)
{
    struct dependents *dependents;

    HASH_FIND(hh, engine->dependents, &parent, sizeof(parent), dependents);
    return dependents;
}

struct dependents *presence_dependents(const struct engine *engine, const struct entry *parent)
{
    if (!engine->dependents)
        return NULL;
    return find(engine, registry_hash(parent->owner, entry_name(parent)));
}

static struct dependents *find_or_add(struct engine *engine, uint64_t parent)
{
    struct dependents *dependents = find(engine, parent);

    if (!dependents) {
        dependents = mem_zalloc(sizeof(*dependents));
        dependents->parent = parent;
        HASH_ADD(hh, engine->dependents, parent, sizeof(parent), dependents);
    }
    return dependents;
}

static void link_parents(struct engine *engine, struct entry *entry, const char *first_name)
{
    size_t count = 0;

    for (const char *name = first_name; name; name = values_next(name))
        count++;
    struct parent_links *parents = mem_zalloc(sizeof(*parents) + count * sizeof(*parents->links));
    for (const char *name = first_name; name; name = values_next(name)) {
        struct parent_link *link = &parents->links[parents->count++];
        const struct entry *parent = registry_find(&engine->jobs, entry->owner, name);
        parents->missing += !parent || parent->gone;
        link->dependent = entry;
        link->among = find_or_add(engine, registry_hash(entry->owner, name));
        list_append(&link->among->links, &link->link);
    }
    entry_activity(entry)->parents = parents;
}

static void unlink_parents(struct engine *engine, struct parent_links *parents)
{
    for (struct parent_link *link = parents->links; link < parents->links + parents->count;
         link++) {
        list_remove(&link->among->links, &link->link);
        if (link->among->links.count == 0) {
            assert(engine->dependents);
            HASH_DELETE(hh, engine->dependents, link->among);
            free(link->among);
        }
    }
    aeDeleteTimeEvent(engine->loop, parents->grace);
    free(parents);
}

static void count_job(struct engine *engine, struct entry *entry, const char *def, int sign)
{
    struct owner_usage *usage = engine_usage(engine, entry->owner);
    struct dependents *dependents = presence_dependents(engine, entry);
    struct job_load load = job_load_of(def);

    engine->job_count += (size_t)sign;
    usage->jobs += sign;
    usage->job_bytes += sign * load.bytes;
    usage->parents += sign * load.parents;
    entry->gone = sign < 0;
    if (!dependents)
        return;
    LIST_EACH (edge, &dependents->links, struct parent_link, link) {
        edge->dependent->activity->parents->missing -= sign;
        alerts_parents_changed(engine, edge->dependent);
    }
}

void presence_enter(struct engine *engine, struct entry *entry)
{
    const char *def = entry_def(entry), *first_parent = def_get(def, FIELD_AFTER);

    count_job(engine, entry, def, +1);
    if (first_parent)
        link_parents(engine, entry, first_parent);
}

void presence_leave(struct engine *engine, struct entry *entry)
{
    count_job(engine, entry, entry_def(entry), -1);
    if (entry->activity && entry->activity->parents) {
        unlink_parents(engine, entry->activity->parents);
        entry->activity->parents = NULL;
    }
}

struct wall presence_expiry(const struct entry *entry, const struct job *job)
{
    const struct record *record = entry_record(entry);

    if (!job->queue || !entry->done || !entry->activity || !record->failures ||
        entry->activity->runs.count > 0)
        return (struct wall){0};
    return wall_add(record->last_run, record->last_duration_ms + FAILED_AT_JOB_KEPT_MS);
}

struct wall presence_wake(const struct entry *entry, const struct job *job)
{
    const struct activity *activity = entry->activity;

    /* A run may fail without starting, which plans no timer, so the job keeps one meanwhile. */
    if (job->queue && activity && (activity->runs.count > 0 || activity->claims.count > 0))
        return wall_add(engine_now(engine_of(entry)), FAILED_AT_JOB_KEPT_MS);
    return presence_expiry(entry, job);
}

void presence_retire(struct engine *engine, struct entry *entry)
{
    if (entry->gone)
        return;
    presence_leave(engine, entry);
    aeDeleteTimeEvent(engine->loop, entry->timer);
    entry->timer = 0;
    entry->backlog = false;
    entry_activity(entry)->record.relative.boot_from.ms = 0;
    entry_activity(entry)->record.gone_at = engine_now(engine);
    unsaved_job(engine, entry);
}
