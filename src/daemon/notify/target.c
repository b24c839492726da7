#include "daemon/notify/target.h"

#include "base/hash.h"
#include "daemon/common/catalog.h"
#include "sys/places.h"

#define DELIVERY_TIMEOUT "30s"

static void put_if_given(struct draft *draft, enum field_id id, const char *value)
{
    if (value)
        draft_put(draft, id, value);
}

void target_pack(const struct notify_target *target, struct draft *draft)
{
    draft_put(draft, notifier_kind_field(target->kind), target->address);
    put_if_given(draft, FIELD_NOTIFY_TO, target->name);
    put_if_given(draft, FIELD_USER, target->user);
    put_if_given(draft, FIELD_NOTIFY_MAIL_FROM, target->mail_from);
    put_if_given(draft, FIELD_DESCRIPTION, target->ping_path);
    put_if_given(draft, FIELD_ENV, target->ping_rid);
    put_if_given(draft, FIELD_QUIET, target->is_default_mail ? "true" : NULL);
}

struct notify_target target_unpack(const char *def)
{
    struct notify_target target = {
        .address = "",
        .name = def_get(def, FIELD_NOTIFY_TO),
        .user = def_get(def, FIELD_USER),
        .mail_from = def_get(def, FIELD_NOTIFY_MAIL_FROM),
        .ping_path = def_get(def, FIELD_DESCRIPTION),
        .ping_rid = def_get(def, FIELD_ENV),
        .is_default_mail = def_get(def, FIELD_QUIET) != NULL,
    };

    for (enum notifier_kind kind = 0; kind < NOTIFIER_KINDS; kind++) {
        const char *address = def_get(def, notifier_kind_field(kind));
        if (address) {
            target.kind = kind;
            target.address = address;
        }
    }
    return target;
}

/* What the notifier is set to now. If it has been removed, the stored address still applies. */
static const char *current_address(struct engine *engine, const struct settings *settings,
                                   const struct notification *notification,
                                   const struct notify_target *target)
{
    const struct entry *entry = catalog_find(engine, notification->owner, notification->job);
    const struct notifier *notifier = NULL;
    const char *address = NULL;

    if (target->name) {
        while ((notifier = settings_find_notifier(settings, target->name,
                                                  notification->owner != OWNER_ADMIN, notifier)))
            address = notifier->kind == target->kind ? notifier->target : address;
    } else if (entry) {
        address = def_get(engine_def(engine, entry), notifier_kind_field(target->kind));
    }
    return address && *address ? address : target->address;
}

static uint64_t hash_of_host(const char *url)
{
    const char *slashes = strstr(url, "//"), *host = slashes ? slashes + 2 : url;
    const char *end = host + strcspn(host, "/?#"), *at = memrchr(host, '@', (size_t)(end - host));

    host = at ? at + 1 : host;
    return hash_bytes(0, host, (size_t)(end - host));
}

struct destination target_destination(struct engine *engine, const struct settings *settings,
                                      const struct notification *notification)
{
    struct notify_target target = target_unpack(notification->def);
    const char *address = target.kind == NOTIFIER_MAIL
                              ? settings->sendmail
                              : current_address(engine, settings, notification, &target);
    bool is_url = target.kind == NOTIFIER_WEBHOOK || target.kind == NOTIFIER_PING;
    uint64_t hash = hash_text(0, address);

    /* One large message must not keep other mail waiting, so sendmail is limited as a host is. */
    if (target.kind == NOTIFIER_MAIL)
        return (struct destination){hash_number(hash, notification->channel), hash};
    return (struct destination){.address = hash, .host = is_url ? hash_of_host(address) : hash};
}

static void draft_sendmail(const char *sendmail, const struct notify_target *target,
                           struct draft *command)
{
    char *copy = mem_strdup(target->address);

    put_if_given(command, FIELD_USER, target->user);
    draft_put(command, FIELD_ARGV, sendmail);
    draft_put(command, FIELD_ARGV, "-i");
    if (target->mail_from) {
        draft_put(command, FIELD_ARGV, "-f");
        draft_put(command, FIELD_ARGV, target->mail_from);
    }
    draft_put(command, FIELD_ARGV, "--");
    for (char *rest = copy; rest;) {
        char *address = strsep(&rest, ",");
        draft_put(command, FIELD_ARGV, address + strspn(address, " "));
    }
    free(copy);
}

/* A `rid` that the URL has already is left as it is. */
static void add_url(struct buf *input, const char *url, const struct notify_target *target)
{
    const char *ping_path = target->ping_path ? target->ping_path : "";
    const char *query = url + strcspn(url, "?#");
    int kept = (int)(query - url) - (*ping_path && query > url && query[-1] == '/');

    buf_printf(input, "%.*s%s%.*s", kept, url, ping_path, (int)strcspn(query, "#"), query);
    if (target->ping_rid && !strstr(query, "?rid=") && !strstr(query, "&rid="))
        buf_printf(input, "%c%s", *query == '?' ? '&' : '?', target->ping_rid);
}

/* The URL goes by stdin, since anybody can read a command line. */
static void draft_request(const char *url, const struct notify_target *target, uint32_t owner,
                          struct draft *command, struct buf *input)
{
    char *helper = places_program("aecron-notify");

    /* A user may send to a shared URL but not see it, and could read it out of a process that
     * ran under their own uid. */
    if (target->name && owner != OWNER_ADMIN)
        draft_put(command, FIELD_USER, "nobody");
    draft_put(command, FIELD_ARGV, helper);
    free(helper);
    add_url(input, url, target);
    buf_printf(input, "\n%s\n",
               target->kind == NOTIFIER_PING ? "text/plain; charset=utf-8" : "application/json");
}

void target_command(struct engine *engine, const struct settings *settings,
                    const struct notification *notification, struct draft *command,
                    struct buf *input)
{
    struct notify_target target = target_unpack(notification->def);

    draft_put(command, FIELD_TIMEOUT, DELIVERY_TIMEOUT);
    draft_put(command, FIELD_KILL_GRACE, "2s");
    draft_put(command, FIELD_MAX_OUTPUT, "1K");
    /* Mail keeps its stored recipients, because its headers name them. */
    if (target.kind == NOTIFIER_MAIL)
        draft_sendmail(settings->sendmail, &target, command);
    else if (target.kind == NOTIFIER_COMMAND)
        draft_put(command, FIELD_COMMAND, current_address(engine, settings, notification, &target));
    else
        draft_request(current_address(engine, settings, notification, &target), &target,
                      notification->owner, command, input);
    buf_add(input, notification->input, notification->input_size);
}
