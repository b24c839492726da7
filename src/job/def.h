/* def.h - a job's definition, packed.
 *
 * It is a run of items, each a field id in one byte and then a value ending in NUL, sorted by id
 * and ended by a zero byte. "" is thus the empty definition. Every reader produces this form, and
 * the daemon, the database and run files keep it. An empty value cancels a default. */
#pragma once

#include <string.h>

#include "base/buf.h"
#include "job/field.h"

#define DEF_MAX_SIZE (512 * KIB)

static inline enum field_id item_field(const char *item)
{
    return (enum field_id)(unsigned char)item[0];
}

static inline const char *item_value(const char *item)
{
    return item + 1;
}

#define DEF_EACH(item, def) for (const char *item = (def); *item; item += strlen(item) + 1)

/* The values of a list key. */
struct values {
    const char *first; /* an item; NULL if the key is absent */
    size_t count;
};

#define VALUES_EACH(value, values)                                                                 \
    for (const char *value = (values).count ? (values).first + 1 : NULL; value;                    \
         value = values_next(value))

static inline const char *values_next(const char *value)
{
    const char *item = value + strlen(value) + 1;

    return *item == value[-1] ? item + 1 : NULL;
}

/* The VALUE of the item NAME=VALUE, or NULL. */
const char *values_find_pair(struct values pairs, const char *name);

/* With its final byte. */
size_t def_size(const char *def);
bool def_equal(const char *a, const char *b);

/* The key's first value, or NULL. */
const char *def_get(const char *def, enum field_id id);

/* The same, but from `defaults` if `def` lacks the key. */
const char *def_get_either(const char *def, const char *defaults, enum field_id id);

/* Is `value` among a key's values? `first` is the first of those, or NULL. */
bool values_include(const char *first, const char *value);

/* Is `value` among the key's values, or among those of `defaults` if `def` lacks the key? */
bool def_has_value(const char *def, const char *defaults, enum field_id id, const char *value);

/* Is sandbox.enabled the only key of its group, so that it can be written `sandbox: true`? */
bool def_has_plain_sandbox(const char *def);

/* Can these bytes, from outside the process, be used as a definition? */
bool def_is_sound(const char *data, size_t size);

/* Of the items whose field has one of `flags`. */
uint64_t def_hash(const char *def, unsigned flags);

/* The fields whose values are not the same in both. */
struct field_set def_differences(const char *a, const char *b);

/* A definition under construction. Zeroed, it is empty. */
struct draft {
    struct buf items; /* in the order given */
    struct buf def;
    struct field_set seen;
};

void draft_destroy(struct draft *draft);
void draft_clear(struct draft *draft);

/* Check a value and add it. The message names the key. A repeat is an error unless the key is a
 * list. A list drops repeated values, and in `env` a later value replaces an earlier one. */
bool draft_add(struct draft *draft, enum field_id id, const char *value, struct error *err);

/* The same by key, for a value that came with its size and so may hold a NUL. */
bool draft_add_key(struct draft *draft, const char *key, const char *value, size_t size,
                   struct error *err);

/* Add a value that is known to be good. */
void draft_put(struct draft *draft, enum field_id id, const char *value);

bool draft_has(const struct draft *draft, enum field_id id);

/* The definition, valid until the draft changes. */
const char *draft_def(struct draft *draft);

/* Put in `out` the definition with `defaults` for the keys that it lacks. `env` and `calendars`
 * merge by name, and of the default calendars only those that `except` names are taken. */
void def_merge(struct buf *out, const char *def, const char *defaults);

/* The same for a job that inherits nothing but calendars. */
void def_merge_calendars(struct buf *out, const char *def, const char *defaults);

/* The same for two sets of defaults, which keep all their calendars. */
void def_merge_defaults(struct buf *out, const char *def, const char *defaults);

/* A name, its NUL and a definition in one block, which the caller frees. Files and the engine hold
 * jobs so. */
char *named_def_new(const char *name, const char *def);

static inline const char *named_def(const char *named)
{
    return named + strlen(named) + 1;
}

/* Does the item set something that a job of the user called `owner` may not? */
bool item_is_for_admin(const char *item, const char *owner);
