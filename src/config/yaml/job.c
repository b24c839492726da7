#include "config/yaml/job.h"

#include <stdio.h>

#include "base/mem.h"
#include "base/text.h"
#include "job/except.h"

static void warn_if_cut(const struct yamljob *job, const char *key, const struct node *value)
{
    if (value->cut)
        report_warning(job->report, value->place,
                       "%s: YAML takes \" #\" for the start of a comment, and drops the rest; if "
                       "that is part of the value, put quotes around it",
                       key);
}

static bool add_text(struct yamljob *job, enum field_id id, const struct node *node,
                     const char *text)
{
    struct error err;

    if (fields[id].flags & (FIELD_MULTILINE | FIELD_SECRET))
        warn_if_cut(job, fields[id].key, node);
    if (draft_add(&job->draft, id, text, &err))
        return true;
    if ((id == FIELD_SCHEDULE || id == FIELD_ON_CALENDAR) && node->plain && node->in_flow)
        return report_error(job->report, node->place,
                            "%s; inside [] and {} a comma ends a value, so put quotes around each "
                            "expression",
                            err.text);
    return report_error(job->report, node->place, "%s", err.text);
}

static bool check_scalar(const struct yamljob *job, const char *key, const struct node *node)
{
    if (node->kind == NODE_MAPPING || node->kind == NODE_LIST)
        return report_error(job->report, node->place,
                            "%s takes text here, but YAML sees a %s; put quotes around the value",
                            key, node->kind == NODE_LIST ? "list" : "mapping");
    return node->kind == NODE_SCALAR;
}

static bool add_items(struct yamljob *job, enum field_id id, const struct node *list)
{
    const char *key = field_written_key(id);
    bool ok = true;

    for (const struct node *item = list->first; item; item = item->next)
        ok &= check_scalar(job, key, item) && add_text(job, id, item, item->text);
    return ok;
}

static bool add_variable(struct yamljob *job, enum field_id id, const struct node *name)
{
    if (strchr(name->text, '=') || node_is_stray(name))
        return node_refuse_key(name, "a variable's name cannot hold \"=\"; write NAME: VALUE",
                               job->report);
    if (!check_scalar(job, fields[id].key, name->next))
        return false;

    char *pair = mem_printf("%s=%s", name->text, name->next->text);
    bool ok = add_text(job, id, name->next, pair);
    free(pair);
    return ok;
}

/* A calendar's dates may be a list. Each is checked apart, so that an error has the right line. */
static bool add_calendar(struct yamljob *job, const struct node *name)
{
    const struct node *dates = name->next;
    struct buf pair = {0};
    struct dayset set;
    struct error err;
    bool ok = true, is_list = dates->kind == NODE_LIST;

    dayset_init(&set);
    buf_printf(&pair, "%s=", name->text);
    for (const struct node *item = is_list ? dates->first : dates; ok && item;
         item = is_list ? item->next : NULL) {
        if (node_is_null(item))
            continue;
        ok = check_scalar(job, "a calendar", item) &&
             (dayset_add(&set, item->text, &err) ||
              report_error(job->report, item->place, "calendars: %.60s: %s", name->text, err.text));
        for (const char *at = item->text; ok && *at; at++)
            buf_add_char(&pair, *at == '\n' ? ' ' : *at);
        buf_add_str(&pair, is_list && item->next ? " " : "");
    }
    ok = ok && add_text(job, FIELD_CALENDARS, name, pair.data);
    buf_destroy(&pair);
    return ok;
}

static bool add_calendars(struct yamljob *job, const struct node *mapping)
{
    struct map_entries entries;
    bool ok = map_entries_read(&entries, mapping, "calendars", job->report);

    if (entries.count > EXCEPT_CALENDARS_MAX)
        ok =
            report_error(job->report, mapping->place,
                         "the number of calendars exceeds the maximum of %d", EXCEPT_CALENDARS_MAX);
    for (size_t i = 0; ok && i < entries.count; i++)
        ok = add_calendar(job, entries.items[i].key);
    map_entries_destroy(&entries);
    return ok;
}

static bool add_variables(struct yamljob *job, enum field_id id, const struct node *mapping)
{
    struct map_entries entries;
    bool ok = map_entries_read(&entries, mapping, fields[id].key, job->report);

    for (size_t i = 0; i < entries.count; i++)
        ok &= add_variable(job, id, entries.items[i].key);
    map_entries_destroy(&entries);
    return ok;
}

static bool add_words(struct yamljob *job, const struct node *list)
{
    const char *program = list->first->text;

    job->places[FIELD_ARGV] = list->place;
    if (program[0] == '-' || (program[0] != '/' && strchr(program, ' ')))
        report_warning(job->report, list->place,
                       "command: a list runs with no shell, and its first item is the program's "
                       "name alone; put commas between the words, or quotes around a shell line");
    return add_items(job, FIELD_ARGV, list);
}

