#include "engine/registry.h"

#include <assert.h>

#include "base/hash.h"
#include "engine/tails.h"

/* A chunk is aligned to its size, so that an entry finds its position and the registry from its own
 * address, and carries neither. */
#define CHUNK_BYTES ((uintptr_t)1 << 18)
#define CHUNK_ENTRIES (CHUNK_BYTES / sizeof(struct entry) - 1)

struct chunk {
    struct registry *registry;
    uint32_t first;
    struct entry entries[CHUNK_ENTRIES];
};
static_assert(sizeof(struct chunk) <= CHUNK_BYTES, "the header fits in place of one entry");

static const struct chunk *chunk_of(const struct entry *entry)
{
    return (const struct chunk *)((uintptr_t)entry & ~(CHUNK_BYTES - 1));
}

static struct entry *cell(const struct registry *registry, uint32_t position)
{
    return &registry->chunks[position / CHUNK_ENTRIES]->entries[position % CHUNK_ENTRIES];
}

static struct tail *tail_after(const char *head, size_t head_size)
{
    struct tail *tail;

    memcpy(&tail, head + head_size, sizeof(tail));
    return tail;
}

const char *entry_def_in(const struct entry *entry, struct buf *room)
{
    const char *head = named_def(entry->named);

    if (!entry->has_tail)
        return head;
    size_t head_size = def_size(head);
    const struct tail *tail = tail_after(head, head_size);
    buf_clear(room);
    buf_add(room, head, head_size - 1);
    buf_add(room, tail->items, tail->size - 1);
    return room->data;
}

const char *entry_def(const struct entry *entry)
{
    return entry_def_in(entry, &registry_of(entry)->joined);
}

static void drop_text(struct entry *entry)
{
    if (entry->has_tail) {
        const char *head = named_def(entry->named);
        tails_give_back(&registry_of(entry)->tails, tail_after(head, def_size(head)));
    }
    free(entry->named);
}

void registry_redefine(struct registry *registry, struct entry *entry, char *named)
{
    const char *rest = tails_find_start(named_def(named));
    struct tail *tail = rest ? tails_take(&registry->tails, rest) : NULL;

    drop_text(entry);
    entry->has_tail = tail != NULL;
    entry->named = named;
    if (!tail)
        return;
    size_t size = (size_t)(rest - named);
    entry->named = mem_resize(NULL, size + 1 + sizeof(tail), 1);
    *(char *)mempcpy(entry->named, named, size) = '\0';
    memcpy(entry->named + size + 1, &tail, sizeof(tail));
    free(named);
}

static void entry_destroy(struct entry *entry)
{
    if (entry->activity)
        free(entry->activity->record.pause_reason);
    free(entry->activity);
    drop_text(entry);
    *entry = (struct entry){0};
}

void registry_destroy(struct registry *registry)
{
    for (uint32_t position = 0; position < registry->end; position++)
        entry_destroy(cell(registry, position));
    for (size_t i = 0; i < registry->chunk_count; i++)
        free(registry->chunks[i]);
    free(registry->chunks);
    free(registry->vacant);
    index_destroy(&registry->by_name);
    buf_destroy(&registry->joined);
}

static uint32_t take_position(struct registry *registry)
{
    if (registry->vacant_count > 0)
        return registry->vacant[--registry->vacant_count];
    if (registry->end == registry->chunk_count * CHUNK_ENTRIES) {
        struct chunk *chunk = mem_aligned(CHUNK_BYTES);
        chunk->registry = registry;
        chunk->first = registry->end;
        *ARRAY_PUSH(registry->chunks, registry->chunk_count) = chunk;
    }
    return registry->end++;
}

struct entry *registry_add(struct registry *registry, uint32_t owner, char *named)
{
    uint32_t position = take_position(registry);
    struct entry *entry = cell(registry, position);

    index_add(&registry->by_name, registry_hash(owner, named), position);
    *entry = (struct entry){.owner = owner};
    registry_redefine(registry, entry, named);
    return entry;
}

void registry_remove(struct registry *registry, struct entry *entry)
{
    uint32_t position = registry_position(entry);

    index_remove(&registry->by_name, registry_hash(entry->owner, entry_name(entry)), position);
    entry_destroy(entry);
    *ARRAY_PUSH(registry->vacant, registry->vacant_count) = position;
}

struct entry *registry_find(const struct registry *registry, uint32_t owner, const char *name)
{
    uint64_t hash = registry_hash(owner, name);

    for (uint32_t probe = 0, position; index_next(&registry->by_name, hash, &probe, &position);) {
        struct entry *entry = cell(registry, position);
        if (entry->owner == owner && strcmp(entry_name(entry), name) == 0)
            return entry;
    }
    return NULL;
}

struct entry *registry_at(const struct registry *registry, uint32_t position)
{
    struct entry *entry = position < registry->end ? cell(registry, position) : NULL;

    return entry && entry->named ? entry : NULL;
}

struct entry *registry_next_any(const struct registry *registry, uint32_t *position)
{
    while (*position < registry->end) {
        struct entry *entry = cell(registry, (*position)++);

        if (entry->named)
            return entry;
    }
    return NULL;
}

struct entry *registry_next(const struct registry *registry, uint32_t *position)
{
    struct entry *entry;

    while ((entry = registry_next_any(registry, position)) && entry->gone)
        continue;
    return entry;
}

uint32_t registry_position(const struct entry *entry)
{
    return chunk_of(entry)->first + (uint32_t)(entry - chunk_of(entry)->entries);
}

struct registry *registry_of(const struct entry *entry)
{
    return chunk_of(entry)->registry;
}

uint64_t registry_hash(uint32_t owner, const char *name)
{
    return hash_text(owner, name);
}

struct activity *entry_activity(struct entry *entry)
{
    if (!entry->activity)
        entry->activity = mem_zalloc(sizeof(*entry->activity));
    return entry->activity;
}

const struct record *entry_record(const struct entry *entry)
{
    static const struct record blank;

    return entry->activity ? &entry->activity->record : &blank;
}
