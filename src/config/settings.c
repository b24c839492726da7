#include "config/settings.h"

#include <stdio.h>

#include "base/mem.h"
#include "base/text.h"
#include "config/stream.h"
#include "config/yamljob.h"
#include "job/value.h"
#include "schedule/timespec.h"

#define MOST 1000000
#define TEXT_MAX_BYTES 4096
#define URLS_MAX 9

#define MEMBER(name) .offset = offsetof(struct settings, name)
#define NUMBER(name, least) .type = SETTING_NUMBER, MEMBER(name), .low = (least), .high = MOST

const struct setting setting_keys[] = {
    {"defaults", NULL, "Keys for each job that lacks them", .type = SETTING_DEFAULTS},
    {"history.keep", "90d", "How long to keep runs and their output", .type = SETTING_DURATION,
     MEMBER(history.keep_ms), .low = SECOND_MS},
    {"history.max_size", "512M", "The size at which the oldest runs are dropped",
     .type = SETTING_SIZE, MEMBER(history.max_size), .low = 64 * KIB},
    {"locks", NULL, "How many runs may hold each named lock at once", .type = SETTING_LOCKS},
    {"notifiers", NULL, "Places to send alerts to, by name", .type = SETTING_NOTIFIERS},
    {"max_runs", "4096", "The most runs at once; further starts wait", NUMBER(max_runs, 1)},
    {"drain", "5s", "How long a stopping daemon waits for runs to end", .type = SETTING_DURATION,
     MEMBER(drain_ms)},
    {"idle_timeout", "5m", "How long a silent client stays connected", .type = SETTING_DURATION,
     MEMBER(idle_timeout_ms), .low = 100},
    {"auto_reload", "true", "Whether to load changed files without being asked",
     .type = SETTING_BOOLEAN, MEMBER(auto_reload)},
    {"system_crontabs", "false", "Whether to run the system's crontabs and anacrontab",
     .type = SETTING_BOOLEAN, MEMBER(system_crontabs)},
    {"sendmail", "/usr/sbin/sendmail", "The program that sends mail", .type = SETTING_PATH,
     MEMBER(sendmail)},
    {"metrics.textfile", NULL, "A file to keep Prometheus metrics in", .type = SETTING_PATH,
     MEMBER(metrics_textfile)},
    {"users.max_jobs", "10000", "The most jobs of each unprivileged user",
     NUMBER(users.max_jobs, 1)},
    {"users.max_connections", "64", "The most connections of each unprivileged user",
     NUMBER(users.max_connections, 1)},
    {"users.max_runs", "256", "The most runs at once of each unprivileged user",
     NUMBER(users.max_runs, 1)},
    {"cluster.name", NULL, "The cluster that this host belongs to", .type = SETTING_NAME,
     MEMBER(cluster.name)},
    {"cluster.etcd", NULL, "The client URLs of etcd's members", .type = SETTING_URLS,
     MEMBER(cluster.etcd)},
    {"cluster.host", NULL, "What the other hosts call this one (its host name)",
     .type = SETTING_NAME, MEMBER(cluster.host)},
    {"cluster.ca", NULL, "The certificate that etcd's own must be signed by", .type = SETTING_PATH,
     MEMBER(cluster.ca)},
    {"cluster.cert", NULL, "A client certificate for etcd", .type = SETTING_PATH,
     MEMBER(cluster.cert)},
    {"cluster.key", NULL, "The key of that certificate", .type = SETTING_PATH, MEMBER(cluster.key)},
    {"cluster.user", NULL, "A user of etcd", .type = SETTING_TEXT, MEMBER(cluster.user)},
    {"cluster.password", NULL, "That user's password", .type = SETTING_TEXT,
     MEMBER(cluster.password)},
    {"cluster.lease", "20s", "How long a run's overlap and lock outlast its host",
     .type = SETTING_DURATION, MEMBER(cluster.lease_ms), .low = 3 * SECOND_MS},
    {"cluster.compact", "1h", "How long etcd keeps old values; 0 leaves that to etcd",
     .type = SETTING_DURATION, MEMBER(cluster.compact_ms)},
    {0},
};

static const struct {
    const char *name;
    enum field_id checked_as;
} notifier_kinds[] = {
    [NOTIFIER_MAIL] = {"mail", FIELD_NOTIFY_MAIL},
    [NOTIFIER_COMMAND] = {"command", FIELD_NOTIFY_COMMAND},
    [NOTIFIER_WEBHOOK] = {"webhook", FIELD_NOTIFY_WEBHOOK},
    [NOTIFIER_PING] = {"ping", FIELD_NOTIFY_PING},
};

