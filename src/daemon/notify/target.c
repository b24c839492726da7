#include "daemon/notify/target.h"

#include "sys/places.h"

#define DELIVERY_TIMEOUT "30s"

static void put_if_given(struct draft *draft, enum field_id id, const char *value)
{
    if (value)
        draft_put(draft, id, value);
}

void envelope_pack(const struct envelope *envelope, struct draft *draft)
{
    draft_put(draft, notifier_kind_field(envelope->kind), envelope->target);
    put_if_given(draft, FIELD_NOTIFY_TO, envelope->name);
    put_if_given(draft, FIELD_USER, envelope->user);
    put_if_given(draft, FIELD_NOTIFY_MAIL_FROM, envelope->sender);
    put_if_given(draft, FIELD_DESCRIPTION, envelope->signal);
}

static struct envelope unpack(const char *def)
{
    struct envelope envelope = {
        .target = "",
        .name = def_get(def, FIELD_NOTIFY_TO),
        .user = def_get(def, FIELD_USER),
        .sender = def_get(def, FIELD_NOTIFY_MAIL_FROM),
        .signal = def_get(def, FIELD_DESCRIPTION),
    };

    for (enum notifier_kind kind = 0; kind < NOTIFIER_KINDS; kind++) {
        const char *target = def_get(def, notifier_kind_field(kind));
        if (target) {
            envelope.kind = kind;
            envelope.target = target;
        }
    }
    return envelope;
}

/* What the notifier is set to now. One that has gone still gets the letters that it was due. */
static const char *current_target(struct daemon *daemon, const struct notification *letter,
                                  const struct envelope *envelope)
{
    const struct entry *entry = daemon_find_job(daemon, letter->owner, letter->job);
    const struct notifier *notifier = NULL;
    const char *target = NULL;

    if (envelope->name) {
        while ((notifier = settings_find_notifier(&daemon->settings, envelope->name,
                                                  letter->owner != OWNER_ADMIN, notifier)))
            target = notifier->kind == envelope->kind ? notifier->target : target;
    } else if (entry) {
        target = def_get(engine_def(&daemon->engine, entry), notifier_kind_field(envelope->kind));
    }
    return target && *target ? target : envelope->target;
}

static void draft_sendmail(const char *sendmail, const struct envelope *envelope,
                           struct draft *command)
{
    char *copy = mem_strdup(envelope->target);

    put_if_given(command, FIELD_USER, envelope->user);
    draft_put(command, FIELD_ARGV, sendmail);
    draft_put(command, FIELD_ARGV, "-i");
    if (envelope->sender) {
        draft_put(command, FIELD_ARGV, "-f");
        draft_put(command, FIELD_ARGV, envelope->sender);
    }
    draft_put(command, FIELD_ARGV, "--");
    for (char *rest = copy; rest;) {
        char *address = strsep(&rest, ",");
        draft_put(command, FIELD_ARGV, address + strspn(address, " "));
    }
    free(copy);
}

/* The URL goes by stdin, since anybody can read a command line. */
static void draft_request(const char *url, const struct envelope *envelope, uint32_t owner,
                          struct draft *command, struct buf *input)
{
    const char *signal = envelope->signal ? envelope->signal : "";
    size_t len = strcspn(url, "?#"), kept = len - (*signal && len > 0 && url[len - 1] == '/');
    char *helper = places_program("aecron-notify");

    /* A user may borrow a shared URL, but could read it out of a process of their own. */
    if (envelope->name && owner != OWNER_ADMIN)
        draft_put(command, FIELD_USER, "nobody");
    draft_put(command, FIELD_ARGV, helper);
    free(helper);
    buf_printf(input, "%.*s%s%s\n%s\n", (int)kept, url, signal, url + len,
               envelope->kind == NOTIFIER_PING ? "text/plain; charset=utf-8" : "application/json");
}

void envelope_open(struct daemon *daemon, const struct notification *letter, struct draft *command,
                   struct buf *input)
{
    struct envelope envelope = unpack(letter->def);

    draft_put(command, FIELD_TIMEOUT, DELIVERY_TIMEOUT);
    draft_put(command, FIELD_KILL_GRACE, "2s");
    draft_put(command, FIELD_MAX_OUTPUT, "1K");
    /* Mail keeps its recipients, whom its headers name. */
    if (envelope.kind == NOTIFIER_MAIL)
        draft_sendmail(daemon->settings.sendmail, &envelope, command);
    else if (envelope.kind == NOTIFIER_COMMAND)
        draft_put(command, FIELD_COMMAND, current_target(daemon, letter, &envelope));
    else
        draft_request(current_target(daemon, letter, &envelope), &envelope, letter->owner, command,
                      input);
    buf_add(input, letter->input, letter->input_size);
}
