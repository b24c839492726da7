/* A notification goes into the outbox in the same commit as the run that it tells of, and is sent
 * only when that commit is over. Nobody is therefore told of a run that a crash makes the daemon
 * forget. A commit that fails counts as over, because alerts matter most when the disk is broken.
 *
 * A notification leaves the outbox after its delivery, so a crash can repeat it but cannot lose it.
 * The next one of the channel waits for the commit that removes it. A crash thus repeats at most
 * the latest notification of a channel, and never sends "failure" again after "recovery". */
#include "daemon/notify/delivery.h"

#include "daemon/notify/channel.h"
#include "daemon/notify/sender.h"

void delivery_post(struct delivery *delivery, const struct notification *notification)
{
    const struct delivery_parts *parts = &delivery->parts;
    struct notification dated = *notification;

    dated.id = delivery->last_id + 1;
    dated.created = engine_now(parts->engine);
    outbox_put(&parts->database->deferred, &dated);
    channel_add(delivery, &dated, commit_need(parts->commit, LEDGER_SOON));
    events_raise_bare(parts->events, EVENT_STATUS);
}

static void add_stored(void *context, const struct notification *notification)
{
    channel_add_stored(context, notification);
}

void delivery_load(struct delivery *delivery)
{
    outbox_each(delivery->parts.database->store, add_stored, delivery);
}

static void on_commit(void *context, const struct event *event)
{
    struct delivery *delivery = context;

    delivery->last_commit = MAX(delivery->last_commit, event->number);
    LIST_EACH (channel, &delivery->awaiting, struct delivery_channel, link) {
        if (channel_first(channel)->commit <= delivery->last_commit)
            channel_advance(channel);
    }
}

static void on_new_database(void *context, const struct event *event)
{
    struct delivery *delivery = context;
    struct batch *deferred = &delivery->parts.database->deferred;

    (void)event;
    for (struct delivery_channel *channel = delivery->channels; channel;
         channel = channel->hh.next) {
        LIST_EACH (queued, &channel->queue, struct queued_notification, link) {
            /* An earlier put may still be unsaved, and a later drop would cancel only one. */
            outbox_drop(deferred, queued->notification->id);
            outbox_put(deferred, queued->notification);
        }
    }
}

static void on_owner_forgotten(void *context, const struct event *event)
{
    struct delivery *delivery = context;

    for (struct delivery_channel *channel = delivery->channels, *next; channel; channel = next) {
        next = channel->hh.next;
        if (channel_first(channel)->notification->owner != event->number)
            continue;
        LIST_EACH (queued, &channel->queue, struct queued_notification, link)
            outbox_drop(&delivery->parts.database->deferred, queued->notification->id);
        channel_free(channel);
    }
}

static void on_definitions_changed(void *context, const struct event *event)
{
    struct delivery *delivery = context;

    (void)event;
    delivery->needs_review = true;
}

struct delivery *delivery_new(const struct delivery_parts *parts)
{
    struct delivery *delivery = mem_zalloc(sizeof(*delivery));

    delivery->parts = *parts;
    delivery->sender = sender_new(parts->engine, parts->settings, parts->owners, parts->launcher);
    events_subscribe(parts->events, EVENT_BIT(EVENT_COMMIT), on_commit, delivery);
    events_subscribe(parts->events, EVENT_BIT(EVENT_NEW_DATABASE), on_new_database, delivery);
    events_subscribe(parts->events, EVENT_BIT(EVENT_OWNER_FORGOTTEN), on_owner_forgotten, delivery);
    events_subscribe(parts->events, EVENT_BIT(EVENT_JOB) | EVENT_BIT(EVENT_SETTINGS),
                     on_definitions_changed, delivery);
    return delivery;
}

void delivery_free(struct delivery *delivery)
{
    sender_free(delivery->sender);
    for (struct delivery_channel *channel = delivery->channels, *next; channel; channel = next) {
        next = channel->hh.next;
        /* Its attempt has gone with the sender. */
        if (channel->state == CHANNEL_ATTEMPTING)
            channel->state = CHANNEL_IDLE;
        channel_free(channel);
    }
    free(delivery);
}

void delivery_work(struct delivery *delivery)
{
    for (struct delivery_channel *channel = delivery->channels; delivery->needs_review && channel;
         channel = channel->hh.next)
        channel_review(channel);
    delivery->needs_review = false;
    sender_work(delivery->sender);
}

bool delivery_is_busy(const struct delivery *delivery)
{
    return delivery->awaiting.count || sender_is_busy(delivery->sender);
}

int64_t delivery_count(const struct delivery *delivery, uint32_t viewer, bool everybody)
{
    int64_t count = 0;

    for (struct delivery_channel *channel = delivery->channels; channel;
         channel = channel->hh.next) {
        if (owners_may_see(viewer, everybody, channel_first(channel)->notification->owner))
            count += (int64_t)channel->queue.count;
    }
    return count;
}

void delivery_each_problem(const struct delivery *delivery, delivery_problem_visitor *visit,
                           void *context)
{
    struct error problem;

    for (struct delivery_channel *channel = delivery->channels; channel;
         channel = channel->hh.next) {
        const struct notification *notification = channel_first(channel)->notification;
        if (!channel->failure)
            continue;
        if (channel->state == CHANNEL_REFUSED)
            error_format(
                &problem, 0,
                "Delivery to %s was refused (%s); correct the notifier, and run aectl notify-test",
                notification->label, channel->failure);
        else
            error_format(&problem, 0,
                         "Delivery to %s has failed (%s); %zu waiting, to be tried again",
                         notification->label, channel->failure, channel->queue.count);
        visit(context, notification->job, notification->owner, problem.text);
    }
}

struct sender *delivery_sender(struct delivery *delivery)
{
    return delivery->sender;
}

void delivery_end_backoff(struct delivery *delivery, const struct notification *delivered)
{
    for (struct delivery_channel *channel = delivery->channels; channel;
         channel = channel->hh.next) {
        const struct notification *waiting = channel_first(channel)->notification;
        if (channel_is_held(channel) && waiting->owner == delivered->owner &&
            strcmp(waiting->job, delivered->job) == 0 &&
            strcmp(waiting->label, delivered->label) == 0)
            channel_advance(channel);
    }
}