struct reading {
    struct settings *settings;
    struct zones *zones;
    struct report report;
    struct yamljob job;
    uint64_t seen; /* a bit for each of setting_keys */
};

typedef void entry_reader(struct reading *reading, const char *parent, const struct node *key);

const char *notifier_kind_name(enum notifier_kind kind)
{
    return notifier_kinds[kind].name;
}

static bool add_url(struct texts *urls, const char *text, struct error *err)
{
    size_t len = strlen(text);

    if (!value_check_url(text, err))
        return false;
    /* These URLs appear in messages. */
    if (strchr(text, '@') || len >= TEXT_MAX_BYTES || !text_is_utf8(text, len))
        return error_set(
            err, "give a host and a port only; the user and password have keys of their own");
    if (urls->count == URLS_MAX)
        return error_set(err, "there may be at most %d", URLS_MAX);
    *ARRAY_PUSH(urls->items, urls->count) = mem_copy(text, len - (text[len - 1] == '/'));
    return true;
}

static bool parse_value(const struct setting *setting, const char *text, void *member,
                        struct error *err)
{
    int64_t *number = member;

    switch (setting->type) {
    case SETTING_NUMBER:
        return number_parse(text, setting->low, setting->high, number, err);
    case SETTING_DURATION:
        return duration_parse(text, number, err) &&
               (*number >= setting->low ||
                error_set(err, "the least is %s", duration_text(setting->low).text));
    case SETTING_SIZE:
        return size_parse(text, number, err) &&
               (*number >= setting->low ||
                error_set(err, "the least is %s", size_rough(setting->low).text));
    case SETTING_BOOLEAN:
        return boolean_parse(text, member, err);
    case SETTING_URLS:
        return add_url(member, text, err);
    default:
        free(*(char **)member);
        *(char **)member = mem_strdup(text);
        if (setting->type == SETTING_NAME)
            return value_check_name(text, err);
        if (!text_is_utf8(text, strlen(text)) || strlen(text) >= TEXT_MAX_BYTES)
            return error_set(err, "it must be text of under %d bytes", TEXT_MAX_BYTES);
        return setting->type == SETTING_TEXT || text[0] == '/' ||
               error_set(err, "the path must start with /");
    }
}

void settings_init(struct settings *settings)
{
    struct error ignored;

    *settings = (struct settings){.defaults = mem_strdup("")};
    for (const struct setting *setting = setting_keys; setting->key; setting++) {
        if (setting->initial)
            parse_value(setting, setting->initial, (char *)settings + setting->offset, &ignored);
    }
}

void settings_destroy(struct settings *settings)
{
    for (size_t i = 0; i < settings->lock_count; i++)
        free(settings->locks[i].name);
    for (size_t i = 0; i < settings->notifier_count; i++) {
        free(settings->notifiers[i].name);
        free(settings->notifiers[i].target);
    }
    free(settings->locks);
    free(settings->notifiers);
    free(settings->defaults);
    for (size_t i = 0; i < settings->cluster.etcd.count; i++)
        free(settings->cluster.etcd.items[i]);
    free(settings->cluster.etcd.items);
    for (const struct setting *setting = setting_keys; setting->key; setting++) {
        if (setting->type == SETTING_PATH || setting->type == SETTING_NAME ||
            setting->type == SETTING_TEXT)
            free(*(char **)((char *)settings + setting->offset));
    }
    *settings = (struct settings){0};
}

static void read_value(struct reading *reading, const struct setting *setting,
                       const struct node *value, void *member)
{
    struct error err;

    if (value->kind != NODE_SCALAR)
        node_mismatch(value, setting->key, "a single value", &reading->report);
    else if (!node_is_null(value) && !parse_value(setting, value->text, member, &err))
        report_add(&reading->report, true, value->place, "%s: %s", setting->key, err.text);
}

static void read_mapping(struct reading *reading, const char *name, const struct node *mapping,
                         entry_reader *read)
{
    struct entries entries;

    entries_read(&entries, mapping, *name ? name : "the file", &reading->report);
    for (size_t i = 0; i < entries.count; i++)
        read(reading, name, entries.items[i].key);
    entries_destroy(&entries);
}

