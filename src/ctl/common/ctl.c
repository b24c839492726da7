#include "ctl/common/ctl.h"

#include "ctl/view/tojson.h"
#include "schedule/timespec.h"
#include "sys/clock.h"

void ctl_init(struct ctl *ctl, const char *program)
{
    *ctl = (struct ctl){.zones = zones_new(), .now = clock_wall()};
    console_init(&ctl->console, program);
    client_init(&ctl->client, &ctl->console, &ctl->err);
}

int ctl_finish(struct ctl *ctl, bool ok)
{
    if (!ok && ctl->err.text[0] && !ctl->console.write_error)
        console_note(&ctl->console, "%s", ctl->err.text);
    if (!ok && !ctl->status)
        ctl->status = ctl->client.failure == CLIENT_DOWN ? EXIT_NO_DAEMON : EXIT_FAILED;
    client_destroy(&ctl->client);
    args_destroy(&ctl->args);
    zones_free(ctl->zones);
    return console_finish(&ctl->console, ctl->status);
}

bool ctl_fail_quietly(struct ctl *ctl, int status)
{
    ctl->err.text[0] = '\0';
    ctl->status = status;
    return false;
}

bool ctl_carry_on(struct ctl *ctl)
{
    if (ctl->client.failure > CLIENT_REFUSED) {
        ctl->status = EXIT_DONE;
        return false;
    }
    console_note(&ctl->console, "%s", ctl->err.text);
    ctl_fail_quietly(ctl, EXIT_FAILED);
    return true;
}

const char *ctl_flag(const struct ctl *ctl, const char *name)
{
    return args_get(&ctl->args, name);
}

bool ctl_number_flag(struct ctl *ctl, const char *name, int64_t most, int64_t *number)
{
    const char *value = ctl_flag(ctl, name);

    return !value || number_parse(value, 1, most, number, &ctl->err) ||
           ctl_misuse(ctl, "--%s: %s", name, ctl->err.text);
}

bool ctl_time_flag(struct ctl *ctl, const char *name, const struct zone *zone, struct wall *instant)
{
    const char *value = ctl_flag(ctl, name);

    return !value || timespec_parse_any(value, zone, ctl->now, instant, &ctl->err) ||
           error_set(&ctl->err, "--%s: %s", name, ctl->err.text);
}

const struct zone *ctl_zone(struct ctl *ctl)
{
    return zones_get(ctl->zones, NULL, &ctl->err);
}

struct wall ctl_parse_instant(struct ctl *ctl, const char *text)
{
    struct error ignored;
    struct wall instant;

    return *text && timespec_parse_absolute(text, ctl_zone(ctl), &instant, &ignored)
               ? instant
               : (struct wall){0};
}

struct wall ctl_instant(struct ctl *ctl, const struct reply *map, const char *key)
{
    return ctl_parse_instant(ctl, reply_member(map, key)->text);
}

bool ctl_print_json(struct ctl *ctl, const struct reply *reply)
{
    if (reply)
        tojson_print(&ctl->console.out, tojson_reply(reply));
    return reply;
}

bool ctl_check_history(struct ctl *ctl)
{
    const struct reply *hello = client_call(&ctl->client, COMMAND_HELLO, NULL);

    if (hello && reply_member(hello, "history_warning")->size > 0)
        console_note(&ctl->console, "warning: %s", reply_member(hello, "history_warning")->text);
    return hello;
}
