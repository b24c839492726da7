#include "config/settings.h"

#include <string.h>

#include "base/mem.h"
#include "base/text.h"
#include "job/value.h"

#define TEXT_MAX_BYTES 4096
#define URLS_MAX 9
#define NAMES_MAX 16

#define MEMBER(name) .offset = offsetof(struct settings, name)
#define NUMBER(name, least)                                                                        \
    .type = SETTING_NUMBER, MEMBER(name), .low = (least), .high = SETTING_NUMBER_MAX

const struct setting setting_keys[] = {
    {"defaults", NULL, "Default keys for every job", .type = SETTING_DEFAULTS},
    {"calendars", NULL, "Lists of dates for except, by name", .type = SETTING_CALENDARS},
    {"history.keep", "90d", "How long to keep runs and their output", .type = SETTING_DURATION,
     MEMBER(history.keep_ms), .low = SECOND_MS},
    {"history.max_size", "512M", "The size at which the oldest runs are dropped",
     .type = SETTING_SIZE, MEMBER(history.max_size), .low = 64 * KIB},
    {"locks", NULL, "How many runs may hold each named lock at once", .type = SETTING_LOCKS},
    {"notifiers", NULL, "Places to send alerts to, by name", .type = SETTING_NOTIFIERS},
    {"max_runs", "4096", "The maximum number of runs at once; further starts wait",
     NUMBER(max_runs, 1)},
    {"drain", "5s", "How long a stopping daemon waits for runs to end", .type = SETTING_DURATION,
     MEMBER(drain_ms)},
    {"idle_timeout", "5m", "How long a silent client stays connected", .type = SETTING_DURATION,
     MEMBER(idle_timeout_ms), .low = 100},
    {"auto_reload", "true", "Whether to load changed files without being asked",
     .type = SETTING_BOOLEAN, MEMBER(auto_reload)},
    {"journal_output", "false", "Whether to copy the output of jobs to systemd's journal",
     .type = SETTING_BOOLEAN, MEMBER(journal_output)},
    {"system_crontabs", "false", "Whether to run the system's crontabs and anacrontab",
     .type = SETTING_BOOLEAN, MEMBER(system_crontabs)},
    {"crontab_alerts", NULL, "The notifiers to tell when a crontab's job fails, hangs or recovers",
     .type = SETTING_NAMES, MEMBER(crontab_alerts)},
    {"sendmail", "/usr/sbin/sendmail", "The program that sends mail", .type = SETTING_PATH,
     MEMBER(sendmail)},
    {"metrics.textfile", NULL, "A file to keep Prometheus metrics in", .type = SETTING_PATH,
     MEMBER(metrics_textfile)},
    {"access", NULL, "What the members of groups may do with root's jobs", .type = SETTING_ACCESS},
    {"users.max_jobs", "10000", "The maximum number of jobs for each unprivileged user",
     NUMBER(users.max_jobs, 1)},
    {"users.max_connections", "64", "The maximum number of connections for each unprivileged user",
     NUMBER(users.max_connections, 1)},
    {"users.max_runs", "256", "The maximum number of runs at once for each unprivileged user",
     NUMBER(users.max_runs, 1)},
    {"cluster.name", NULL, "The cluster that this host belongs to", .type = SETTING_NAME,
     MEMBER(cluster.name)},
    {"cluster.etcd", NULL, "The client URLs of etcd's members", .type = SETTING_URLS,
     MEMBER(cluster.etcd)},
    {"cluster.host", NULL, "What the other hosts call this one (its host name)",
     .type = SETTING_NAME, MEMBER(cluster.host)},
    {"cluster.ca", NULL, "The CA certificate that verifies etcd", .type = SETTING_PATH,
     MEMBER(cluster.ca)},
    {"cluster.cert", NULL, "A client certificate for etcd", .type = SETTING_PATH,
     MEMBER(cluster.cert)},
    {"cluster.key", NULL, "The key of the client certificate", .type = SETTING_PATH,
     MEMBER(cluster.key)},
    {"cluster.user", NULL, "A user of etcd", .type = SETTING_TEXT, MEMBER(cluster.user)},
    {"cluster.password", NULL, "The password of the etcd user", .type = SETTING_TEXT,
     MEMBER(cluster.password)},
    {"cluster.lease", "20s",
     "How long a run keeps its overlap claim and lock after its host is lost",
     .type = SETTING_DURATION, MEMBER(cluster.lease_ms), .low = 3 * SECOND_MS},
    {"cluster.compact", "1h", "How long etcd keeps old values; 0 leaves that to etcd",
     .type = SETTING_DURATION, MEMBER(cluster.compact_ms)},
    {0},
};

