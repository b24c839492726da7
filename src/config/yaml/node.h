/* node.h - a node of a YAML document, and the keys of a mapping once `<<` is applied. */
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
    struct node *first; /* the first item; a mapping's items are its keys and values in turn */
    struct node *next;
    bool plain;    /* written with no quotes or tag */
    bool in_flow;  /* written inside [] or {}, where a comma ends it */
    bool cut;      /* a " #" follows that looks like part of the value, not a comment */
    int height;    /* how many levels of collections it holds, itself included */
    size_t weight; /* about its size in bytes, with aliases expanded */
};

/* Is the node empty, ~ or null? */
bool node_is_null(const struct node *node);

/* Is the node the merge key `<<`? */
bool node_is_merge(const struct node *key);

/* Report that `what` must be `wanted`, and is something else. Gives false. */
bool node_mismatch(const struct node *node, const char *what, const char *wanted,
                   const struct report *report);

/* Check that the node can be a key, and report an error if not. */
bool node_check_key(const struct node *key, const struct report *report);

/* Is the node a key in {} with no value? Such a key is most often the rest of an unquoted value
 * that holds a comma. */
static inline bool node_is_stray(const struct node *key)
{
    return key->in_flow && key->next->plain && !key->next->text[0];
}

/* Report an unknown key with `message`, and give false. A stray key gets a message that does not
 * quote it, since it may be part of a secret. */
bool node_refuse_key(const struct node *key, const char *message, const struct report *report);

/* The value of an entry is the `next` of its key. */
struct map_entry {
    const struct node *key;
    const struct node *mapping; /* the mapping in which the key was written */
};

struct map_entries {
    struct map_entry *items;
    size_t count;
    struct index by_key;
};

/* Collect a mapping's own entries, then the merged entries that they do not override. Null is an
 * empty mapping. False if a key is invalid or repeated, but the other entries are still
 * collected. `what` names the mapping in messages. */
bool map_entries_read(struct map_entries *entries, const struct node *mapping, const char *what,
                      const struct report *report);
void map_entries_destroy(struct map_entries *entries);
