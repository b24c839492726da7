/* Any value of a notifier may be a secret, so no message here quotes one. */
#include "config/notifiers.h"

#include <strings.h>

#include "base/mem.h"
#include "base/text.h"
#include "protocol/post.h"

#define VALUE_MAX_BYTES 4096
#define HEADER_NAME_BYTES                                                                          \
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

struct notifier_reader {
    struct settings *settings;
    struct yamljob *job;
    const struct report *report;
    const char *name;
    bool shared;
    const struct node *keys[POST_PATH]; /* of the options that are given */
    struct buf options;
};

static bool is_line(const struct notifier_reader *reader, const char *what,
                    const struct node *value)
{
    size_t size = 0;

    if (value->kind != NODE_SCALAR)
        return node_mismatch(value, what, "a single value", reader->report);
    while ((unsigned char)value->text[size] >= ' ')
        size++;
    return (size > 0 && size < VALUE_MAX_BYTES && !value->text[size]) ||
           report_error(reader->report, value->place,
                        "%s: the value must be one line of 1 to %d bytes", what,
                        VALUE_MAX_BYTES - 1);
}

/* A URL with ${NAME} and no env_file is sent as it is written. */
static void check_variables(const struct notifier_reader *reader, const char *what,
                            const struct node *value, bool is_error)
{
    if (!reader->keys[POST_ENV_FILE] && post_find_variable(value->text))
        report_add(reader->report, is_error, value->place,
                   "%s: nothing fills in ${...}, because the notifier has no env_file", what);
}

static bool check_format(const char *text, struct error *err)
{
    return post_format_named(text) != POST_FORMATS ||
           error_set(err, "the value must be json, slack, discord, teams or ntfy");
}

static bool check_proxy(const char *text, struct error *err)
{
    static const char *const schemes[] = {"http://", "https://", "socks5://", "socks5h://", "${"};

    for (size_t i = 0; i < ARRAY_SIZE(schemes); i++) {
        if (strncasecmp(text, schemes[i], strlen(schemes[i])) == 0)
            return true;
    }
    return error_set(err, "the URL must start with http://, https://, socks5:// or socks5h://");
}

static bool check_path(const char *text, struct error *err)
{
    return text[0] == '/' || error_set(err, "the path must start with /");
}

static void read_header(struct notifier_reader *reader, const struct node *key)
{
    if (!key->text[0] || key->text[strspn(key->text, HEADER_NAME_BYTES)] || node_is_stray(key)) {
        report_add(reader->report, true, key->place, "headers: write each as Name: value");
    } else if (is_line(reader, key->text, key->next)) {
        char *line = mem_printf("%s: %s", key->text, key->next->text);
        check_variables(reader, key->text, key->next, true);
        post_add_option(&reader->options, POST_HEADERS, line);
        free(line);
    }
}

static void read_headers(struct notifier_reader *reader, const struct node *mapping)
{
    struct map_entries entries;

    map_entries_read(&entries, mapping, "headers", reader->report);
    if (entries.count > POST_HEADERS_MAX)
        report_add(reader->report, true, mapping->place,
                   "the number of headers exceeds the maximum of %d", POST_HEADERS_MAX);
    for (size_t i = 0; i < MIN(entries.count, (size_t)POST_HEADERS_MAX); i++)
        read_header(reader, entries.items[i].key);
    map_entries_destroy(&entries);
}

static void read_option(struct notifier_reader *reader, enum post_option option)
{
    static bool (*const checks[POST_PATH])(const char *, struct error *) = {
        [POST_FORMAT] = check_format,
        [POST_PROXY] = check_proxy,
        [POST_CA_FILE] = check_path,
        [POST_ENV_FILE] = check_path,
    };
    const char *name = post_option_names[option];
    const struct node *value = reader->keys[option]->next;
    struct error err;

    if (option == POST_HEADERS) {
        read_headers(reader, value);
    } else if (is_line(reader, name, value)) {
        if (!checks[option](value->text, &err))
            report_add(reader->report, true, value->place, "%s: %s", name, err.text);
        if (option == POST_PROXY)
            check_variables(reader, name, value, true);
        post_add_option(&reader->options, option, value->text);
    }
}

static void add_target(struct notifier_reader *reader, enum notifier_kind kind, const char *target)
{
    bool has_options = notifier_kind_is_url(kind) && reader->options.len > 0;

    *ARRAY_PUSH(reader->settings->notifiers, reader->settings->notifier_count) =
        (struct notifier){.name = mem_strdup(reader->name),
                          .kind = kind,
                          .target = mem_strdup(target),
                          .options = has_options ? mem_strdup(reader->options.data) : NULL,
                          .shared = reader->shared};
}