static void refuse_key(struct reading *reading, const struct node *key,
                       const struct suggestion *suggestion)
{
    struct error err;

    suggestion_fail(suggestion, "key", &err);
    node_refuse_key(key, err.text, &reading->report);
}

static bool check_name(struct reading *reading, const struct node *key)
{
    struct error err;

    return value_check_name(key->text, &err) ||
           report_error(&reading->report, key->place, "%s", err.text);
}

/* What only job_check() would find, and then in every job. */
static bool check_default(const struct reading *reading, enum field_id id, const char *value,
                          struct error *err)
{
    struct wall instant;

    if (id == FIELD_TIMEZONE)
        return zones_get(reading->zones, value, err);
    if (id == FIELD_QUEUE)
        return error_set(err, "it is only for a job with at");
    return fields[id].type != TYPE_INSTANT ||
           timespec_parse_absolute(value, zones_get(reading->zones, NULL, err), &instant, err);
}

static void read_defaults(struct reading *reading, const struct node *mapping)
{
    struct yamljob *job = &reading->job;
    struct error err;

    yamljob_read(job, mapping, "defaults");
    const char *def = draft_def(&job->draft);
    DEF_EACH (item, def) {
        enum field_id id = item_field(item);
        const char *value = item_value(item);
        if (fields[id].flags & (FIELD_TRIGGER | FIELD_PROGRAM))
            report_add(&reading->report, true, job->places[id],
                       "the defaults of all jobs cannot say what runs or when");
        else if (*value && !check_default(reading, id, value, &err))
            report_add(&reading->report, true, job->places[id], "%s: %s", fields[id].key, err.text);
    }
    free(reading->settings->defaults);
    reading->settings->defaults = mem_copy(def, def_size(def));
}

static void read_capacity(struct reading *reading, const struct node *value)
{
    static const struct setting capacity = {
        .key = "capacity", .type = SETTING_NUMBER, .low = 1, .high = MOST};
    struct settings *settings = reading->settings;

    read_value(reading, &capacity, value, &settings->locks[settings->lock_count - 1].capacity);
}

static void read_lock_key(struct reading *reading, const char *lock, const struct node *key)
{
    (void)lock;
    if (strcmp(key->text, "capacity") == 0)
        read_capacity(reading, key->next);
    else
        refuse_key(reading, key, &(struct suggestion){.typed = key->text, .best = "capacity"});
}

static void read_lock(struct reading *reading, const char *parent, const struct node *key)
{
    struct settings *settings = reading->settings;

    (void)parent;
    if (!check_name(reading, key))
        return;
    *ARRAY_PUSH(settings->locks, settings->lock_count) =
        (struct lock_capacity){mem_strdup(key->text), 1};
    if (key->next->kind == NODE_MAPPING)
        read_mapping(reading, key->text, key->next, read_lock_key);
    else
        read_capacity(reading, key->next);
}

static void read_target(struct reading *reading, const char *name, const struct node *key)
{
    struct settings *settings = reading->settings;
    struct suggestion suggestion = {.typed = key->text};

    for (enum notifier_kind kind = 0; kind < ARRAY_SIZE(notifier_kinds); kind++) {
        suggestion_offer(&suggestion, notifier_kinds[kind].name);
        if (strcmp(key->text, notifier_kinds[kind].name) != 0)
            continue;
        draft_clear(&reading->job.draft);
        yamljob_add(&reading->job, notifier_kinds[kind].checked_as, key->next);
        DEF_EACH (item, draft_def(&reading->job.draft)) {
            if (*item_value(item))
                *ARRAY_PUSH(settings->notifiers, settings->notifier_count) =
                    (struct notifier){mem_strdup(name), kind, mem_strdup(item_value(item)), false};
        }
        return;
    }
    suggestion_offer(&suggestion, "shared");
    refuse_key(reading, key, &suggestion);
}

static void read_notifier(struct reading *reading, const char *parent, const struct node *key)
{
    static const struct setting sharing = {.key = "shared", .type = SETTING_BOOLEAN};
    struct settings *settings = reading->settings;
    size_t first = settings->notifier_count, errors = reading->report.problems->errors;
    struct entries entries;
    bool shared = false;

    (void)parent;
    if (!check_name(reading, key))
        return;
    entries_read(&entries, key->next, "a notifier", &reading->report);
    for (size_t i = 0; i < entries.count; i++) {
        if (strcmp(entries.items[i].key->text, sharing.key) == 0)
            read_value(reading, &sharing, entries.items[i].key->next, &shared);
        else
            read_target(reading, key->text, entries.items[i].key);
    }
    entries_destroy(&entries);
    for (size_t i = first; i < settings->notifier_count; i++)
        settings->notifiers[i].shared = shared;
    if (settings->notifier_count == first && reading->report.problems->errors == errors)
        report_add(&reading->report, true, key->place,
                   "the notifier \"%s\" needs one of mail, command, webhook and ping", key->text);
}

