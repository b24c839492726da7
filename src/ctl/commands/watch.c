/* watch. */
#include <fnmatch.h>

#include "base/json.h"
#include "base/mem.h"
#include "ctl/commands/cmd.h"
#include "ctl/view/picture.h"
#include "ctl/view/times.h"
#include "ctl/view/tojson.h"

static void print_message(struct ctl *ctl, json_t *event)
{
    const char *kind = json_text_at(event, "event"),
               *result = json_text_at(json_object_get(event, "run"), "result");

    enum result known = result_find(*result ? result : kind);
    const struct style *style = &ctl->console.style;
    struct buf *out = &ctl->console.out;

    if (ctl->json) {
        tojson_add(out, json_incref(event));
        buf_add_char(out, '\n');
        return;
    }
    buf_printf(
        out, "%s  ",
        times_format(ctl_zone(ctl), ctl_parse_instant(ctl, json_text_at(event, "time")), "%T")
            .text);
    style_add(out, style, known ? picture_colour(known) : COLOUR_NONE, kind);
    style_pad(out, 10 - MIN(strlen(kind), 8));
    style_add(out, style, COLOUR_BOLD, json_text_at(event, "job"));
    if (*json_text_at(event, "job") && *json_text_at(event, "text"))
        buf_add_str(out, "  ");
    console_line(&ctl->console, "%s", json_text_at(event, "text"));
}

static bool is_watched(const struct ctl *ctl, const char *job)
{
    for (size_t i = 0; i < ctl->args.count; i++) {
        if (fnmatch(ctl->args.words[i], job, 0) == 0)
            return true;
    }
    return ctl->args.count == 0;
}

static bool run_watch(struct ctl *ctl)
{
    do {
        if (!client_call(&ctl->client, COMMAND_SUBSCRIBE, "events"))
            continue;
        console_progress(&ctl->console, "Watching; Ctrl-C ends it");
        for (const struct reply *push; client_wait(&ctl->client, CLIENT_NO_TIMEOUT) &&
                                       (push = client_receive(&ctl->client));) {
            const struct reply *message = reply_item(push, 2);
            json_t *event = json_loadb(message->text, message->size, JSON_ALLOW_NUL, NULL);
            if (event && is_watched(ctl, json_text_at(event, "job")))
                print_message(ctl, event);
            json_decref(event);
            if (!console_flush(&ctl->console))
                return true;
        }
    } while (client_await_restart(&ctl->client));
    return false;
}

const struct cmd cmd_watch = {
    .name = "watch",
    .usage = "[GLOB]...",
    .summary = "Print what happens, as it happens",
    .details = "With --json, each line is one object. It waits for a daemon that restarts.",
    .example = "aectl watch 'backup*'",
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .run = run_watch,
};
