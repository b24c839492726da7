#include "daemon/common/sources.h"

#include <assert.h>

#include "base/text.h"
#include "config/spool.h"
#include "store/state.h"

/* Ids are reused, so they stay near the number of files. A stored one past this is not believed. */
#define ID_MAX (1U << 24)

struct sources {
    struct batch *deferred;
    struct source **by_id; /* from 1 */
    size_t end;
    uint32_t first_vacant;
    struct source *by_path;
};

static void on_new_database(void *context, const struct event *event)
{
    (void)event;
    sources_forget_hashes(context);
}

struct sources *sources_new(struct batch *deferred, struct events *events)
{
    struct sources *sources = mem_zalloc(sizeof(*sources));

    sources->deferred = deferred;
    events_subscribe(events, EVENT_BIT(EVENT_NEW_DATABASE), on_new_database, sources);
    return sources;
}

static void forget(struct sources *sources, struct source *source)
{
    sources->by_id[source->id] = NULL;
    sources->first_vacant = MIN(sources->first_vacant, source->id);
    assert(sources->by_path);
    HASH_DELETE(hh, sources->by_path, source);
    free(source->path);
    free(source->errors);
    free(source->traps);
    free(source->timers);
    free(source->names);
    free(source);
}

void sources_free(struct sources *sources)
{
    struct source *source;

    if (!sources)
        return;
    for (uint32_t id = 0; (source = sources_next(sources, &id));)
        forget(sources, source);
    free(sources->by_id);
    free(sources);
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
    struct sources *sources = context;

    if (saved->id == SOURCE_API || saved->id > ID_MAX || sources_get(sources, saved->id))
        return;
    struct source *source = add(sources, saved->id, saved->path);
    source->format = saved->format;
    source->owner = saved->owner;
    source->hash = saved->hash;
    source->errors = mem_strdup(saved->errors);
}

void sources_load(struct sources *sources, struct store *store)
{
    state_each_source(store, take_saved, sources);
}

void sources_count_job(struct sources *sources, uint32_t id)
{
    struct source *source = sources_get(sources, id);

    if (source)
        source->jobs++;
}

/* Traps are not stored, so the next daemon must parse a file that has any. */
void sources_save(struct sources *sources, const struct source *source)
{
    state_put_source(sources->deferred,
                     &(struct saved_source){source->id, source->path, source->format, source->owner,
                                            source->traps ? 0 : source->hash, source->errors});
}

void sources_forget_hashes(struct sources *sources)
{
    struct source *source;

    for (uint32_t id = 0; (source = sources_next(sources, &id));) {
        source->hash = 0;
        sources_save(sources, source);
    }
}

struct source *sources_get(const struct sources *sources, uint32_t id)
{
    return id < sources->end ? sources->by_id[id] : NULL;
}

struct source *sources_next(const struct sources *sources, uint32_t *id)
{
    while (++*id < sources->end) {
        if (sources->by_id[*id])
            return sources->by_id[*id];
    }
    return NULL;
}

const char *sources_path(const struct sources *sources, uint32_t id)
{
    const struct source *source = sources_get(sources, id);

    return source ? source->path : id == SOURCE_API ? "api" : "a file that has gone";
}

struct source *sources_need(struct sources *sources, const char *path)
{
    struct source *source;

    HASH_FIND(hh, sources->by_path, path, strlen(path), source);
    if (source)
        return source;
    while (sources->first_vacant == SOURCE_API || sources_get(sources, sources->first_vacant))
        sources->first_vacant++;
    return add(sources, sources->first_vacant, path);
}

void sources_remove(struct sources *sources, struct source *source)
{
    if (source->hash || source->errors || source->jobs)
        state_drop_source(sources->deferred, source->id);
    forget(sources, source);
}

bool source_is_in_place(const char *path, const char *place)
{
    const char *rest = text_starts_with(path, place) ? path + strlen(place) : NULL;

    return rest && (!*rest || (*rest == '/' && !strchr(rest + 1, '/')));
}

enum cron_file source_cron_file(const struct source *source)
{
    if (!source || !source->system)
        return CRON_FILE_OURS;
    if (source->format != FORMAT_CRONTAB)
        return source->format == FORMAT_ANACRONTAB ? CRON_FILE_ANACRONTAB : CRON_FILE_SYSTEM;
    return text_starts_with(source->path, SPOOL_DEBIAN "/") ? CRON_FILE_DEBIAN_SPOOL
                                                            : CRON_FILE_RED_HAT_SPOOL;
}
