#include "config/yaml/node.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "base/mem.h"

/* Up to this many keys are quicker to compare than to index. */
#define FEW_KEYS 16

bool node_is_null(const struct node *node)
{
    const char *text = node->text;

    return node->plain && (!text[0] || (text[0] == '~' && !text[1]) ||
                           ((text[0] == 'n' || text[0] == 'N') && strcasecmp(text, "null") == 0));
}

bool node_is_merge(const struct node *key)
{
    return key->plain && key->text[0] == '<' && strcmp(key->text, "<<") == 0;
}

bool node_mismatch(const struct node *node, const char *what, const char *wanted,
                   const struct report *report)
{
    static const char *const found[] = {
        [NODE_SCALAR] = "a single value",
        [NODE_LIST] = "a list",
        [NODE_MAPPING] = "a mapping",
    };

    if (node->kind == NODE_SCALAR && strstr(node->text, ":" NO_BREAK_SPACE))
        return report_error(report, node->place,
                            "a no-break space follows a colon; replace it with a plain space");
    /* YAML reads an unquoted {{ x }} as a mapping whose key is a mapping. */
    if (node->kind == NODE_MAPPING && node->first && node->first->kind == NODE_MAPPING)
        return report_error(report, node->place, REPORT_TEMPLATE ", or else needs quotes");
    return node->kind != NODE_BAD && report_error(report, node->place, "%.128s must be %s, not %s",
                                                  what, wanted, found[node->kind]);
}

bool node_check_key(const struct node *key, const struct report *report)
{
    return key->kind == NODE_SCALAR || node_mismatch(key, "a key", "a word", report);
}

bool node_refuse_key(const struct node *key, const char *message, const struct report *report)
{
    if (node_is_stray(key))
        message = "a key has no value; inside {} a comma ends a value, so put quotes around one "
                  "that holds a comma or is empty, and a space after each colon";
    return report_error(report, key->place, "%s", message);
}

static const struct map_entry *find(const struct map_entries *entries, const char *key)
{
    for (size_t i = 0; i < MIN(entries->count, FEW_KEYS); i++) {
        if (strcmp(entries->items[i].key->text, key) == 0)
            return &entries->items[i];
    }
    if (entries->count <= FEW_KEYS)
        return NULL;
    uint64_t hash = hash_text(0, key);
    for (uint32_t probe = 0, at; index_next(&entries->by_key, hash, &probe, &at);) {
        if (strcmp(entries->items[at].key->text, key) == 0)
            return &entries->items[at];
    }
    return NULL;
}

static bool add(struct map_entries *entries, const struct node *key, const struct node *mapping,
                const struct report *report)
{
    const struct map_entry *old = find(entries, key->text);

    if (old)
        return old->mapping != mapping || old->key == key ||
               report_error(report, key->place,
                            "the key \"%.128s\" is repeated; it is also on line %" PRIu32,
                            key->text, old->key->place.line);
    if (entries->count >= FEW_KEYS)
        index_add(&entries->by_key, hash_text(0, key->text), (uint32_t)entries->count);
    *ARRAY_PUSH(entries->items, entries->count) = (struct map_entry){key, mapping};
    return true;
}

static bool gather(struct map_entries *entries, const struct node *mapping, const char *what,
                   const struct report *report)
{
    const struct node *merged = NULL;
    bool ok = true;

    if (mapping->kind != NODE_MAPPING)
        return node_is_null(mapping) ||
               node_mismatch(mapping, what, "a mapping (KEY: VALUE)", report);
    for (const struct node *key = mapping->first; key; key = key->next->next) {
        if (!node_is_merge(key))
            ok &= node_check_key(key, report) && add(entries, key, mapping, report);
        else if (merged)
            ok = report_error(report, key->place, "<< is repeated; write <<: [*first, *second]");
        else
            merged = key->next;
    }
    if (merged && merged->kind != NODE_LIST)
        return gather(entries, merged, "the value of <<", report) && ok;
    for (const struct node *item = merged ? merged->first : NULL; item; item = item->next)
        ok &= gather(entries, item, "an item of <<", report);
    return ok;
}

bool map_entries_read(struct map_entries *entries, const struct node *mapping, const char *what,
                      const struct report *report)
{
    *entries = (struct map_entries){0};
    return gather(entries, mapping, what, report);
}

void map_entries_destroy(struct map_entries *entries)
{
    free(entries->items);
    index_destroy(&entries->by_key);
    *entries = (struct map_entries){0};
}
