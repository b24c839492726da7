#include "daemon/notify/target.h"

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
}

static struct notify_target unpack(const char *def)
{
    struct notify_target target = {
        .address = "",
        .name = def_get(def, FIELD_NOTIFY_TO),
        .user = def_get(def, FIELD_USER),
        .mail_from = def_get(def, FIELD_NOTIFY_MAIL_FROM),
        .ping_path = def_get(def, FIELD_DESCRIPTION),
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
static void draft_request(const char *url, const struct notify_target *target, uint32_t owner,
                          struct draft *command, struct buf *input)
{
    const char *ping_path = target->ping_path ? target->ping_path : "";
    size_t len = strcspn(url, "?#"), kept = len - (*ping_path && len > 0 && url[len - 1] == '/');
    char *helper = places_program("aecron-notify");

    /* A user may send to a shared URL but not see it, and could read it out of a process that
     * ran under their own uid. */
    if (target->name && owner != OWNER_ADMIN)
        draft_put(command, FIELD_USER, "nobody");
    draft_put(command, FIELD_ARGV, helper);
    free(helper);
    buf_printf(input, "%.*s%s%s\n%s\n", (int)kept, url, ping_path, url + len,
               target->kind == NOTIFIER_PING ? "text/plain; charset=utf-8" : "application/json");
}

void target_command(struct engine *engine, const struct settings *settings,
                    const struct notification *notification, struct draft *command,
                    struct buf *input)
{
    struct notify_target target = unpack(notification->def);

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
