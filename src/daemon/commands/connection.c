/* Commands about the connection, most of them for the sake of Redis clients. */
#include <strings.h>

#include "daemon/commands/commands.h"
#include "daemon/common/reply_map.h"
#include "daemon/observe/watchers.h"

enum answer cmd_echo(struct call *call)
{
    resp_bulk(call->out, call->args[0], call->sizes[0]);
    return ANSWER_GIVEN;
}

enum answer cmd_ping(struct call *call)
{
    if (call->count > 0)
        return cmd_echo(call);
    resp_simple(call->out, "PONG");
    return ANSWER_GIVEN;
}

/* Why the history may be incomplete or old, or NULL. */
static const char *history_warning(const struct call *call)
{
    if (call->parts->live && commit_failure(call->parts->live->commit))
        return "the database cannot be written, so recent runs and their output may be missing; "
               "see: aectl status";
    if (!call->parts->live && call->engine->unrecorded_until.ms)
        return "the database could not be written before aecrond stopped, so the latest runs may "
               "be missing";
    return NULL;
}

enum answer cmd_hello(struct call *call)
{
    struct reply_map map = {0};

    if (call->count > 0 && strcmp(call->args[0], "2") != 0 && strcmp(call->args[0], "3") != 0)
        return call_fail(call, "NOPROTO", "the version of RESP is 2 or 3");
    if (call->count > 0)
        call->out->version = call->args[0][0] - '0';
    reply_map_text(&map, "server", "aecron");
    reply_map_text(&map, "version", PACKAGE_VERSION);
    reply_map_number(&map, "proto", call->out->version == 3 ? 3 : 2, true);
    reply_map_text(&map, "user", owners_name(call->owners, call->owner));
    reply_map_text(&map, "history_warning", history_warning(call));
    reply_map_write(&map, 0, call->out);
    return ANSWER_GIVEN;
}

enum answer cmd_client(struct call *call)
{
    if (strcasecmp(call->args[0], "SETNAME") != 0 && strcasecmp(call->args[0], "SETINFO") != 0)
        return call_fail(call, "ERR", "CLIENT takes only SETNAME and SETINFO");
    return call_ok(call);
}

enum answer cmd_quit(struct call *call)
{
    call->client->state = CLIENT_CLOSING;
    return call_ok(call);
}

enum answer cmd_command(struct call *call)
{
    static const char *const targets[] = {
        [TARGET_DAEMON] = "daemon", [TARGET_CALLER] = "caller",     [TARGET_OWNER] = "user",
        [TARGET_NAME] = "name",     [TARGET_PAST_JOB] = "past_job", [TARGET_JOB] = "job",
        [TARGET_RUN] = "run",
    };

    /* redis-cli asks for COMMAND DOCS as it starts, and expects Redis's own shape or nothing. */
    if (call->count > 0) {
        resp_map(call->out, 0);
        return ANSWER_GIVEN;
    }
    resp_array(call->out, COMMAND_COUNT);
    for (const struct command *command = commands; command < commands + COMMAND_COUNT; command++) {
        struct reply_map map = {0};
        reply_map_text(&map, "name", command->name);
        reply_map_text(&map, "usage", command->usage);
        reply_map_text(&map, "help", command->help);
        reply_map_text(&map, "target", targets[command->target]);
        reply_map_write(&map, 1, call->out);
        resp_text(call->out, "changes");
        resp_bool(call->out, command->flags & COMMAND_CHANGES);
    }
    return ANSWER_GIVEN;
}

enum answer cmd_subscribe(struct call *call)
{
    struct call_options options;

    if (strcmp(call->args[0], "events") != 0)
        return call_fail(call, "INVALID", "the only channel is \"events\"");
    call->args++;
    call->count--;
    if (!call_read_options(call, OPTION(AFTER) | SELECTOR_OPTIONS, &options))
        return ANSWER_GIVEN;
    watchers_add(call->parts->live->watchers, call->client, &options.selector,
                 options.text[OPTION_AFTER] ? options.number[OPTION_AFTER] : WATCH_FROM_NOW);
    resp_push(call->out, 3);
    resp_text(call->out, "subscribe");
    resp_text(call->out, "events");
    resp_int(call->out, 1);
    return ANSWER_GIVEN;
}

enum answer cmd_unsubscribe(struct call *call)
{
    struct attachment *subscription = &call->client->subscription;
    const char *channel = call->count > 0 ? call->args[0] : subscription->data ? "events" : NULL;

    if (channel && strcmp(channel, "events") == 0)
        attachment_release(subscription);
    resp_push(call->out, 3);
    resp_text(call->out, "unsubscribe");
    resp_text(call->out, channel);
    resp_int(call->out, subscription->data != NULL);
    return ANSWER_GIVEN;
}
