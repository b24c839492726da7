/* aecron-top, which `aectl top` becomes.
 *
 * One connection follows the daemon's events, and another fetches the overview. That is fetched
 * again after an event, and when a job was to start, since a run that has to wait raises no event.
 * Ages, CPU and memory move on each second with no request, so an idle view wakes no daemon. */
#include <poll.h>
#include <unistd.h>

#include "base/json.h"
#include "base/mem.h"
#include "ctl/dispatch.h"
#include "ctl/top/keys.h"
#include "ctl/top/layout.h"
#include "ctl/top/screen.h"
#include "sys/clock.h"

#define ANSWER_MS 5000
#define RETRY_MS 500
#define AFTER_START_MS 200
#define EVENTS_PER_TURN 1000

/* Between fetches there is a rest, so that a view takes a small part of a busy daemon's time. */
#define REST_LEAST_MS 200
#define REST_MOST_MS 5000
#define REST_FACTOR 20

struct top_link {
    struct ctl_client events;
    bool is_stale; /* something has happened since the last fetch */
    bool has_more_events;
    struct mono rests_until;
};

static bool subscribe(struct top *top, struct top_link *link)
{
    if (link->events.fd >= 0)
        return true;
    /* After a restart, the other connection is dead too. */
    client_close(&top->ctl->client);
    top->is_pane_stale = true;
    link->has_more_events = true;
    if (client_call(&link->events, COMMAND_SUBSCRIBE, "events"))
        return true;
    top->ctl->client.failure = link->events.failure;
    client_close(&link->events);
    return false;
}

static void replace_overview(struct top *top, const struct overview *fresh)
{
    size_t found = 0;

    if (top->has_moved && top->selected < top->overview.count)
        found = overview_find(fresh, &top->overview.items[top->selected]);
    top->selected = found != SIZE_MAX ? found : MIN(top->selected, MAX(fresh->count, 1) - 1);
    overview_destroy(&top->overview);
    top->overview = *fresh;
}

/* Subscribe first, so that nothing happens unseen between the two. */
static bool fetch(struct top *top, struct top_link *link)
{
    struct overview fresh = {0};
    int64_t began_ms = clock_mono().ms;
    bool ok = subscribe(top, link) && overview_fetch(&fresh, top->ctl, buf_str(&top->filter));
    int64_t now_ms = clock_mono().ms, rest_ms = REST_FACTOR * (now_ms - began_ms);

    link->rests_until.ms =
        now_ms + (ok ? MIN(MAX(rest_ms, REST_LEAST_MS), REST_MOST_MS) : RETRY_MS);
    link->is_stale = !ok;
    top->needs_fetch = false;
    /* The last key's message must neither hide the loss of the daemon nor outlast it. */
    bool was_ok = top->failure.len == 0;
    if (ok != was_ok && top->action.fd < 0 && (!ok || top->action.has_failed))
        pane_close(&top->action);
    buf_clear(&top->failure);
    if (ok) {
        replace_overview(top, &fresh);
        return true;
    }
    buf_printf(&top->failure, "Out of date, and trying again: %s", top->ctl->err.text);
    overview_destroy(&fresh);
    return false;
}

static bool concerns_pane(const struct top *top, const struct reply *push)
{
    const struct reply *message = reply_item(push, 2);
    json_t *event = json_loadb(message->text, message->size, JSON_ALLOW_NUL, NULL);
    const char *job = json_text_at(event, "job");
    bool concerns = !*job || top->shown.binding->shows_others || strcmp(job, top->shown.job) == 0;

    json_decref(event);
    return concerns;
}

static void read_events(struct top *top, struct top_link *link)
{
    const struct reply *push;
    int count = 0;

    while (count++ < EVENTS_PER_TURN && client_wait(&link->events, 0) &&
           (push = client_receive(&link->events))) {
        link->is_stale = true;
        if (top->shown.binding && !top->is_pane_stale)
            top->is_pane_stale = concerns_pane(top, push);
    }
    link->has_more_events = count > EVENTS_PER_TURN;
    link->is_stale |= link->events.fd < 0;
}

static void update(struct top *top, struct top_link *link)
{
    struct wall start = top->overview.next_start;
    bool is_pane_due = top->is_pane_stale && top->shown.binding && top->pane.fd < 0;

    link->is_stale |= is_pane_due || (start.ms && clock_wall().ms >= start.ms + AFTER_START_MS);
    if (!top->needs_fetch && (!link->is_stale || clock_mono().ms < link->rests_until.ms))
        return;
    if (fetch(top, link) && is_pane_due) {
        keys_start(top, &top->shown, &top->pane);
        top->is_pane_stale = false;
    }
}

static int sleep_ms(const struct top *top, const struct top_link *link)
{
    int64_t ms = SECOND_MS - top->ctl->now.ms % SECOND_MS;

    if (link->is_stale)
        ms = MIN(ms, MAX(link->rests_until.ms - clock_mono().ms, 0));
    return link->has_more_events ? 0 : (int)ms;
}

static void turn(struct top *top, struct top_link *link)
{
    struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0},
                               {link->events.fd, POLLIN, 0},
                               {top->pane.fd, POLLIN, 0},
                               {top->action.fd, POLLIN, 0}};

    top->ctl->now = clock_wall();
    layout_draw(top);
    poll(watched, ARRAY_SIZE(watched), sleep_ms(top, link));
    top->is_done = watched[0].revents & (POLLHUP | POLLERR | POLLNVAL);
    if (watched[1].revents || link->has_more_events)
        read_events(top, link);
    if (watched[2].revents)
        pane_read(&top->pane);
    if (watched[3].revents) {
        pane_read(&top->action);
        top->needs_fetch |= top->action.fd < 0;
    }
    /* A key that follows a change of the filter applies to what that finds. */
    for (int key; !top->is_done && (key = screen_key()) != SCREEN_NO_KEY;) {
        keys_press(top, key);
        if (top->needs_fetch && !top->is_filtering)
            update(top, link);
    }
    if (!top->is_done)
        update(top, link);
}

static bool run_top(struct ctl *ctl)
{
    struct top top = {.ctl = ctl, .pane.fd = -1, .action.fd = -1};
    struct top_link link = {0};

    client_init(&link.events, &ctl->console, &ctl->err);
    link.events.endpoint = ctl->client.endpoint;
    link.events.timeout_ms = ctl->client.timeout_ms = ANSWER_MS;
    bool ok = fetch(&top, &link) && screen_open(&ctl->console.style, &ctl->err);
    if (ok) {
        ctl->console.style.width = screen_text_width();
        while (!top.is_done)
            turn(&top, &link);
        screen_close();
    }
    pane_close(&top.pane);
    /* A change that has been confirmed is not cut short. */
    while (top.action.fd >= 0)
        pane_read(&top.action);
    pane_close(&top.action);
    free(top.shown.job);
    free(top.asked.job);
    buf_destroy(&top.filter);
    buf_destroy(&top.failure);
    overview_destroy(&top.overview);
    client_destroy(&link.events);
    return ok;
}

int main(int argc, char **argv)
{
    return dispatch_handed_over(&cmd_top, run_top, argc, argv);
}
