/* Reading the settings files. settings.c has the keys and their values.
 *
 * Each file is read over what the earlier ones gave. A value replaces the earlier value of its key,
 * a lock or a notifier replaces the one of the same name, `defaults` merges key by key, and the
 * rules of `access` add up. */
#include "config/settings.h"

#include <stdio.h>

#include "base/mem.h"
#include "base/text.h"
#include "config/notifiers.h"
#include "config/yaml/job.h"
#include "config/yaml/stream.h"
#include "job/value.h"
#include "schedule/timespec.h"

struct settings_reader {
    struct settings *settings;
    struct zones *zones;
    struct report report;
    struct yamljob job;
    bool *seen; /* for each of setting_keys: this file has given it */
};

typedef void entry_reader(struct settings_reader *reader, const char *parent,
                          const struct node *key);

static void read_value(struct settings_reader *reader, const struct setting *setting,
                       const struct node *value, void *member)
{
    struct error err;

    if (value->kind != NODE_SCALAR)
        node_mismatch(value, setting->key, "a single value", &reader->report);
    else if (!node_is_null(value) && !setting_parse(setting, value->text, member, &err))
        report_add(&reader->report, true, value->place, "%s: %s", setting->key, err.text);
}

static void read_mapping(struct settings_reader *reader, const char *name,
                         const struct node *mapping, entry_reader *read)
{
    struct map_entries entries;

    map_entries_read(&entries, mapping, *name ? name : "the file", &reader->report);
    for (size_t i = 0; i < entries.count; i++)
        read(reader, name, entries.items[i].key);
    map_entries_destroy(&entries);
}

static void refuse_key(struct settings_reader *reader, const struct node *key,
                       const struct suggestion *suggestion)
{
    struct error err;

    suggestion_fail(suggestion, "key", &err);
    node_refuse_key(key, err.text, &reader->report);
}

static bool check_name(struct settings_reader *reader, const struct node *key)
{
    struct error err;

    return value_check_name(key->text, &err) ||
           report_error(&reader->report, key->place, "%s", err.text);
}

/* Catch a bad default here. Otherwise job_check() would report it once for every job. */
static bool check_default(const struct settings_reader *reader, enum field_id id, const char *value,
                          struct error *err)
{
    struct wall instant;

    if (id == FIELD_TIMEZONE)
        return zones_get(reader->zones, value, err);
    if (id == FIELD_EVERY_NTH)
        return error_set(err, "it is only for a job with slots to count");
    if (id == FIELD_QUEUE)
        return error_set(err, "it is only for a job with at");
    return fields[id].type != TYPE_INSTANT ||
           timespec_parse_absolute(value, zones_get(reader->zones, NULL, err), &instant, err);
}

static void merge_defaults(struct settings *settings, const char *def)
{
    struct buf merged = {0};

    def_merge_defaults(&merged, def, settings->defaults);
    free(settings->defaults);
    settings->defaults = buf_take(&merged);
}

static void read_calendars(struct settings_reader *reader, const struct node *mapping)
{
    draft_clear(&reader->job.draft);
    if (!node_is_null(mapping))
        yamljob_add(&reader->job, FIELD_CALENDARS, mapping);
    merge_defaults(reader->settings, draft_def(&reader->job.draft));
}

static void read_defaults(struct settings_reader *reader, const struct node *mapping)
{
    struct yamljob *job = &reader->job;
    struct error err;

    yamljob_read(job, mapping, "defaults");
    const char *def = draft_def(&job->draft);
    DEF_EACH (item, def) {
        enum field_id id = item_field(item);
        const char *value = item_value(item);
        if (fields[id].flags & (FIELD_TRIGGER | FIELD_PROGRAM) || id == FIELD_AFTER_BOOT)
            report_add(&reader->report, true, job->places[id],
                       "the defaults of all jobs cannot say what runs or when");
        else if (*value && !check_default(reader, id, value, &err))
            report_add(&reader->report, true, job->places[id], "%s: %s", fields[id].key, err.text);
    }
    merge_defaults(reader->settings, def);
}

static void read_capacity(struct settings_reader *reader, const struct node *value)
{
    static const struct setting capacity = {
        .key = "capacity", .type = SETTING_NUMBER, .low = 1, .high = SETTING_NUMBER_MAX};
    struct settings *settings = reader->settings;

    read_value(reader, &capacity, value, &settings->locks[settings->lock_count - 1].capacity);
}

static void read_lock_key(struct settings_reader *reader, const char *lock, const struct node *key)
{
    (void)lock;
    if (strcmp(key->text, "capacity") == 0)
        read_capacity(reader, key->next);
    else
        refuse_key(reader, key, &(struct suggestion){.typed = key->text, .best = "capacity"});
}

static void forget_lock(struct settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->lock_count; i++) {
        if (strcmp(settings->locks[i].name, name) == 0) {
            free(settings->locks[i].name);
            settings->locks[i] = settings->locks[--settings->lock_count];
            return;
        }
    }
}

static void read_lock(struct settings_reader *reader, const char *parent, const struct node *key)
{
    struct settings *settings = reader->settings;

    (void)parent;
    if (!check_name(reader, key))
        return;
    forget_lock(settings, key->text);
    *ARRAY_PUSH(settings->locks, settings->lock_count) =
        (struct lock_capacity){mem_strdup(key->text), 1};
    if (key->next->kind == NODE_MAPPING)
        read_mapping(reader, key->text, key->next, read_lock_key);
    else
        read_capacity(reader, key->next);
}

