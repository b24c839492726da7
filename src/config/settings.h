/* settings.h - the daemon's settings, and the reader of aecrond.yaml and aecrond.d. */
#pragma once

#include "config/access.h"
#include "config/problem.h"
#include "config/settings_bundle.h"
#include "job/field.h"
#include "schedule/zone.h"

/* The numbers are stored in the database: add at the end only. */
enum notifier_kind {
    NOTIFIER_MAIL,
    NOTIFIER_COMMAND,
    NOTIFIER_WEBHOOK,
    NOTIFIER_PING,
    NOTIFIER_KINDS,
};

/* The key of a job that takes the same kind of target. */
enum field_id notifier_kind_field(enum notifier_kind kind);
const char *notifier_kind_name(enum notifier_kind kind);

static inline bool notifier_kind_is_url(enum notifier_kind kind)
{
    return kind == NOTIFIER_WEBHOOK || kind == NOTIFIER_PING;
}

/* One target of a notifier. A notifier with several targets has one entry for each. */
struct notifier {
    char *name;
    enum notifier_kind kind;
    char *target;
    char *options; /* for a URL: lines of protocol/post.h, or NULL */
    bool shared;   /* other users' jobs may name it */
};

void notifier_destroy(struct notifier *notifier);

struct lock_capacity {
    char *name;
    int64_t capacity;
};

struct texts {
    char **items;
    size_t count;
};

struct settings {
    char *defaults; /* a definition with no command and no trigger */
    struct {
        int64_t keep_ms, max_size; /* 90d, 512M */
    } history;
    struct lock_capacity *locks;
    size_t lock_count;
    struct notifier *notifiers;
    size_t notifier_count;
    struct access access;
    struct texts crontab_alerts; /* names of notifiers */
    int64_t max_runs;            /* 4096 */
    int64_t drain_ms;            /* 5s */
    int64_t idle_timeout_ms;     /* of clients; 5m */
    bool system_crontabs;
    bool auto_reload;
    bool journal_output;
    char *sendmail;         /* /usr/sbin/sendmail */
    char *metrics_textfile; /* or NULL */
    struct {
        int64_t max_jobs, max_connections, max_runs; /* 10000, 64, 256 */
    } users;
    struct {
        char *name; /* NULL if there is no cluster */
        struct texts etcd;
        char *host, *ca, *cert, *key, *user, *password;
        int64_t lease_ms, compact_ms;
    } cluster;
};

#define SETTING_NUMBER_MAX 1000000

enum setting_type {
    SETTING_NUMBER,
    SETTING_DURATION,
    SETTING_SIZE,
    SETTING_BOOLEAN,
    SETTING_PATH, /* absolute */
    SETTING_NAME,
    SETTING_TEXT,      /* never repeated in a message */
    SETTING_URLS,      /* one, or a list */
    SETTING_NAMES,     /* the same */
    SETTING_DEFAULTS,  /* the keys of a job */
    SETTING_CALENDARS, /* NAME: [DATE, ...]; they become part of `defaults` */
    SETTING_LOCKS,     /* NAME: N, or NAME: {capacity: N} */
    SETTING_ACCESS,    /* a list of {group, allow, tags} */
    SETTING_NOTIFIERS, /* NAME: {mail, command, webhook, ping, and their options} */
};

struct setting {
    const char *key;     /* "history.keep" is `keep` under `history` */
    const char *initial; /* the default, as it would be written; NULL for none */
    const char *help;
    enum setting_type type;
    int64_t low, high; /* the range of a number; a duration or a size has only `low` */
    size_t offset;     /* in struct settings */
};

/* Every key of the file, ended by one whose `key` is NULL. */
extern const struct setting setting_keys[];
extern const size_t setting_key_count;

/* Parse one value into `member`, which must have the setting's type. */
bool setting_parse(const struct setting *setting, const char *text, void *member,
                   struct error *err);

/* Give every setting its default value. */
void settings_init(struct settings *settings);
void settings_destroy(struct settings *settings);

/* Merge the files of a bundle into initialised settings. After an error, the settings may only be
 * destroyed. */
bool settings_read_bundle(struct settings *settings, const struct buf *bundle, struct zones *zones,
                          struct problems *problems);

int64_t settings_lock_capacity(const struct settings *settings, const char *name);

/* The next target of the notifier with this name after `previous`, which is NULL for the first.
 * A ping is never shared: it names no job, so a user's success would pass for root's. */
const struct notifier *settings_find_notifier(const struct settings *settings, const char *name,
                                              bool shared_only, const struct notifier *previous);
