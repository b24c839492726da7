#include "ctl/common/waiter.h"

#include <limits.h>

#include "base/json.h"
#include "base/mem.h"
#include "sys/clock.h"

enum job_wait {
    JOB_TO_ASK,
    JOB_AWAITED,
    JOB_OVER,
};

struct waiting {
    const struct waiter *waiter;
    struct ctl_client events;
    int64_t deadline_ms;
    json_t *indexes; /* by job */
    enum job_wait *states;
    size_t *to_ask, to_ask_count;
    size_t left;
};

static int time_left_ms(const struct waiting *waiting)
{
    if (waiting->waiter->timeout_ms == CLIENT_NO_TIMEOUT)
        return CLIENT_NO_TIMEOUT;
    return (int)MIN(MAX(waiting->deadline_ms - clock_mono().ms, 0), INT_MAX);
}

static void ask_again(struct waiting *waiting, size_t index)
{
    if (waiting->states[index] != JOB_AWAITED)
        return;
    waiting->states[index] = JOB_TO_ASK;
    waiting->to_ask[waiting->to_ask_count++] = index;
}

static void ask_all_again(struct waiting *waiting)
{
    waiting->to_ask_count = 0;
    for (size_t i = 0; i < waiting->waiter->count; i++) {
        if (waiting->states[i] == JOB_TO_ASK)
            waiting->states[i] = JOB_AWAITED;
        ask_again(waiting, i);
    }
}

static bool ask(struct waiting *waiting)
{
    const struct waiter *waiter = waiting->waiter;
    struct ctl_client *client = &waiter->ctl->client;

    for (size_t i = 0; i < waiting->to_ask_count; i++)
        client_send_simple(client, COMMAND_JOB_PROGRESS, waiter->jobs[waiting->to_ask[i]]);
    for (size_t i = 0; i < waiting->to_ask_count; i++) {
        size_t index = waiting->to_ask[i];
        const struct reply *progress = client_receive(client);
        if (!progress)
            return false;
        bool is_over = waiter->is_over(waiter->context, index, progress);
        waiting->states[index] = is_over ? JOB_OVER : JOB_AWAITED;
        waiting->left -= is_over;
    }
    waiting->to_ask_count = 0;
    return true;
}

/* The caller may have written root/NAME or UID/NAME, so only the names are compared. */
static void take_event(struct waiting *waiting, const struct reply *push)
{
    const struct reply *message = reply_item(push, 2);
    json_t *event = json_loadb(message->text, message->size, JSON_ALLOW_NUL, NULL);
    const json_t *indexes = json_object_get(waiting->indexes, basename(json_text_at(event, "job")));

    if (strcmp(json_text_at(event, "event"), "gap") == 0)
        ask_all_again(waiting);
    for (size_t i = 0; i < json_array_size(indexes); i++)
        ask_again(waiting, (size_t)json_integer_value(json_array_get(indexes, i)));
    json_decref(event);
}

/* Wait for an event, and take it with all those that have arrived. */
static bool take_events(struct waiting *waiting)
{
    console_progress(&waiting->waiter->ctl->console, "Waiting for %zu job%s", waiting->left,
                     style_plural((int64_t)waiting->left));
    for (int ms = time_left_ms(waiting); client_wait(&waiting->events, ms); ms = 0) {
        const struct reply *push = client_receive(&waiting->events);
        if (!push)
            return false;
        take_event(waiting, push);
        if (time_left_ms(waiting) == 0)
            break;
    }
    return true;
}

static bool follow(struct waiting *waiting)
{
    if (!client_call(&waiting->events, COMMAND_SUBSCRIBE, "events"))
        return false;
    ask_all_again(waiting);
    while (ask(waiting)) {
        if (waiting->left == 0 || time_left_ms(waiting) == 0)
            return true;
        if (!take_events(waiting))
            return false;
    }
    return false;
}

static bool follow_across_restarts(struct waiting *waiting)
{
    struct ctl_client *client = &waiting->waiter->ctl->client, *events = &waiting->events;

    while (!follow(waiting)) {
        struct ctl_client *lost = events->failure ? events : client;
        client_close(lost == events ? client : events);
        if (client_reconnect_within(lost, time_left_ms(waiting)))
            continue;
        client->failure = lost->failure;
        return false;
    }
    return true;
}

bool waiter_run(const struct waiter *waiter)
{
    struct ctl *ctl = waiter->ctl;
    struct waiting waiting = {
        .waiter = waiter,
        .deadline_ms = clock_mono().ms + waiter->timeout_ms,
        .indexes = json_object(),
        .states = mem_zalloc((waiter->count + 1) * sizeof(*waiting.states)),
        .to_ask = mem_zalloc((waiter->count + 1) * sizeof(*waiting.to_ask)),
        .left = waiter->count,
    };

    for (size_t i = 0; i < waiter->count; i++) {
        const char *name = basename(waiter->jobs[i]);
        if (!json_object_get(waiting.indexes, name))
            json_object_set_new_nocheck(waiting.indexes, name, json_array());
        json_array_append_new(json_object_get(waiting.indexes, name), json_integer((json_int_t)i));
    }
    client_init(&waiting.events, &ctl->console, &ctl->err);
    waiting.events.endpoint = ctl->client.endpoint;
    bool ok = follow_across_restarts(&waiting);
    client_destroy(&waiting.events);
    json_decref(waiting.indexes);
    free(waiting.states);
    free(waiting.to_ask);
    return ok;
}
