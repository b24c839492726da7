#include "job/def.h"

#include <assert.h>

#include "base/hash.h"
#include "base/index.h"
#include "base/mem.h"

static_assert(FIELD_COUNT <= 256, "an item has one byte for its field");

size_t def_size(const char *def)
{
    const char *end = def;

    while (*end)
        end += strlen(end) + 1;
    return (size_t)(end - def) + 1;
}

bool def_equal(const char *a, const char *b)
{
    size_t size = def_size(a);

    return size == def_size(b) && memcmp(a, b, size) == 0;
}

const char *def_get(const char *def, enum field_id id)
{
    DEF_EACH (item, def) {
        if (item_field(item) == id)
            return item_value(item);
    }
    return NULL;
}

const char *def_get_either(const char *def, const char *defaults, enum field_id id)
{
    const char *own = def_get(def, id);

    return own ? own : def_get(defaults, id);
}

bool values_include(const char *first, const char *value)
{
    while (first && strcmp(first, value) != 0)
        first = values_next(first);
    return first;
}

bool def_has_value(const char *def, const char *defaults, enum field_id id, const char *value)
{
    return values_include(def_get_either(def, defaults, id), value);
}

const char *values_find_pair(struct values pairs, const char *name)
{
    size_t len = strlen(name);

    VALUES_EACH (pair, pairs) {
        if (strncmp(pair, name, len) == 0 && pair[len] == '=')
            return pair + len + 1;
    }
    return NULL;
}

bool def_has_plain_sandbox(const char *def)
{
    const char *value = def_get(def, FIELD_SANDBOX);

    DEF_EACH (item, def) {
        if (field_implies_sandbox(item_field(item)))
            return false;
    }
    return value && *value;
}

bool def_is_sound(const char *data, size_t size)
{
    enum field_id previous = FIELD_NONE;

    if (size == 0 || data[size - 1] != '\0' || (size > 1 && data[size - 2] != '\0'))
        return false;
    DEF_EACH (item, data) {
        enum field_id id = item_field(item);
        if (id >= FIELD_COUNT || id < previous)
            return false;
        previous = id;
    }
    return def_size(data) == size;
}

uint64_t def_hash(const char *def, unsigned flags)
{
    uint64_t hash = 0;

    DEF_EACH (item, def) {
        if (fields[item_field(item)].flags & flags)
            hash = hash_text(hash, item);
    }
    return hash;
}

struct field_set def_differences(const char *a, const char *b)
{
    struct field_set differing = {0};

    while (*a || *b) {
        if (strcmp(a, b) == 0) {
            b += strlen(b) + 1;
            a += strlen(a) + 1;
            continue;
        }
        const char **first = !*b || (*a && item_field(a) <= item_field(b)) ? &a : &b;
        field_set_add(&differing, item_field(*first));
        *first += strlen(*first) + 1;
    }
    return differing;
}

void draft_destroy(struct draft *draft)
{
    buf_destroy(&draft->items);
    buf_destroy(&draft->def);
    draft->seen = (struct field_set){0};
}

void draft_clear(struct draft *draft)
{
    buf_clear(&draft->items);
    draft->seen = (struct field_set){0};
}

bool draft_has(const struct draft *draft, enum field_id id)
{
    return field_set_has(&draft->seen, id);
}

static void add_item(struct buf *out, const char *item)
{
    buf_add(out, item, strlen(item) + 1);
}

void draft_put(struct draft *draft, enum field_id id, const char *value)
{
    buf_add_char(&draft->items, (char)id);
    add_item(&draft->items, value);
    field_set_add(&draft->seen, id);
}

static bool add_one(struct draft *draft, enum field_id id, const char *value, struct error *err)
{
    int64_t number;

    if (!field_parse(id, value, &number, err))
        return false;
    if (draft->items.len + strlen(value) > DEF_MAX_SIZE)
        return error_set(err, "the job exceeds the maximum of %s", size_rough(DEF_MAX_SIZE).text);
    draft_put(draft, id, value);
    return true;
}

static bool add_each(struct draft *draft, enum field_id id, const char *values, struct error *err)
{
    char *copy = mem_strdup(values), *rest = copy;
    bool ok = true;

    while (ok && rest) {
        char *value = strsep(&rest, ",");
        value += strspn(value, " \t");
        for (size_t len = strlen(value); len > 0 && strchr(" \t", value[len - 1]);)
            value[--len] = '\0';
        ok = *value ? add_one(draft, id, value, err) : error_set(err, "an item is empty");
    }
    free(copy);
    return ok;
}

bool draft_add(struct draft *draft, enum field_id id, const char *value, struct error *err)
{
    const struct field *field = &fields[id];
    bool several = (field->flags & FIELD_COMMAS) && strchr(value, ',');

    if (draft_has(draft, id) && !(field->flags & FIELD_LIST))
        return error_set(err, "%s is given twice", field->key);
    if ((several ? add_each : add_one)(draft, id, value, err))
        return true;
    return error_set(err, "%s: %s", field_written_key(id), err->text);
}

bool draft_add_key(struct draft *draft, const char *key, const char *value, size_t size,
                   struct error *err)
{
    enum field_id id = field_find(key, err);

    if (id == FIELD_NONE)
        return false;
    if (strlen(value) != size)
        return error_set(err, "%s: a NUL byte cannot be passed to a program", key);
    return draft_add(draft, id, value, err);
}

