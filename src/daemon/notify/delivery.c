/* A notification goes into the outbox in the same commit as the run that it tells of, and is sent
 * only when that commit is over. Nobody is therefore told of a run that a crash makes the daemon
 * forget. A commit that fails counts as over, because alerts matter most when the disk is broken.
 *
 * A notification leaves the outbox after its delivery, so a crash can repeat it but cannot lose it.
 * The next one of the channel waits for the commit that removes it. A crash thus repeats at most
 * the latest notification of a channel, and never sends "failure" again after "recovery". */
#include "daemon/notify/delivery.h"

#include "base/log.h"
#include "base/table.h"
#include "daemon/common/alarm.h"
#include "daemon/notify/notification.h"
#include "daemon/notify/sender.h"
#include "engine/backoff.h"

struct queued_notification {
    struct link link;
    struct notification *notification;
    int64_t commit; /* the number of the commit that it waits for */
};

/* What the oldest notification of a channel is doing. */
enum channel_state {
    CHANNEL_IDLE, /* only within a call of this module */
    CHANNEL_AWAITING_COMMIT,
    CHANNEL_ATTEMPTING, /* the sender has it, queued or under way */
    CHANNEL_BACKING_OFF,
};

struct delivery_channel {
    uint64_t key;
    struct delivery *delivery;
    struct list queue; /* oldest first, and never empty */

    enum channel_state state;
    struct link awaiting_link;        /* with CHANNEL_AWAITING_COMMIT */
    struct delivery_attempt *attempt; /* with CHANNEL_ATTEMPTING */
    struct alarm retry;               /* with CHANNEL_BACKING_OFF */

    int failures;  /* attempts in a row */
    char *failure; /* of the last attempt, or NULL */
    UT_hash_handle hh;
};

struct delivery {
    struct delivery_parts parts;
    struct sender *sender;
    struct delivery_channel *channels;
    struct list awaiting; /* the channels with CHANNEL_AWAITING_COMMIT */
    int64_t last_id;
    int64_t last_commit; /* the highest number that is over */
};

static struct queued_notification *first(const struct delivery_channel *channel)
{
    return CONTAINER_OF(channel->queue.first, struct queued_notification, link);
}

static struct holdings *holdings_of(const struct delivery *delivery,
                                    const struct notification *notification)
{
    return owners_holdings(delivery->parts.owners, notification->owner);
}

static void enqueue(struct delivery_channel *channel, const struct notification *notification,
                    int64_t commit)
{
    struct delivery *delivery = channel->delivery;
    struct queued_notification *queued = mem_zalloc(sizeof(*queued));

    queued->notification = notification_copy(notification);
    queued->commit = commit;
    list_append(&channel->queue, &queued->link);
    holdings_of(delivery, notification)->notification_bytes +=
        (int64_t)notification_size(notification);
    delivery->last_id = MAX(delivery->last_id, notification->id);
}

static void dequeue(struct delivery_channel *channel, struct queued_notification *queued)
{
    holdings_of(channel->delivery, queued->notification)->notification_bytes -=
        (int64_t)notification_size(queued->notification);
    list_remove(&channel->queue, &queued->link);
    free(queued->notification);
    free(queued);
}

/* Remove a notification from the outbox too. Its successor waits until that is durable. */
static void discard(struct delivery_channel *channel, struct queued_notification *queued)
{
    const struct delivery_parts *parts = &channel->delivery->parts;

    outbox_drop(&parts->database->deferred, queued->notification->id);
    int64_t commit = commit_need(parts->commit, LEDGER_SOON);
    if (queued->link.next)
        CONTAINER_OF(queued->link.next, struct queued_notification, link)->commit = commit;
    dequeue(channel, queued);
}

static void make_idle(struct delivery_channel *channel)
{
    switch (channel->state) {
    case CHANNEL_IDLE:
        break;
    case CHANNEL_AWAITING_COMMIT:
        list_remove(&channel->delivery->awaiting, &channel->awaiting_link);
        break;
    case CHANNEL_ATTEMPTING:
        sender_cancel(channel->attempt);
        break;
    case CHANNEL_BACKING_OFF:
        alarm_cancel(&channel->retry);
        break;
    }
    channel->state = CHANNEL_IDLE;
}

static void channel_free(struct delivery_channel *channel)
{
    make_idle(channel);
    LIST_EACH (queued, &channel->queue, struct queued_notification, link)
        dequeue(channel, queued);
    HASH_DELETE(hh, channel->delivery->channels, channel);
    free(channel->failure);
    free(channel);
}

static void on_attempt_ended(void *context, const char *failure);

/* Have the channel's oldest notification sent as soon as its commit allows. */
static void advance(struct delivery_channel *channel)
{
    struct delivery *delivery = channel->delivery;

    make_idle(channel);
    if (first(channel)->commit > delivery->last_commit) {
        channel->state = CHANNEL_AWAITING_COMMIT;
        list_append(&delivery->awaiting, &channel->awaiting_link);
    } else {
        channel->state = CHANNEL_ATTEMPTING;
        channel->attempt = sender_submit(delivery->sender, first(channel)->notification,
                                         channel->failures + 1, on_attempt_ended, channel);
    }
}

static void advance_or_free(struct delivery_channel *channel)
{
    if (channel->queue.count > 0)
        advance(channel);
    else
        channel_free(channel);
}

static void on_backoff_over(void *context)
{
    advance(context);
}