static void read_notifier(struct settings_reader *reader, const char *parent,
                          const struct node *key)
{
    (void)parent;
    if (check_name(reader, key))
        notifiers_read(reader->settings, key, &reader->job);
}

static void read_list(struct settings_reader *reader, const struct setting *setting,
                      const struct node *value, struct texts *list)
{
    while (list->count > 0 && !node_is_null(value))
        free(list->items[--list->count]);
    if (value->kind != NODE_LIST) {
        read_value(reader, setting, value, list);
        return;
    }
    for (const struct node *item = value->first; item; item = item->next)
        read_value(reader, setting, item, list);
}

static void read_setting(struct settings_reader *reader, const struct setting *setting,
                         const struct node *key)
{
    bool *seen = &reader->seen[setting - setting_keys];
    void *member = (char *)reader->settings + setting->offset;

    if (*seen)
        report_add(&reader->report, true, key->place, "%s is given twice", setting->key);
    else if (setting->type == SETTING_DEFAULTS)
        read_defaults(reader, key->next);
    else if (setting->type == SETTING_CALENDARS)
        read_calendars(reader, key->next);
    else if (setting->type == SETTING_ACCESS)
        access_read(&reader->settings->access, key->next, &reader->report);
    else if (setting->type == SETTING_LOCKS)
        read_mapping(reader, setting->key, key->next, read_lock);
    else if (setting->type == SETTING_NOTIFIERS)
        read_mapping(reader, setting->key, key->next, read_notifier);
    else if (setting->type == SETTING_URLS || setting->type == SETTING_NAMES)
        read_list(reader, setting, key->next, member);
    else
        read_value(reader, setting, key->next, member);
    *seen = true;
}

static void refuse_setting(struct settings_reader *reader, const struct node *key, const char *path)
{
    struct suggestion suggestion = {.typed = path};
    struct phrase *groups = mem_resize(NULL, setting_key_count, sizeof(*groups));

    for (size_t i = 0; i < setting_key_count; i++) {
        const char *known = setting_keys[i].key;
        snprintf(groups[i].text, sizeof(groups[i].text), "%.*s", (int)strcspn(known, "."), known);
        suggestion_offer(&suggestion, known);
        suggestion_offer(&suggestion, groups[i].text);
    }
    if (strcmp(path, "jobs") == 0)
        report_add(&reader->report, true, key->place,
                   "jobs do not go in the settings; put them in jobs.d, or name this file with "
                   "--jobs");
    else
        refuse_key(reader, key, &suggestion);
    free(groups);
}

static void read_key(struct settings_reader *reader, const char *group, const struct node *key)
{
    char *path = mem_printf("%s%s%s", group, *group ? "." : "", key->text);
    const struct setting *setting = setting_keys;

    while (setting->key && strcmp(setting->key, path) != 0 && !key_in_group(setting->key, path))
        setting++;
    if (setting->key && key_in_group(setting->key, path))
        read_mapping(reader, path, key->next, read_key);
    else if (setting->key)
        read_setting(reader, setting, key);
    else if (!text_starts_with(path, "x-"))
        refuse_setting(reader, key, path);
    free(path);
}

static bool read_file(struct settings *settings, const struct settings_text *text,
                      struct zones *zones, struct problems *problems)
{
    struct settings_reader reader = {.settings = settings,
                                     .zones = zones,
                                     .report = {text->path, problems, true},
                                     .seen = mem_zalloc(setting_key_count * sizeof(bool))};
    size_t errors = problems->errors;
    struct yaml_stream *stream = stream_new(text->content, text->size, NULL, &reader.report);
    const struct node *root;
    enum stream_item item;

    reader.job.report = &reader.report;
    while ((item = stream_next(stream, &root)) != STREAM_END && item != STREAM_FAILED) {
        if (item == STREAM_DOCUMENT)
            read_mapping(&reader, "", root, read_key);
    }
    stream_free(stream);
    free(reader.seen);
    draft_destroy(&reader.job.draft);
    return item == STREAM_END && problems->errors == errors;
}

static const char *unknown_crontab_notifier(const struct settings *settings)
{
    for (size_t i = 0; i < settings->crontab_alerts.count; i++) {
        if (!settings_find_notifier(settings, settings->crontab_alerts.items[i], false, NULL))
            return settings->crontab_alerts.items[i];
    }
    return NULL;
}

bool settings_read_bundle(struct settings *settings, const struct buf *bundle, struct zones *zones,
                          struct problems *problems)
{
    const char *half_cluster = NULL; /* the file that gave one of the two keys without the other */
    const char *unmet = NULL;        /* the file since which crontab_alerts lacks a notifier */
    struct settings_text text;
    bool ok = true;

    for (size_t offset = 0; settings_bundle_next(bundle, &offset, &text);) {
        ok &= read_file(settings, &text, zones, problems);
        if (!settings->cluster.name == !settings->cluster.etcd.count)
            half_cluster = NULL;
        else if (!half_cluster)
            half_cluster = text.path;
        unmet = !unknown_crontab_notifier(settings) ? NULL : unmet ? unmet : text.path;
    }
    if (ok && unmet)
        problems_add(problems, true, unmet, 0, 0, "crontab_alerts: there is no notifier \"%s\"",
                     unknown_crontab_notifier(settings));
    if (ok && half_cluster)
        problems_add(problems, true, half_cluster, 0, 0,
                     "a cluster needs both cluster.name and cluster.etcd");
    return ok && !unmet && !half_cluster;
}