static void read_setting(struct reading *reading, const struct setting *setting,
                         const struct node *key)
{
    uint64_t bit = UINT64_C(1) << (setting - setting_keys);

    if (reading->seen & bit)
        report_add(&reading->report, true, key->place, "%s is given twice", setting->key);
    else if (setting->type == SETTING_DEFAULTS)
        read_defaults(reading, key->next);
    else if (setting->type == SETTING_LOCKS)
        read_mapping(reading, setting->key, key->next, read_lock);
    else if (setting->type == SETTING_NOTIFIERS)
        read_mapping(reading, setting->key, key->next, read_notifier);
    else if (setting->type == SETTING_URLS && key->next->kind == NODE_LIST)
        for (const struct node *item = key->next->first; item; item = item->next)
            read_value(reading, setting, item, (char *)reading->settings + setting->offset);
    else
        read_value(reading, setting, key->next, (char *)reading->settings + setting->offset);
    reading->seen |= bit;
}

static void refuse_setting(struct reading *reading, const struct node *key, const char *path)
{
    struct suggestion suggestion = {.typed = path};
    struct phrase groups[ARRAY_SIZE(setting_keys)];

    for (size_t i = 0; setting_keys[i].key; i++) {
        const char *known = setting_keys[i].key;
        snprintf(groups[i].text, sizeof(groups[i].text), "%.*s", (int)strcspn(known, "."), known);
        suggestion_offer(&suggestion, known);
        suggestion_offer(&suggestion, groups[i].text);
    }
    if (strcmp(path, "jobs") == 0)
        report_add(&reading->report, true, key->place,
                   "jobs do not go in the settings; put them in jobs.d, or name this file with "
                   "--jobs");
    else
        refuse_key(reading, key, &suggestion);
}

static void read_key(struct reading *reading, const char *group, const struct node *key)
{
    char *path = mem_printf("%s%s%s", group, *group ? "." : "", key->text);
    const struct setting *setting = setting_keys;

    while (setting->key && strcmp(setting->key, path) != 0 && !key_in_group(setting->key, path))
        setting++;
    if (setting->key && key_in_group(setting->key, path))
        read_mapping(reading, path, key->next, read_key);
    else if (setting->key)
        read_setting(reading, setting, key);
    else if (!text_starts_with(path, "x-"))
        refuse_setting(reading, key, path);
    free(path);
}

bool settings_read(struct settings *settings, const char *path, const char *content, size_t size,
                   struct zones *zones, struct problems *problems)
{
    struct reading reading = {
        .settings = settings, .zones = zones, .report = {path, problems, true}};
    struct stream *stream = stream_new(content, size, NULL, &reading.report);
    size_t errors = problems->errors;
    const struct node *root;
    enum stream_item item;

    reading.job.report = &reading.report;
    while ((item = stream_next(stream, &root)) != STREAM_END && item != STREAM_FAILED) {
        if (item == STREAM_DOCUMENT)
            read_mapping(&reading, "", root, read_key);
    }
    if (problems->errors == errors && !settings->cluster.name != !settings->cluster.etcd.count)
        problems_add(problems, true, path, 0, 0,
                     "a cluster needs both cluster.name and cluster.etcd");
    stream_free(stream);
    draft_destroy(&reading.job.draft);
    return item == STREAM_END && problems->errors == errors;
}

int64_t settings_lock_capacity(const struct settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->lock_count; i++) {
        if (strcmp(settings->locks[i].name, name) == 0)
            return settings->locks[i].capacity;
    }
    return 1;
}

const struct notifier *settings_find_notifier(const struct settings *settings, const char *name,
                                              bool shared_only, const struct notifier *previous)
{
    for (size_t i = previous ? (size_t)(previous - settings->notifiers) + 1 : 0;
         i < settings->notifier_count; i++) {
        const struct notifier *notifier = &settings->notifiers[i];
        if (strcmp(notifier->name, name) == 0 && (notifier->shared || !shared_only))
            return notifier;
    }
    return NULL;
}