const size_t setting_key_count = ARRAY_SIZE(setting_keys) - 1;

enum field_id notifier_kind_field(enum notifier_kind kind)
{
    static const enum field_id ids[] = {
        [NOTIFIER_MAIL] = FIELD_NOTIFY_MAIL,
        [NOTIFIER_COMMAND] = FIELD_NOTIFY_COMMAND,
        [NOTIFIER_WEBHOOK] = FIELD_NOTIFY_WEBHOOK,
        [NOTIFIER_PING] = FIELD_NOTIFY_PING,
    };

    return ids[kind];
}

const char *notifier_kind_name(enum notifier_kind kind)
{
    return fields[notifier_kind_field(kind)].key + strlen("notify.");
}

static bool add_url(struct texts *urls, const char *text, struct error *err)
{
    size_t len = strlen(text);

    if (!value_check_url(text, err))
        return false;
    /* These URLs appear in messages, so they must hold no password. */
    if (strchr(text, '@') || len >= TEXT_MAX_BYTES || !text_is_utf8(text, len))
        return error_set(
            err, "give a host and a port only; the user and password have keys of their own");
    if (urls->count == URLS_MAX)
        return error_set(err, "the number of URLs exceeds the maximum of %d", URLS_MAX);
    *ARRAY_PUSH(urls->items, urls->count) = mem_copy(text, len - (text[len - 1] == '/'));
    return true;
}

static bool add_name(struct texts *names, const char *text, struct error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], text) == 0)
            return true;
    }
    if (!value_check_name(text, err))
        return false;
    if (names->count == NAMES_MAX)
        return error_set(err, "the number of names exceeds the maximum of %d", NAMES_MAX);
    *ARRAY_PUSH(names->items, names->count) = mem_strdup(text);
    return true;
}

bool setting_parse(const struct setting *setting, const char *text, void *member, struct error *err)
{
    int64_t *number = member;

    switch (setting->type) {
    case SETTING_NUMBER:
        return number_parse(text, setting->low, setting->high, number, err);
    case SETTING_DURATION:
        return duration_parse(text, number, err) &&
               (*number >= setting->low || error_set(err, "the value is below the minimum of %s",
                                                     duration_text(setting->low).text));
    case SETTING_SIZE:
        return size_parse(text, number, err) &&
               (*number >= setting->low || error_set(err, "the value is below the minimum of %s",
                                                     size_rough(setting->low).text));
    case SETTING_BOOLEAN:
        return boolean_parse(text, member, err);
    case SETTING_URLS:
        return add_url(member, text, err);
    case SETTING_NAMES:
        return add_name(member, text, err);
    default:
        free(*(char **)member);
        *(char **)member = mem_strdup(text);
        if (setting->type == SETTING_NAME)
            return value_check_name(text, err);
        if (!text_is_utf8(text, strlen(text)) || strlen(text) >= TEXT_MAX_BYTES)
            return error_set(err, "the value must be UTF-8 text of under %d bytes", TEXT_MAX_BYTES);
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
            setting_parse(setting, setting->initial, (char *)settings + setting->offset, &ignored);
    }
}

void notifier_destroy(struct notifier *notifier)
{
    free(notifier->name);
    free(notifier->target);
    free(notifier->options);
}

static void destroy_texts(struct texts *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        free(texts->items[i]);
    free(texts->items);
}

void settings_destroy(struct settings *settings)
{
    for (size_t i = 0; i < settings->lock_count; i++)
        free(settings->locks[i].name);
    for (size_t i = 0; i < settings->notifier_count; i++)
        notifier_destroy(&settings->notifiers[i]);
    free(settings->locks);
    free(settings->notifiers);
    free(settings->defaults);
    access_destroy(&settings->access);
    destroy_texts(&settings->cluster.etcd);
    destroy_texts(&settings->crontab_alerts);
    for (const struct setting *setting = setting_keys; setting->key; setting++) {
        if (setting->type == SETTING_PATH || setting->type == SETTING_NAME ||
            setting->type == SETTING_TEXT)
            free(*(char **)((char *)settings + setting->offset));
    }
    *settings = (struct settings){0};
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
        bool is_shared = notifier->shared && notifier->kind != NOTIFIER_PING;
        if (strcmp(notifier->name, name) == 0 && (is_shared || !shared_only))
            return notifier;
    }
    return NULL;
}
