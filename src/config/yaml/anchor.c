#include "config/yaml/anchor.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

struct anchor {
    char *name;
    const struct node *node;
    bool used;
};

static struct anchor *find(const struct anchors *anchors, const char *name)
{
    uint64_t hash = hash_text(0, name);

    for (uint32_t probe = 0, at; index_next(&anchors->by_name, hash, &probe, &at);) {
        if (strcmp(anchors->items[at].name, name) == 0)
            return &anchors->items[at];
    }
    return NULL;
}

void anchors_add(struct anchors *anchors, char *name, const struct node *node)
{
    const struct anchor *hidden = find(anchors, name);
    uint64_t hash = hash_text(0, name);

    if (hidden)
        index_remove(&anchors->by_name, hash, (uint32_t)(hidden - anchors->items));
    index_add(&anchors->by_name, hash, (uint32_t)anchors->count);
    *ARRAY_PUSH(anchors->items, anchors->count) = (struct anchor){name, node, false};
}

const struct node *anchors_use(struct anchors *anchors, const char *name)
{
    struct anchor *anchor = find(anchors, name);

    if (!anchor)
        return NULL;
    anchor->used = true;
    return anchor->node;
}

void anchors_check_used(const struct anchors *anchors, const struct report *report)
{
    for (size_t i = 0; i < anchors->count; i++) {
        const struct anchor *anchor = &anchors->items[i];
        if (!anchor->used && anchor->node->kind == NODE_SCALAR)
            report_warning(report, anchor->node->place,
                           "the word that starts with & is an anchor that nothing uses, and no "
                           "part of the value; if it should be, put quotes around the value");
    }
}

void anchors_destroy(struct anchors *anchors)
{
    for (size_t i = 0; i < anchors->count; i++)
        free(anchors->items[i].name);
    free(anchors->items);
    index_destroy(&anchors->by_name);
    *anchors = (struct anchors){0};
}
