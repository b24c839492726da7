/* aectl watch, and the way into top.
 *
 * The daemon numbers its events. After a lost connection, watch subscribes again with the last id
 * that it saw, and the daemon first sends the later events that it still holds. In place of any
 * that it no longer holds, the daemon sends one "gap" event. */
#include <fnmatch.h>
#include <unistd.h>

#include "base/json.h"
#include "base/mem.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/selector.h"
#include "ctl/view/picture.h"
#include "ctl/view/times.h"
#include "ctl/view/tojson.h"

#define NO_ID (-1)

static bool is_gap(const json_t *event)
{
    return strcmp(json_text_at(event, "event"), "gap") == 0;
}

static enum colour event_colour(const json_t *event)
{
    const char *name = json_text_at(json_object_get(event, "run"), "result");
    enum result result = result_find(*name ? name : json_text_at(event, "event"));

    if (is_gap(event))
        return COLOUR_YELLOW;
    return result == RESULT_NONE ? COLOUR_NONE : picture_colour(result);
}

static void print_event(struct ctl *ctl, json_t *event)
{
    const char *kind = json_text_at(event, "event"), *job = json_text_at(event, "job"),
               *text = json_text_at(event, "text");
    const struct style *style = &ctl->console.style;
    struct buf *out = &ctl->console.out;

    if (ctl->json) {
        tojson_add(out, json_incref(event));
        buf_add_char(out, '\n');
        return;
    }
    struct wall time = ctl_parse_instant(ctl, json_text_at(event, "time"));
    buf_printf(out, "%-8s  ", time.ms ? times_format(ctl_zone(ctl), time, "%T").text : "-");
    style_add(out, style, event_colour(event), kind);
    style_pad(out, 10 - MIN(strlen(kind), 8));
    style_add(out, style, COLOUR_BOLD, job);
    console_line(&ctl->console, "%s%s", *job && *text ? "  " : "", text);
}

/* A gap is shown whatever the globs, because the lost events may have matched them. */
static bool is_wanted(const struct ctl *ctl, const json_t *event)
{
    for (size_t i = 0; i < ctl->args.count; i++) {
        if (fnmatch(ctl->args.words[i], json_text_at(event, "job"), 0) == 0)
            return true;
    }
    return ctl->args.count == 0 || is_gap(event);
}

static bool subscribe(struct ctl *ctl, int64_t last_id)
{
    struct ctl_request query = query_start(COMMAND_SUBSCRIBE);

    query_add(&query, "events");
    if (selector_has_labels(ctl))
        selector_add(ctl, &query);
    if (last_id != NO_ID) {
        query_add(&query, "AFTER");
        query_add_number(&query, last_id);
    }
    return client_ask(&ctl->client, &query);
}

/* Print events until the connection or the output fails. Events that the globs hide advance
 * `*last_id` too, so that the daemon does not send them again. */
static void follow_events(struct ctl *ctl, int64_t *last_id)
{
    const struct reply *push;

    console_progress(&ctl->console, "Watching; press Ctrl-C to stop");
    while (console_flush(&ctl->console) && client_wait(&ctl->client, CLIENT_NO_TIMEOUT) &&
           (push = client_receive(&ctl->client))) {
        const struct reply *message = reply_item(push, 2);
        json_t *event = json_loadb(message->text, message->size, JSON_ALLOW_NUL, NULL);
        const json_t *id = json_object_get(event, "id");
        if (json_is_integer(id))
            *last_id = json_integer_value(id);
        if (event && is_wanted(ctl, event))
            print_event(ctl, event);
        json_decref(event);
    }
}

static bool run_watch(struct ctl *ctl)
{
    const char *after = ctl_flag(ctl, "after");
    int64_t last_id = NO_ID;

    if (after && !number_parse(after, 0, INT64_MAX, &last_id, &ctl->err))
        return ctl_misuse(ctl, "--after: %s", ctl->err.text);
    for (;;) {
        if (subscribe(ctl, last_id))
            follow_events(ctl, &last_id);
        if (ctl->console.write_error || !client_reconnect(&ctl->client))
            return false;
        if (last_id == NO_ID)
            console_note(&ctl->console, "events may have been missed while disconnected");
    }
}

const struct cmd cmd_watch = {
    .name = "watch",
    .usage = "[SELECTOR] [--after ID]",
    .summary = "Print what happens, as it happens",
    .details = "With --json, each line is one object, which has the event's id. If the daemon "
               "restarts, watch resumes after the last event that it saw. Lost events are "
               "reported as a gap.",
    .example = "aectl watch 'backup*'\naectl watch --json --after 1042",
    .flags =
        CMD_FLAGS({.name = "after",
                   .value = "ID",
                   .help = "Start with the events after this one that the daemon still holds"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_watch,
};

/* The view is a program of its own; see ctl/top. */
static bool run_top(struct ctl *ctl)
{
    if (ctl->json || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return ctl_misuse(ctl, "top needs a terminal, and prints no JSON; use ps, list or watch");
    cmd_hand_over(ctl, &cmd_top, "aecron-top");
    return error_set(&ctl->err, "%s (it is built only with ncursesw)", ctl->err.text);
}

const struct cmd cmd_top = {
    .name = "top",
    .usage = "[SELECTOR]",
    .summary = "Show trouble, runs and what is next on the whole screen",
    .details = "Keys open a job's why, history and live output, and run, pause or kill it. "
               "Press ? for the list, and q to quit.",
    .example = "aectl top\naectl top --tag db",
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_top,
};
