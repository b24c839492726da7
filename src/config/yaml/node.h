/* node.h - a piece of a YAML document, and the keys of a mapping once `<<` is applied. */
#pragma once

#include "base/index.h"
#include "config/common/report.h"

enum node_kind {
    NODE_BAD, /* its error has been reported */
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAPPING,
};

struct node {
    enum node_kind kind;
    struct file_position place;
    const char *text;   /* "" unless it is a scalar */
    struct node *first; /* of the items, or of the keys and values in turn */
    struct node *next;
    bool plain;    /* written with no quotes or tag */
    bool in_flow;  /* written inside [] or {}, where a comma ends it */
    bool cut;      /* followed by a " #" that looks more like a part of it than like a comment */
    int height;    /* of the collections in it, itself included */
    size_t weight; /* about its size in bytes, with aliases expanded */
};

/* Nothing, ~ or null. */
bool node_is_null(const struct node *node);

/* Is it the key `<<`? */
bool node_is_merge(const struct node *key);

/* Report that `what` must be `wanted`, and is something else. Gives false. */
bool node_mismatch(const struct node *node, const char *what, const char *wanted,
                   const struct report *report);

/* Is it fit to be a key? If not, that is reported. */
bool node_check_key(const struct node *key, const struct report *report);

/* Is it a key in {} with no value? That is most often the end of a value that holds a comma. */
static inline bool node_is_stray(const struct node *key)
{
    return key->in_flow && key->next->plain && !key->next->text[0];
}

/* Report an unknown key with `message`, unless it is stray and so may be part of a secret.
 * Gives false. */
bool node_refuse_key(const struct node *key, const char *message, const struct report *report);

/* The value of an entry is the `next` of its key. */
struct map_entry {
    const struct node *key;
    const struct node *mapping; /* in which it was written */
};

struct map_entries {
    struct map_entry *items;
    size_t count;
    struct index by_key;
};

/* A mapping's own entries, then those that it merges and lacks. Null is an empty mapping. False if
 * a key is unfit or repeated; the rest are given all the same. `what` names it in messages. */
bool map_entries_read(struct map_entries *entries, const struct node *mapping, const char *what,
                      const struct report *report);
void map_entries_destroy(struct map_entries *entries);