bool yamljob_add(struct yamljob *job, enum field_id id, const struct node *value)
{
    const struct field *field = &fields[id];

    job->places[id] = value->place;
    if (node_is_null(value) || (value->kind == NODE_LIST && !value->first))
        return add_text(job, id, value, "");
    if (id == FIELD_CALENDARS)
        return add_calendars(job, value);
    if (value->kind == NODE_LIST && id == FIELD_COMMAND)
        return add_words(job, value);
    if (value->kind == NODE_LIST && (field->flags & FIELD_LIST))
        return add_items(job, id, value);
    if (value->kind == NODE_MAPPING && (field->flags & FIELD_PAIRS))
        return add_variables(job, id, value);
    if (value->kind != NODE_SCALAR && !(field->flags & FIELD_MULTILINE))
        return node_mismatch(value, field->key,
                             field->flags & FIELD_LIST ? "a value or a list" : "a single value",
                             job->report);
    return check_scalar(job, field->key, value) && add_text(job, id, value, value->text);
}

/* The first field under a key such as `retry`, or FIELD_NONE. */
static enum field_id find_group(const char *key)
{
    for (enum field_id id = 1; id < FIELD_COUNT; id++) {
        if (fields[id].key[0] == key[0] && key_in_group(fields[id].key, key))
            return id;
    }
    return FIELD_NONE;
}

static bool refuse_key(const struct yamljob *job, const struct node *key, const char *path,
                       struct error *err)
{
    char groups[FIELD_COUNT][32];
    struct suggestion suggestion = {.typed = path};

    for (enum field_id id = 1; id < FIELD_COUNT; id++) {
        const char *dot = strchr(fields[id].key, '.');
        if (dot) {
            snprintf(groups[id], sizeof(groups[id]), "%.*s", (int)(dot - fields[id].key),
                     fields[id].key);
            suggestion_offer(&suggestion, groups[id]);
        }
    }
    if (suggestion.best && key->next->kind == NODE_MAPPING)
        suggestion_fail(&suggestion, "key", err);
    return node_refuse_key(key, err->text, job->report);
}

static bool add_field(struct yamljob *job, const struct node *key, const char *path)
{
    struct error err;

    /* Guessing at a misspelt key is slow. */
    if (report_is_full(job->report))
        return false;

    enum field_id id = field_find(path, &err);
    if (id == FIELD_ARGV)
        return report_error(job->report, key->place,
                            "unknown key \"argv\"; give the list to \"command\"");
    return id ? yamljob_add(job, id, key->next) : refuse_key(job, key, path, &err);
}

static bool add_group(struct yamljob *job, const struct node *key, enum field_id first)
{
    const struct node *value = key->next;
    struct map_entries entries;
    bool ok = true;

    /* This is what is left when the keys under it are commented out. As a null, it would take the
     * job out of its sandbox. */
    if (first == FIELD_SANDBOX && node_is_null(value) && !*value->text)
        return report_error(job->report, key->place, "sandbox has no value; write true or false");
    if (node_is_null(value) || (value->kind == NODE_LIST && !value->first)) {
        for (enum field_id id = first; id < FIELD_COUNT; id++)
            ok &= !key_in_group(fields[id].key, key->text) || yamljob_add(job, id, value);
        return ok;
    }
    if (first == FIELD_SANDBOX && value->kind == NODE_SCALAR)
        return yamljob_add(job, first, value);
    if (first == FIELD_SANDBOX && value->kind == NODE_MAPPING && !value->first)
        return add_text(job, first, value, "true");
    if (value->kind == NODE_SCALAR || value->kind == NODE_LIST)
        return report_error(job->report, value->place, "%s must be a mapping, such as {%s: %s}",
                            key->text, key_in_group(fields[first].key, key->text),
                            fields[first].example);
    ok = map_entries_read(&entries, value, key->text, job->report);
    for (size_t i = 0; i < entries.count; i++) {
        char *path = mem_printf("%s.%s", key->text, entries.items[i].key->text);
        ok &= add_field(job, entries.items[i].key, path);
        free(path);
    }
    map_entries_destroy(&entries);
    return ok;
}

bool yamljob_read(struct yamljob *job, const struct node *mapping, const char *what)
{
    struct map_entries entries;
    bool ok = map_entries_read(&entries, mapping, what, job->report);

    draft_clear(&job->draft);
    for (size_t i = 0; i < entries.count; i++) {
        const struct node *key = entries.items[i].key;
        enum field_id group = find_group(key->text);
        ok &= group ? add_group(job, key, group) : add_field(job, key, key->text);
    }
    map_entries_destroy(&entries);
    return ok;
}
