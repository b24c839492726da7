#include "daemon/observe/watchers.h"

#include <inttypes.h>

#include "daemon/common/reply_map.h"
#include "daemon/observe/log.h"
#include "daemon/server/server.h"
#include "daemon/server/viewer.h"

struct watchers {
    struct backlog *backlog;
    struct owners *owners;
    struct list all;
};

struct event_reader {
    struct list_node node;
    struct watchers *watchers;
    struct client *client;
    struct selector *selector; /* or NULL for all events */
    int64_t last_id;           /* that it has been sent, or has been passed over for it */
};

struct watchers *watchers_new(struct backlog *backlog, struct owners *owners)
{
    struct watchers watchers = {backlog, owners, {0}};

    return mem_copy(&watchers, sizeof(watchers));
}

void watchers_free(struct watchers *watchers)
{
    free(watchers);
}

static void tell_backlog_what_is_wanted(const struct watchers *watchers)
{
    int64_t *wanted_from = &watchers->backlog->wanted_from;

    *wanted_from = INT64_MAX;
    LIST_EACH (reader, &watchers->all, struct event_reader, node.link)
        *wanted_from = MIN(*wanted_from, reader->last_id + 1);
}

static void release(void *data)
{
    struct event_reader *reader = data;

    list_node_move(&reader->node, NULL);
    tell_backlog_what_is_wanted(reader->watchers);
    selector_free(reader->selector);
    free(reader);
}

void watchers_add(struct watchers *watchers, struct client *client, const struct selector *selector,
                  int64_t after)
{
    struct backlog *backlog = watchers->backlog;

    if (client->subscription.data && after == WATCH_FROM_NOW)
        return;
    attachment_release(&client->subscription);
    if (after == 0)
        after = backlog->database->event_origin;
    struct event_reader *reader = mem_zalloc(sizeof(*reader));
    *reader = (struct event_reader){
        .watchers = watchers,
        .client = client,
        .selector = selector->count ? selector_copy(selector) : NULL,
        .last_id = after == WATCH_FROM_NOW ? backlog_last_id(backlog) : after,
    };
    list_node_move(&reader->node, &watchers->all);
    client->subscription = (struct attachment){reader, release};
    tell_backlog_what_is_wanted(watchers);
    if (backlog->unpublished > 0)
        commit_need(backlog->commit, LEDGER_SOON);
}

static json_t *json_of_event(const struct event_reader *reader, const struct logged_event *event)
{
    struct engine *engine = reader->watchers->backlog->database->engine;
    struct owners *owners = reader->watchers->owners;
    uint32_t viewer = reader->client->owner;
    struct reply_map map = {0}, run;
    struct buf text = {0};

    if (event->job)
        owners_reference(owners, viewer, event->owner, event->job, &map.reference);
    if (event->row) {
        event_log_describe_run(&text, event->row);
        reply_map_of_row(&run, engine, owners, viewer, event->row, event->job);
    }
    reply_map_number(&map, "id", reader->last_id, true);
    reply_map_time(&map, "time", engine_zone(engine, NULL), event->time);
    reply_map_text(&map, "event", event->name);
    reply_map_text(&map, "job", event->job ? map.reference.text : NULL);
    reply_map_text(&map, "text", event->row ? text.data : event->text);
    json_t *object = reply_map_json(&map);
    json_object_set_new(object, "run", event->row ? reply_map_json(&run) : json_null());
    buf_destroy(&text);
    return object;
}

/* The event has the reader's `last_id`. */
static void push(struct event_reader *reader, const struct logged_event *event)
{
    struct resp *out = &reader->client->out;
    json_t *object = json_of_event(reader, event);
    char *text = json_dumps(object, JSON_COMPACT);

    resp_push(out, 3);
    resp_text(out, "message");
    resp_text(out, "events");
    resp_text(out, text);
    free(text);
    json_decref(object);
    server_note_output(reader->client);
}

/* The reader goes on with the oldest event that is kept. */
static void push_gap(struct event_reader *reader)
{
    const struct backlog *backlog = reader->watchers->backlog;
    struct error text;

    error_format(&text, 0,
                 "events after %" PRId64 " may be missing: they were not read in time, or aecrond "
                 "has restarted; see aectl history",
                 reader->last_id);
    reader->last_id = backlog_first_id(backlog) - 1;
    push(reader, &(struct logged_event){.time = engine_now(backlog->database->engine),
                                        .name = "gap",
                                        .text = text.text});
}

/* A rule of `access` gives the events of jobs, and not those of the daemon. */
static bool is_visible(const struct event_reader *reader, const struct logged_event *event)
{
    struct database *database = reader->watchers->backlog->database;
    uint32_t caller = reader->client->owner;

    if (owners_may_see(caller, true, event->owner))
        return true;
    struct viewer viewer =
        viewer_of(reader->watchers->owners, caller, commands[COMMAND_SUBSCRIBE].access);
    if (!viewer.rules || !event->job)
        return false;
    store_release(database->store);
    return viewer_sees_past_job(&viewer, database, event->owner, event->job);
}

static bool is_selected(const struct event_reader *reader, const struct logged_event *event)
{
    struct database *database = reader->watchers->backlog->database;

    if (!reader->selector)
        return true;
    /* The event's commit may be newer than the latest read. */
    store_release(database->store);
    return event->job &&
           selector_has_past_job(reader->selector, database, event->owner, event->job);
}

/* False if the reader has all that it can be sent for now. */
static bool feed_one(struct event_reader *reader)
{
    const struct backlog *backlog = reader->watchers->backlog;
    const struct client *client = reader->client;

    if (client->state == CLIENT_CLOSING || client->out.buf.len >= CLIENT_OUTPUT_PAUSE)
        return false;
    /* An id from the future is one of another state directory, or of a restored one. */
    if (reader->last_id + 1 < backlog_first_id(backlog) ||
        reader->last_id > backlog_last_id(backlog)) {
        push_gap(reader);
        return true;
    }
    if (reader->last_id >= backlog_published_id(backlog))
        return false;
    const struct logged_event *event = backlog_get(backlog, ++reader->last_id);
    if (!event->is_withdrawn && is_visible(reader, event) && is_selected(reader, event))
        push(reader, event);
    return true;
}

/* False if the slice ended first. */
static bool feed(struct event_reader *reader, aeEventLoop *loop)
{
    while (feed_one(reader)) {
        if (aeSliceIsOver(loop))
            return false;
    }
    return true;
}

void watchers_work(struct watchers *watchers)
{
    aeEventLoop *loop = watchers->backlog->database->engine->loop;

    for (size_t turns = watchers->all.count; turns > 0; turns--) {
        struct event_reader *reader =
            LIST_FIRST_ITEM(&watchers->all, struct event_reader, node.link);
        list_node_move(&reader->node, &watchers->all);
        if (!feed(reader, loop)) {
            aeSkipNextWait(loop);
            break;
        }
    }
    tell_backlog_what_is_wanted(watchers);
}