/* How much of an item tells it from others: a pair's name, or else the whole. */
static size_t identity_size(const char *item)
{
    return fields[item_field(item)].flags & FIELD_PAIRS ? 1 + strcspn(item_value(item), "=")
                                                        : strlen(item);
}

/* Append the items of a list, each once. Of NAME=VALUE items, each name gets its last value. */
static void add_distinct(struct buf *out, const char *items, enum field_id id)
{
    struct index names = {0};
    const char **kept = NULL;
    size_t count = 0;

    DEF_EACH (item, items) {
        if (item_field(item) != id || !*item_value(item))
            continue;
        size_t size = identity_size(item);
        uint64_t hash = hash_bytes(0, item, size);
        uint32_t probe = 0, at = 0;
        bool found = false;
        while (kept && !found && index_next(&names, hash, &probe, &at))
            found = strncmp(kept[at], item, size + 1) == 0;
        if (found) {
            kept[at] = item;
        } else {
            index_add(&names, hash, (uint32_t)count);
            *ARRAY_PUSH(kept, count) = item;
        }
    }
    for (size_t i = 0; i < count; i++)
        add_item(out, kept[i]);
    free(kept);
    index_destroy(&names);
}

static void add_values(struct buf *out, const char *items, enum field_id id)
{
    bool may_be_empty = !(fields[id].flags & FIELD_LIST) || id == FIELD_ARGV;
    size_t start = out->len, count = 0;

    DEF_EACH (item, items) {
        if (item_field(item) == id && (may_be_empty || *item_value(item))) {
            add_item(out, item);
            count++;
        }
    }
    /* Only the words of a command mean something when they repeat. */
    if (count > 1 && !may_be_empty) {
        buf_set_len(out, start);
        add_distinct(out, items, id);
    }
}

/* Put in `out` the items of the fields in `present`, by id. */
static void sort_items(struct buf *out, const char *items, const struct field_set *present)
{
    buf_clear(out);
    for (enum field_id id = FIELD_NONE; (id = field_set_next(present, id));) {
        size_t start = out->len;
        add_values(out, items, id);
        if (out->len == start)
            add_item(out, (char[]){(char)id, '\0'});
    }
}

const char *draft_def(struct draft *draft)
{
    sort_items(&draft->def, buf_str(&draft->items), &draft->seen);
    return buf_str(&draft->def);
}

/* What a definition takes from its defaults. */
enum inheritance {
    INHERIT_NAMED_CALENDARS,
    INHERIT_KEYS, /* and the named calendars */
    INHERIT_ALL,
};

static bool is_inherited(const char *item, enum inheritance how, const char *def,
                         const char *defaults)
{
    if (how == INHERIT_ALL || item_field(item) != FIELD_CALENDARS)
        return how != INHERIT_NAMED_CALENDARS;
    const char *name = def_get_either(def, defaults, FIELD_EXCEPT), *calendar = item_value(item);
    size_t len = strcspn(calendar, "=");
    for (; name; name = values_next(name)) {
        if (strncmp(name, calendar, len) == 0 && !name[len])
            return true;
    }
    return false;
}

static void merge(struct buf *out, const char *def, const char *defaults, enum inheritance how)
{
    struct buf items = {0};
    struct field_set present = {0}, overridden = {0};
    unsigned exclusive = 0;

    DEF_EACH (item, def) {
        enum field_id id = item_field(item);
        field_set_add(&present, id);
        if (!(fields[id].flags & FIELD_PAIRS) || !*item_value(item))
            field_set_add(&overridden, id);
        if (field_implies_sandbox(id) && *item_value(item))
            field_set_add(&overridden, FIELD_SANDBOX);
        exclusive |= fields[id].flags & (FIELD_TRIGGER | FIELD_PROGRAM);
    }
    DEF_EACH (item, defaults) {
        enum field_id id = item_field(item);
        if (!field_set_has(&overridden, id) && !(fields[id].flags & exclusive) &&
            is_inherited(item, how, def, defaults)) {
            add_item(&items, item);
            field_set_add(&present, id);
        }
    }
    buf_add(&items, def, def_size(def) - 1);
    sort_items(out, buf_str(&items), &present);
    buf_reserve(out, 0);
    buf_destroy(&items);
}

void def_merge(struct buf *out, const char *def, const char *defaults)
{
    merge(out, def, defaults, INHERIT_KEYS);
}

void def_merge_calendars(struct buf *out, const char *def, const char *defaults)
{
    merge(out, def, defaults, INHERIT_NAMED_CALENDARS);
}

void def_merge_defaults(struct buf *out, const char *def, const char *defaults)
{
    merge(out, def, defaults, INHERIT_ALL);
}

char *named_def_new(const char *name, const char *def)
{
    size_t name_size = strlen(name) + 1, size = def_size(def);
    char *named = mem_resize(NULL, name_size + size, 1);

    memcpy(named, name, name_size);
    memcpy(named + name_size, def, size);
    return named;
}

bool item_is_for_admin(const char *item, const char *owner)
{
    const char *value = item_value(item);

    return (fields[item_field(item)].flags & FIELD_ADMIN) && *value &&
           !(item_field(item) == FIELD_USER && strcmp(value, owner) == 0);
}