static void warn_about(const struct delivery_channel *channel, const char *what, const char *why)
{
    const struct notification *notification = first(channel)->notification;
    struct reference reference;

    owners_reference(channel->delivery->parts.owners, OWNER_ADMIN, notification->owner,
                     notification->job, &reference);
    log_write(LOG_LEVEL_WARNING, reference.text, "an alert to %s %s: %s", notification->label, what,
              why);
}

static void on_attempt_ended(void *context, const char *failure)
{
    struct delivery_channel *channel = context;
    const struct delivery_parts *parts = &channel->delivery->parts;
    int64_t age_ms = engine_now(parts->engine).ms - first(channel)->notification->created.ms;

    channel->state = CHANNEL_IDLE;
    channel->failures = failure ? channel->failures + 1 : 0;
    free(channel->failure);
    channel->failure = mem_strdup(failure);
    if (failure && !backoff_gives_up(channel->failures, age_ms)) {
        if (channel->failures == 1)
            warn_about(channel, "failed, and will be tried again", failure);
        channel->state = CHANNEL_BACKING_OFF;
        alarm_within(&channel->retry, backoff_delay_ms(channel->failures));
        return;
    }
    if (failure)
        warn_about(channel, "was given up", failure);
    discard(channel, first(channel));
    advance_or_free(channel);
    events_raise_bare(parts->events, EVENT_STATUS);
}

static struct delivery_channel *add(struct delivery *delivery,
                                    const struct notification *notification, int64_t commit)
{
    struct delivery_channel *channel;

    HASH_FIND(hh, delivery->channels, &notification->channel, sizeof(channel->key), channel);
    if (!channel) {
        channel = mem_zalloc(sizeof(*channel));
        *channel = (struct delivery_channel){.key = notification->channel,
                                             .delivery = delivery,
                                             .retry = {.loop = delivery->parts.engine->loop,
                                                       .ring = on_backoff_over,
                                                       .context = channel}};
        HASH_ADD(hh, delivery->channels, key, sizeof(channel->key), channel);
    }
    enqueue(channel, notification, commit);
    return channel;
}

static enum backoff_overflow overflow_of(const struct delivery_channel *channel)
{
    const struct notification *notification = first(channel)->notification;

    return backoff_overflow(&(struct channel_load){
        .owner = notification->owner,
        .count = channel->queue.count,
        .owner_bytes = holdings_of(channel->delivery, notification)->notification_bytes,
        .first_is_running =
            channel->state == CHANNEL_ATTEMPTING && sender_has_started(channel->attempt)});
}

/* This may leave the channel idle, and even empty. */
static void drop_overflow(struct delivery_channel *channel)
{
    enum backoff_overflow overflow;

    while ((overflow = overflow_of(channel)) == OVERFLOW_DROP_SECOND) {
        warn_about(channel, "was dropped", "too many are waiting");
        discard(channel, CONTAINER_OF(first(channel)->link.next, struct queued_notification, link));
    }
    if (overflow == OVERFLOW_DROP_FIRST) {
        warn_about(channel, "was dropped", "the outbox is full");
        /* A backoff concerns the notifier, so it goes on for the next notification. */
        if (channel->state != CHANNEL_BACKING_OFF)
            make_idle(channel);
        discard(channel, first(channel));
    }
}

void delivery_post(struct delivery *delivery, const struct notification *notification)
{
    const struct delivery_parts *parts = &delivery->parts;
    struct notification dated = *notification;

    dated.id = delivery->last_id + 1;
    dated.created = engine_now(parts->engine);
    outbox_put(&parts->database->deferred, &dated);
    struct delivery_channel *channel =
        add(delivery, &dated, commit_need(parts->commit, LEDGER_SOON));
    drop_overflow(channel);
    if (channel->state == CHANNEL_IDLE)
        advance_or_free(channel);
    events_raise_bare(parts->events, EVENT_STATUS);
}

static void add_stored(void *context, const struct notification *notification)
{
    struct delivery_channel *channel = add(context, notification, 0);

    if (channel->state == CHANNEL_IDLE)
        advance(channel);
}

void delivery_load(struct delivery *delivery)
{
    outbox_each(delivery->parts.database->store, add_stored, delivery);
}

static void on_commit(void *context, const struct event *event)
{
    struct delivery *delivery = context;

    delivery->last_commit = MAX(delivery->last_commit, event->number);
    LIST_EACH (channel, &delivery->awaiting, struct delivery_channel, awaiting_link) {
        if (first(channel)->commit <= delivery->last_commit)
            advance(channel);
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

struct delivery *delivery_new(const struct delivery_parts *parts)
{
    struct delivery *delivery = mem_zalloc(sizeof(*delivery));

    delivery->parts = *parts;
    delivery->sender = sender_new(parts->engine, parts->settings, parts->owners, parts->launcher);
    events_subscribe(parts->events, EVENT_BIT(EVENT_COMMIT), on_commit, delivery);
    events_subscribe(parts->events, EVENT_BIT(EVENT_NEW_DATABASE), on_new_database, delivery);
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
        if (owners_may_see(viewer, everybody, first(channel)->notification->owner))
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
        const struct notification *notification = first(channel)->notification;
        if (!channel->failure)
            continue;
        error_format(&problem, 0, "Delivery to %s has failed (%s); %zu waiting, to be tried again",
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
        const struct notification *waiting = first(channel)->notification;
        if (channel->state == CHANNEL_BACKING_OFF && waiting->owner == delivered->owner &&
            strcmp(waiting->job, delivered->job) == 0 &&
            strcmp(waiting->label, delivered->label) == 0)
            advance(channel);
    }
}
