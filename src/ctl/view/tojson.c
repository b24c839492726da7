#include "ctl/view/tojson.h"

#include "base/mem.h"
#include "base/text.h"

/* Enough digits for any decimal that a key takes, and few enough to print 0.1 as "0.1". */
#define PRECISION JSON_REAL_PRECISION(12)

static json_t *from_items(const struct reply *reply)
{
    json_t *whole = reply->type == REPLY_MAP ? json_object() : json_array();
    const char *key = NULL;

    REPLY_EACH (item, reply) {
        if (reply->type != REPLY_MAP)
            json_array_append_new(whole, tojson_reply(item));
        else if (key)
            json_object_set_new(whole, key, tojson_reply(item));
        key = key ? NULL : item->text;
    }
    return whole;
}

json_t *tojson_reply(const struct reply *reply)
{
    switch (reply->type) {
    case REPLY_NULL:
        return json_null();
    case REPLY_NUMBER:
        return json_integer(reply->number);
    case REPLY_BOOLEAN:
        return json_boolean(reply->number);
    case REPLY_ARRAY:
    case REPLY_MAP:
        return from_items(reply);
    default:
        return json_of_bytes(reply->text, reply->size);
    }
}

/* The object under `key`, which is made if it is absent. */
static json_t *child(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

json_t *tojson_value(enum field_id id, const char *value)
{
    if (!*value && id != FIELD_ARGV)
        return json_null();
    switch (fields[id].type) {
    case TYPE_NUMBER:
        return json_integer(field_number(id, value));
    case TYPE_BOOLEAN:
        return json_boolean(field_number(id, value));
    case TYPE_DECIMAL: {
        int64_t thousandths = field_number(id, value);
        return thousandths % 1000 ? json_real((double)thousandths / 1000)
                                  : json_integer(thousandths / 1000);
    }
    default:
        return json_of_text(value);
    }
}

static void add_pair(json_t *pairs, const char *pair)
{
    const char *equals = strchr(pair, '=');

    if (!equals)
        return;
    json_t *name = json_of_bytes(pair, (size_t)(equals - pair));
    json_object_set_new(pairs, json_string_value(name), json_of_text(equals + 1));
    json_decref(name);
}

static void add_item(json_t *object, const char *key, const char *item, bool hide_secrets)
{
    enum field_id id = item_field(item);
    const char *value = item_value(item);
    unsigned flags = fields[id].flags;
    bool lone_trigger =
        (flags & FIELD_TRIGGER) && !json_object_get(object, key) && !values_next(value);

    if (hide_secrets && (flags & FIELD_SECRET) && *value)
        value = FIELD_HIDDEN;
    if (flags & FIELD_PAIRS) {
        add_pair(child(object, key), value);
    } else if (!(flags & FIELD_LIST) || lone_trigger) {
        json_object_set_new(object, key, tojson_value(id, value));
    } else {
        if (!json_object_get(object, key))
            json_object_set_new(object, key, json_array());
        if (*value || id == FIELD_ARGV)
            json_array_append_new(json_object_get(object, key), tojson_value(id, value));
    }
}

json_t *tojson_definition(const char *name, const char *def, bool hide_secrets)
{
    json_t *job = json_object();

    if (name)
        json_object_set_new(job, "name", json_of_text(name));
    DEF_EACH (item, def) {
        enum field_id id = item_field(item);
        bool is_plain = id == FIELD_SANDBOX && def_has_plain_sandbox(def);
        char *group = mem_strdup(is_plain ? fields[id].flag : field_written_key(id)), *key = group;
        strsep(&key, ".");
        add_item(key ? child(job, group) : job, key ? key : group, item, hide_secrets);
        free(group);
    }
    return job;
}

static json_t *position(uint32_t number)
{
    return number ? json_integer(number) : json_null();
}

json_t *tojson_problems(const struct problems *problems)
{
    json_t *all = json_array();

    for (size_t i = 0; i < problems->count; i++) {
        const struct problem *problem = &problems->items[i];
        json_array_append_new(
            all, json_pack("{s:o, s:o, s:o, s:s, s:o}", "file", json_of_text(problem->file), "line",
                           position(problem->line), "column", position(problem->column), "level",
                           problem->is_error ? "error" : "warning", "message",
                           json_of_text(problem->message)));
    }
    return all;
}

static int append(const char *text, size_t size, void *out)
{
    text_escape_unicode(out, text, size);
    return 0;
}

void tojson_add(struct buf *out, json_t *value)
{
    json_dump_callback(value, append, out, JSON_ENCODE_ANY | PRECISION);
    json_decref(value);
}

void tojson_print(struct buf *out, json_t *value)
{
    json_dump_callback(value, append, out, JSON_ENCODE_ANY | PRECISION | JSON_INDENT(2));
    buf_add_char(out, '\n');
    json_decref(value);
}

void tojson_item(struct buf *out, size_t *count)
{
    buf_add_str(out, (*count)++ ? ",\n  " : "[\n  ");
}

void tojson_end(struct buf *out, size_t count)
{
    buf_add_str(out, count ? "\n]\n" : "[]\n");
}
