#include "daemon/notify/target.h"

#include "base/hash.h"
#include "daemon/common/catalog.h"
#include "protocol/post.h"
#include "sys/places.h"

#define DELIVERY_TIMEOUT "30s"
#define STAND_IN "nobody"

static void put_if_given(struct draft *draft, enum field_id id, const char *value)
{
    if (value)
        draft_put(draft, id, value);
}

void target_pack(const struct notify_target *target, struct draft *draft)
{
    draft_put(draft, notifier_kind_field(target->kind), target->address);
    put_if_given(draft, FIELD_NOTIFY_TO, target->name);
    put_if_given(draft, FIELD_STDIN, target->options);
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
        .options = def_get(def, FIELD_STDIN),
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

/* What the notifier is set to now. If it has been removed, the stored target still applies. Mail
 * keeps its stored recipients, because its headers name them. */
static struct notify_target current_target(struct engine *engine, const struct settings *settings,
                                           const struct notification *notification)
{
    struct notify_target target = target_unpack(notification->def);
    const struct entry *entry = catalog_find(engine, notification->owner, notification->job);
    const struct notifier *notifier = NULL;

    if (target.kind == NOTIFIER_MAIL)
        return target;
    if (!target.name) {
        const char *address =
            entry ? def_get(engine_def(engine, entry), notifier_kind_field(target.kind)) : NULL;
        target.address = address && *address ? address : target.address;
        return target;
    }
    while ((notifier = settings_find_notifier(settings, target.name,
                                              notification->owner != OWNER_ADMIN, notifier))) {
        if (notifier->kind == target.kind) {
            target.address = notifier->target;
            target.options = notifier->options;
        }
    }
    return target;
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
    struct notify_target target = current_target(engine, settings, notification);
    const char *address = target.kind == NOTIFIER_MAIL ? settings->sendmail : target.address;
    uint64_t hash = hash_text(0, address);

    /* One large message must not keep other mail waiting, so sendmail is limited as a host is. */
    if (target.kind == NOTIFIER_MAIL)
        return (struct destination){hash_number(hash, notification->channel), hash};
    return (struct destination){.address = target.options ? hash_text(hash, target.options) : hash,
                                .host = notifier_kind_is_url(target.kind) ? hash_of_host(address)
                                                                          : hash};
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

/* The URL goes by stdin, since anybody can read a command line. */
static void draft_request(const struct notify_target *target, uint32_t owner, struct draft *command,
                          struct buf *input)
{
    char *helper = places_program("aecron-notify");

    draft_put(command, FIELD_ARGV, helper);
    free(helper);
    buf_printf(input, "%s\n%s", target->address, target->options ? target->options : "");
    post_add_option(input, POST_PATH, target->ping_path);
    post_add_option(input, POST_QUERY, target->ping_rid);
    /* A user may send to a shared URL but not see it, and could read it out of a process that
     * ran under their own uid. Options may name root's files, which the helper reads first. */
    if (target->name && owner != OWNER_ADMIN) {
        draft_put(command, FIELD_USER, target->options ? "root" : STAND_IN);
        post_add_option(input, POST_USER, target->options ? STAND_IN : NULL);
    }
    buf_printf(input, "%s\n",
               target->kind == NOTIFIER_PING ? "text/plain; charset=utf-8" : "application/json");
}

void target_command(struct engine *engine, const struct settings *settings,
                    const struct notification *notification, struct draft *command,
                    struct buf *input)
{
    struct notify_target target = current_target(engine, settings, notification);

    draft_put(command, FIELD_TIMEOUT, DELIVERY_TIMEOUT);
    draft_put(command, FIELD_KILL_GRACE, "2s");
    draft_put(command, FIELD_MAX_OUTPUT, "1K");
    if (target.kind == NOTIFIER_MAIL)
        draft_sendmail(settings->sendmail, &target, command);
    else if (target.kind == NOTIFIER_COMMAND)
        draft_put(command, FIELD_COMMAND, target.address);
    else
        draft_request(&target, notification->owner, command, input);
    buf_add(input, notification->input, notification->input_size);
}
