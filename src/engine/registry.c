#include "engine/registry.h"

#include <assert.h>

#include "base/hash.h"

/* A chunk is aligned to its size, so that an entry finds its position and the engine from its own
 * address, and carries neither. */
#define CHUNK_BYTES ((uintptr_t)1 << 18)
#define CHUNK_ENTRIES (CHUNK_BYTES / sizeof(struct entry) - 1)

struct chunk {
    void *context;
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

static void entry_destroy(struct entry *entry)
{
    if (entry->activity)
        free(entry->activity->record.pause_reason);
    free(entry->activity);
    free(entry->named);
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
}

static uint32_t take_position(struct registry *registry)
{
    if (registry->vacant_count > 0)
        return registry->vacant[--registry->vacant_count];
    if (registry->end == registry->chunk_count * CHUNK_ENTRIES) {
        struct chunk *chunk = mem_aligned(CHUNK_BYTES);
        chunk->context = registry->context;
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
    entry->named = named;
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

struct entry *registry_next(const struct registry *registry, uint32_t *position)
{
    while (*position < registry->end) {
        struct entry *entry = cell(registry, (*position)++);
        if (entry->named && !entry->gone)
            return entry;
    }
    return NULL;
}

uint32_t registry_position(const struct entry *entry)
{
    return chunk_of(entry)->first + (uint32_t)(entry - chunk_of(entry)->entries);
}

void *registry_context(const struct entry *entry)
{
    return chunk_of(entry)->context;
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
