#include "engine/registry.h"

#include <assert.h>

#include "base/hash.h"

/* A chunk is aligned to its size, so that an entry finds its position and the registry from its own
 * address, and carries neither. */
#define CHUNK_BYTES ((uintptr_t)1 << 18)
#define CHUNK_ENTRIES (CHUNK_BYTES / sizeof(struct entry) - 1)

/* A shorter tail costs more to share than to repeat. */
#define TAIL_MIN_BYTES 24

/* A tail's block starts with the number of jobs that have it. */
#define TAIL_HEADER sizeof(uint32_t)

struct registry_chunk {
    struct registry *registry;
    uint32_t first;
    struct entry entries[CHUNK_ENTRIES];
};
static_assert(sizeof(struct registry_chunk) <= CHUNK_BYTES,
              "the header fits in place of one entry");

static const struct registry_chunk *chunk_of(const struct entry *entry)
{
    return (const struct registry_chunk *)((uintptr_t)entry & ~(CHUNK_BYTES - 1));
}

static struct entry *cell(const struct registry *registry, uint32_t position)
{
    return &registry->chunks[position / CHUNK_ENTRIES]->entries[position % CHUNK_ENTRIES];
}

const char *entry_name(const struct entry *entry)
{
    return slab_at(&registry_of(entry)->texts, entry->text);
}

const char *entry_def_in(const struct entry *entry, struct buf *room)
{
    const struct slab *texts = &registry_of(entry)->texts;
    const char *name = entry_name(entry), *head = named_def(name);

    if (!entry->tail)
        return head;
    buf_clear(room);
    buf_add(room, head, slab_size(texts, entry->text) - (size_t)(head - name));
    buf_add(room, slab_at(texts, entry->tail) + TAIL_HEADER,
            slab_size(texts, entry->tail) - TAIL_HEADER);
    return room->data;
}

const char *entry_def(const struct entry *entry)
{
    return entry_def_in(entry, &registry_of(entry)->joined);
}

/* Where the tail of `def` starts, or NULL if the definition is better kept whole. */
static const char *find_tail(const char *def)
{
    DEF_EACH (item, def) {
        /* A search through `after` uses many definitions at once, so they cannot be joined. */
        if (item_field(item) == FIELD_AFTER)
            break;
        if (item_field(item) > FIELD_ARGV)
            return def_size(item) > TAIL_MIN_BYTES ? item : NULL;
    }
    return NULL;
}

/* Returns the new count. */
static uint32_t count_tail_user(struct registry *registry, uint32_t tail, int sign)
{
    char *header = slab_at(&registry->texts, tail);
    uint32_t users;

    memcpy(&users, header, TAIL_HEADER);
    users += (uint32_t)sign;
    memcpy(header, &users, TAIL_HEADER);
    return users;
}

static uint32_t take_tail(struct registry *registry, const char *items)
{
    struct slab *texts = &registry->texts;
    size_t size = def_size(items);
    uint64_t hash = hash_bytes(0, items, size);
    uint32_t tail;

    for (uint32_t probe = 0; index_next(&registry->tails, hash, &probe, &tail);) {
        if (def_equal(slab_at(texts, tail) + TAIL_HEADER, items)) {
            count_tail_user(registry, tail, +1);
            return tail;
        }
    }
    tail = slab_take(texts, TAIL_HEADER + size);
    memcpy(mempcpy(slab_at(texts, tail), &(uint32_t){1}, TAIL_HEADER), items, size);
    index_add(&registry->tails, hash, tail);
    return tail;
}

static void drop_text(struct registry *registry, const struct entry *entry)
{
    if (entry->text)
        slab_give_back(&registry->texts, entry->text);
    if (!entry->tail || count_tail_user(registry, entry->tail, -1) > 0)
        return;
    const char *items = slab_at(&registry->texts, entry->tail) + TAIL_HEADER;
    index_remove(&registry->tails, hash_bytes(0, items, def_size(items)), entry->tail);
    slab_give_back(&registry->texts, entry->tail);
}

void registry_redefine(struct registry *registry, struct entry *entry, char *named)
{
    const char *def = named_def(named), *rest = find_tail(def);
    size_t size = (size_t)((rest ? rest : def + def_size(def)) - named);
    uint32_t tail = rest ? take_tail(registry, rest) : 0;
    uint32_t text = slab_take(&registry->texts, size);

    memcpy(slab_at(&registry->texts, text), named, size);
    drop_text(registry, entry);
    entry->text = text;
    entry->tail = tail;
    free(named);
}

static void entry_destroy(struct entry *entry)
{
    if (entry->activity) {
        free(entry->activity->record.pause_reason);
        free(entry->activity->record.former_parents);
    }
    free(entry->activity);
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
    index_destroy(&registry->tails);
    slab_destroy(&registry->texts);
    buf_destroy(&registry->joined);
}

static uint32_t take_position(struct registry *registry)
{
    if (registry->vacant_count > 0)
        return registry->vacant[--registry->vacant_count];
    if (registry->end == registry->chunk_count * CHUNK_ENTRIES) {
        struct registry_chunk *chunk = mem_aligned(CHUNK_BYTES);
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

void registry_rename(struct registry *registry, struct entry *entry, const char *name)
{
    uint32_t position = registry_position(entry);

    index_remove(&registry->by_name, registry_hash(entry->owner, entry_name(entry)), position);
    index_add(&registry->by_name, registry_hash(entry->owner, name), position);
    registry_redefine(registry, entry, named_def_new(name, entry_def(entry)));
}

void registry_remove(struct registry *registry, struct entry *entry)
{
    uint32_t position = registry_position(entry);

    index_remove(&registry->by_name, registry_hash(entry->owner, entry_name(entry)), position);
    drop_text(registry, entry);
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

    return entry && entry->text ? entry : NULL;
}

struct entry *registry_next_any(const struct registry *registry, uint32_t *position)
{
    while (*position < registry->end) {
        struct entry *entry = cell(registry, (*position)++);

        if (entry->text)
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