static void read_target(struct notifier_reader *reader, enum notifier_kind kind,
                        const struct node *value)
{
    const char *name = notifier_kind_name(kind);
    /* The scheme of such a URL is checked once it is filled in. */
    bool is_variable = notifier_kind_is_url(kind) && post_find_variable(value->text) == value->text;

    if (notifier_kind_is_url(kind))
        check_variables(reader, name, value, is_variable);
    if (is_variable) {
        if (is_line(reader, name, value))
            add_target(reader, kind, value->text);
        return;
    }
    draft_clear(&reader->job->draft);
    yamljob_add(reader->job, notifier_kind_field(kind), value);
    DEF_EACH (item, draft_def(&reader->job->draft)) {
        if (*item_value(item))
            add_target(reader, kind, item_value(item));
    }
}

static enum notifier_kind kind_named(const char *name)
{
    enum notifier_kind kind = 0;

    while (kind < NOTIFIER_KINDS && strcmp(name, notifier_kind_name(kind)) != 0)
        kind++;
    return kind;
}

static void read_sharing(struct notifier_reader *reader, const struct node *value)
{
    struct error err;

    if (!node_is_null(value) && is_line(reader, "shared", value) &&
        !boolean_parse(value->text, &reader->shared, &err))
        report_add(reader->report, true, value->place, "shared: %s", err.text);
}

/* Take note of a key that is not a target. */
static void note_key(struct notifier_reader *reader, const struct node *key)
{
    struct suggestion suggestion = {.typed = key->text};
    struct error err;

    if (strcmp(key->text, "shared") == 0) {
        read_sharing(reader, key->next);
        return;
    }
    for (enum post_option option = 0; option < POST_PATH; option++) {
        suggestion_offer(&suggestion, post_option_names[option]);
        if (strcmp(key->text, post_option_names[option]) == 0) {
            reader->keys[option] = node_is_null(key->next) ? NULL : key;
            return;
        }
    }
    for (enum notifier_kind kind = 0; kind < NOTIFIER_KINDS; kind++)
        suggestion_offer(&suggestion, notifier_kind_name(kind));
    suggestion_offer(&suggestion, "shared");
    suggestion_fail(&suggestion, "key", &err);
    node_refuse_key(key, err.text, reader->report);
}

/* The notifier's targets are those from `first` on. */
static void check_targets(const struct notifier_reader *reader, const struct node *key,
                          size_t first)
{
    bool has[NOTIFIER_KINDS] = {false};

    for (size_t i = first; i < reader->settings->notifier_count; i++)
        has[reader->settings->notifiers[i].kind] = true;
    if (first == reader->settings->notifier_count)
        report_add(reader->report, true, key->place,
                   "the notifier \"%s\" needs one of mail, command, webhook and ping", key->text);
    for (enum post_option option = 0; option < POST_PATH; option++) {
        bool suits_ping = option != POST_FORMAT;
        if (reader->keys[option] && !has[NOTIFIER_WEBHOOK] && !(suits_ping && has[NOTIFIER_PING]))
            report_add(reader->report, true, reader->keys[option]->place,
                       "%s is only for a notifier with a webhook%s", post_option_names[option],
                       suits_ping ? " or a ping" : "");
    }
}

static void forget_notifier(struct settings *settings, const char *name)
{
    size_t kept = 0;

    for (size_t i = 0; i < settings->notifier_count; i++) {
        if (strcmp(settings->notifiers[i].name, name) == 0)
            notifier_destroy(&settings->notifiers[i]);
        else
            settings->notifiers[kept++] = settings->notifiers[i];
    }
    settings->notifier_count = kept;
}

void notifiers_read(struct settings *settings, const struct node *key, struct yamljob *job)
{
    struct notifier_reader reader = {settings, job, job->report, .name = key->text};
    size_t errors = reader.report->problems->errors;
    struct map_entries entries;

    forget_notifier(settings, key->text);
    size_t first = settings->notifier_count;
    map_entries_read(&entries, key->next, "a notifier", reader.report);
    for (size_t i = 0; i < entries.count; i++) {
        if (kind_named(entries.items[i].key->text) == NOTIFIER_KINDS)
            note_key(&reader, entries.items[i].key);
    }
    for (enum post_option option = 0; option < POST_PATH; option++) {
        if (reader.keys[option])
            read_option(&reader, option);
    }
    for (size_t i = 0; i < entries.count; i++) {
        enum notifier_kind kind = kind_named(entries.items[i].key->text);
        if (kind != NOTIFIER_KINDS)
            read_target(&reader, kind, entries.items[i].key->next);
    }
    if (reader.report->problems->errors == errors)
        check_targets(&reader, key, first);
    map_entries_destroy(&entries);
    buf_destroy(&reader.options);
}
