#include "job/cycle.h"

#include "base/hash.h"
#include "base/index.h"
#include "base/mem.h"
#include "job/def.h"

#define NO_VISIT UINT32_MAX

/* A depth-first search. The path is a chain of visits, since a chain of jobs may be too long for
 * the C stack. */
struct visit {
    const char *name;
    const char *parent; /* the next value of `after` to follow */
    uint32_t from;
    bool on_path;
};

struct cycle_search {
    cycle_lookup *lookup;
    void *context;
    struct visit *visits;
    size_t count;
    struct index by_name;
    uint32_t at; /* the end of the path */
};

static uint32_t find(const struct cycle_search *search, const char *name)
{
    uint64_t hash = hash_text(0, name);

    for (uint32_t probe = 0, at;
         search->visits && index_next(&search->by_name, hash, &probe, &at);) {
        if (strcmp(search->visits[at].name, name) == 0)
            return at;
    }
    return NO_VISIT;
}

static uint32_t enter(struct cycle_search *search, const char *name, uint32_t from)
{
    const char *def = search->lookup(search->context, name);

    index_add(&search->by_name, hash_text(0, name), (uint32_t)search->count);
    *ARRAY_PUSH(search->visits, search->count) =
        (struct visit){name, def ? def_get(def, FIELD_AFTER) : NULL, from, true};
    return (uint32_t)search->count - 1;
}

static bool describe(const struct cycle_search *search, uint32_t last, uint32_t first,
                     struct error *err)
{
    struct buf chain = {0};
    uint32_t at = last;

    for (; at != first && chain.len < 300; at = search->visits[at].from)
        buf_printf(&chain, " -> %s", search->visits[at].name);
    if (at != first)
        buf_add_str(&chain, " -> ...");
    error_format(err, 0, "after: these jobs wait for each other in a cycle: %s%s -> %s",
                 search->visits[first].name, buf_str(&chain), search->visits[first].name);
    buf_destroy(&chain);
    return false;
}

struct cycle_search *cycle_search_new(cycle_lookup *lookup, void *context)
{
    struct cycle_search *search = mem_zalloc(sizeof(*search));

    *search = (struct cycle_search){.lookup = lookup, .context = context, .at = NO_VISIT};
    return search;
}

void cycle_search_free(struct cycle_search *search)
{
    if (!search)
        return;
    free(search->visits);
    index_destroy(&search->by_name);
    free(search);
}

void cycle_search_from(struct cycle_search *search, const char *name)
{
    if (find(search, name) == NO_VISIT)
        search->at = enter(search, name, NO_VISIT);
}

bool cycle_search_is_busy(const struct cycle_search *search)
{
    return search->at != NO_VISIT;
}

bool cycle_search_step(struct cycle_search *search, const char **member, struct error *err)
{
    struct visit *visit = &search->visits[search->at];
    const char *parent = visit->parent;

    *member = visit->name;
    if (!parent) {
        visit->on_path = false;
        search->at = visit->from;
        return true;
    }
    visit->parent = values_next(parent);
    uint32_t seen = find(search, parent);
    if (seen != NO_VISIT)
        return !search->visits[seen].on_path || describe(search, search->at, seen, err);
    search->at = enter(search, parent, search->at);
    return true;
}
