#include "daemon/common/sources.h"

#include <assert.h>

/* Ids are reused, so they stay near the number of files. A stored one past this is not believed. */
#define ID_MAX (1U << 24)

struct sources {
    struct source **by_id; /* from 1 */
    size_t end;
    uint32_t first_vacant;
    struct source *by_path;
};

void sources_init(struct daemon *daemon)
{
    daemon->sources = mem_zalloc(sizeof(*daemon->sources));
}

static void forget(struct sources *sources, struct source *source)
{
    sources->by_id[source->id] = NULL;
    sources->first_vacant = MIN(sources->first_vacant, source->id);
    assert(sources->by_path);
    HASH_DELETE(hh, sources->by_path, source);
    free(source->path);
    free(source->errors);
    free(source->names);
    free(source);
}

void sources_destroy(struct daemon *daemon)
{
    struct source *source;

    for (uint32_t id = 0; (source = sources_next(daemon, &id));)
        forget(daemon->sources, source);
    free(daemon->sources->by_id);
    free(daemon->sources);
}

static struct source *add(struct sources *sources, uint32_t id, const char *path)
{
    struct source *source = mem_zalloc(sizeof(*source));

    source->id = id;
    source->path = mem_copy(path, strlen(path));
    while (sources->end <= id)
        *ARRAY_PUSH(sources->by_id, sources->end) = NULL;
    sources->by_id[id] = source;
    HASH_ADD_KEYPTR(hh, sources->by_path, source->path, strlen(path), source);
    return source;
}

static void take_saved(void *context, const struct saved_source *saved)
{
    struct daemon *daemon = context;

    if (saved->id == SOURCE_API || saved->id > ID_MAX || sources_get(daemon, saved->id))
        return;
    struct source *source = add(daemon->sources, saved->id, saved->path);
    source->format = saved->format;
    source->owner = saved->owner;
    source->hash = saved->hash;
    source->errors = mem_strdup(saved->errors);
}

void sources_load(struct daemon *daemon)
{
    state_each_source(daemon->store, take_saved, daemon);
}

void sources_count_job(struct daemon *daemon, uint32_t id)
{
    struct source *source = sources_get(daemon, id);

    if (source)
        source->jobs++;
}

void sources_save(struct daemon *daemon, const struct source *source)
{
    state_put_source(daemon->store,
                     &(struct saved_source){source->id, source->path, source->format, source->owner,
                                            source->hash, source->errors});
}

void sources_save_all(struct daemon *daemon)
{
    struct source *source;

    /* Some of their jobs may have gone with the old store. */
    for (uint32_t id = 0; (source = sources_next(daemon, &id));) {
        source->hash = 0;
        sources_save(daemon, source);
    }
}

struct source *sources_get(const struct daemon *daemon, uint32_t id)
{
    return id < daemon->sources->end ? daemon->sources->by_id[id] : NULL;
}

struct source *sources_next(const struct daemon *daemon, uint32_t *id)
{
    while (++*id < daemon->sources->end) {
        if (daemon->sources->by_id[*id])
            return daemon->sources->by_id[*id];
    }
    return NULL;
}

const char *sources_path(const struct daemon *daemon, uint32_t id)
{
    const struct source *source = sources_get(daemon, id);

    return source ? source->path : id == SOURCE_API ? "api" : "a file that has gone";
}

struct source *sources_need(struct daemon *daemon, const char *path)
{
    struct sources *sources = daemon->sources;
    struct source *source;

    HASH_FIND(hh, sources->by_path, path, strlen(path), source);
    if (source)
        return source;
    while (sources->first_vacant == SOURCE_API || sources_get(daemon, sources->first_vacant))
        sources->first_vacant++;
    return add(sources, sources->first_vacant, path);
}

void sources_remove(struct daemon *daemon, struct source *source)
{
    if (source->hash || source->errors || source->jobs)
        state_drop_source(daemon->store, source->id);
    forget(daemon->sources, source);
}
