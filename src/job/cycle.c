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

struct search {
    cycle_lookup *lookup;
    void *context;
    struct visit *visits;
    size_t count;
    struct index by_name;
};

static uint32_t find(const struct search *search, const char *name)
{
    uint64_t hash = hash_text(0, name);

    for (uint32_t probe = 0, at;
         search->visits && index_next(&search->by_name, hash, &probe, &at);) {
        if (strcmp(search->visits[at].name, name) == 0)
            return at;
    }
    return NO_VISIT;
}

static uint32_t enter(struct search *search, const char *name, uint32_t from)
{
    const char *def = search->lookup(search->context, name);

    index_add(&search->by_name, hash_text(0, name), (uint32_t)search->count);
    *ARRAY_PUSH(search->visits, search->count) =
        (struct visit){name, def ? def_get(def, FIELD_AFTER) : NULL, from, true};
    return (uint32_t)search->count - 1;
}

static bool describe(const struct search *search, uint32_t last, uint32_t first, struct error *err)
{
    struct buf chain = {0};

    for (uint32_t at = last; at != first && chain.len < 400; at = search->visits[at].from)
        buf_printf(&chain, " -> %s", search->visits[at].name);
    error_format(err, 0, "after: these jobs wait for each other in a cycle: %s%s -> %s",
                 search->visits[first].name, buf_str(&chain), search->visits[first].name);
    buf_destroy(&chain);
    return false;
}

static bool explore(struct search *search, const char *name, struct error *err)
{
    for (uint32_t at = enter(search, name, NO_VISIT); at != NO_VISIT;) {
        struct visit *visit = &search->visits[at];
        const char *parent = visit->parent;
        if (!parent) {
            visit->on_path = false;
            at = visit->from;
            continue;
        }
        visit->parent = values_next(parent);
        uint32_t seen = find(search, parent);
        if (seen == NO_VISIT)
            at = enter(search, parent, at);
        else if (search->visits[seen].on_path)
            return describe(search, at, seen, err);
    }
    return true;
}

bool cycle_check(const char *const *names, size_t count, cycle_lookup *lookup, void *context,
                 size_t *culprit, struct error *err)
{
    struct search search = {.lookup = lookup, .context = context};
    bool ok = true;

    for (size_t i = 0; ok && i < count; i++) {
        *culprit = i;
        ok = find(&search, names[i]) != NO_VISIT || explore(&search, names[i], err);
    }
    free(search.visits);
    index_destroy(&search.by_name);
    return ok;
}
