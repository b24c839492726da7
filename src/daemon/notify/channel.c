/* A channel sends its notifications in order, so the oldest must never hold up the others for
 * nothing. After a temporary failure the channel backs off and tries the same one again. After a
 * permanent refusal it goes on to the next. If there is no next, the refused notification stays in
 * the outbox untried: the refusal then remains a problem across restarts, and a corrected notifier
 * still gets the alert.
 *
 * Pings report the present state, so a channel that has fallen behind keeps only its newest. */
#include "daemon/notify/channel.h"

#include "base/log.h"
#include "daemon/notify/notification.h"
#include "daemon/notify/sender.h"
#include "daemon/notify/target.h"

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
    case CHANNEL_AWAITING_COMMIT:
        list_remove(&channel->delivery->awaiting, &channel->link);
        break;
    case CHANNEL_ATTEMPTING:
        sender_cancel(channel->attempt);
        break;
    case CHANNEL_RESTING:
        list_remove(&channel->delivery->resting, &channel->link);
        break;
    case CHANNEL_IDLE:
    case CHANNEL_BACKING_OFF:
    case CHANNEL_REFUSED:
        break;
    }
    alarm_cancel(&channel->timer);
    channel->state = CHANNEL_IDLE;
}

void channel_free(struct delivery_channel *channel)
{
    make_idle(channel);
    LIST_EACH (queued, &channel->queue, struct queued_notification, link)
        dequeue(channel, queued);
    HASH_DELETE(hh, channel->delivery->channels, channel);
    free(channel->failure);
    free(channel);
}

bool channel_is_held(const struct delivery_channel *channel)
{
    return channel->state >= CHANNEL_BACKING_OFF;
}

static void hold(struct delivery_channel *channel, enum channel_state state, int64_t ms)
{
    make_idle(channel);
    channel->state = state;
    alarm_within(&channel->timer, ms);
}

static uint64_t current_destination(const struct delivery_channel *channel)
{
    const struct delivery_parts *parts = &channel->delivery->parts;

    return target_destination(parts->engine, parts->settings, channel_first(channel)->notification)
        .address;
}

/* How long the channel's destination has asked its owner's other channels to stay away. */
static int64_t rest_left_ms(const struct delivery_channel *channel)
{
    int64_t now_ms = aeMonoNow(channel->timer.loop).ms;

    LIST_EACH (other, &channel->delivery->resting, struct delivery_channel, link) {
        if (other->destination == channel->destination && other->rests_until.ms > now_ms &&
            channel_first(other)->notification->owner ==
                channel_first(channel)->notification->owner)
            return other->rests_until.ms - now_ms;
    }
    return 0;
}

static attempt_ended on_attempt_ended;

void channel_advance(struct delivery_channel *channel)
{
    struct delivery *delivery = channel->delivery;

    make_idle(channel);
    channel->destination = current_destination(channel);
    int64_t rest_ms = rest_left_ms(channel);
    if (channel_first(channel)->commit > delivery->last_commit) {
        channel->state = CHANNEL_AWAITING_COMMIT;
        list_append(&delivery->awaiting, &channel->link);
    } else if (rest_ms > 0) {
        hold(channel, CHANNEL_BACKING_OFF, rest_ms);
    } else {
        channel->state = CHANNEL_ATTEMPTING;
        channel->attempt = sender_submit(delivery->sender, channel_first(channel)->notification,
                                         channel->failures + 1, on_attempt_ended, channel);
    }
}

void channel_review(struct delivery_channel *channel)
{
    if (channel_is_held(channel) && current_destination(channel) != channel->destination)
        channel_advance(channel);
}

static void advance_or_free(struct delivery_channel *channel)
{
    if (channel->queue.count > 0)
        channel_advance(channel);
    else
        channel_free(channel);
}

static void warn_about(const struct delivery_channel *channel, const char *what, const char *why)
{
    const struct notification *notification = channel_first(channel)->notification;
    struct reference reference;

    owners_reference(channel->delivery->parts.owners, OWNER_ADMIN, notification->owner,
                     notification->job, &reference);
    log_write(LOG_LEVEL_WARNING, reference.text, "an alert to %s %s: %s", notification->label, what,
              why);
}

static bool is_running(const struct delivery_channel *channel)
{
    return channel->state == CHANNEL_ATTEMPTING && sender_has_started(channel->attempt);
}

/* Be done with the oldest notification. This may free the channel. */
static void move_on(struct delivery_channel *channel)
{
    const struct events *events = channel->delivery->parts.events;

    make_idle(channel);
    discard(channel, channel_first(channel));
    advance_or_free(channel);
    events_raise_bare(events, EVENT_STATUS);
}

static void on_timer(void *context)
{
    struct delivery_channel *channel = context;

    if (channel->state != CHANNEL_REFUSED) {
        channel_advance(channel);
        return;
    }
    warn_about(channel, "was given up", channel->failure);
    move_on(channel);
}

/* healthchecks.io ends a check's running state on a success with the rid of the last start that it
 * saw, or with none. That start may belong to a dropped ping, so this one must go without a rid. */
static void remove_rid(struct delivery_channel *channel, struct notify_target target)
{
    struct queued_notification *old = channel_first(channel);
    struct batch *deferred = &channel->delivery->parts.database->deferred;
    struct notification changed = *old->notification;
    struct draft def = {0};

    target.ping_rid = NULL;
    target_pack(&target, &def);
    changed.def = draft_def(&def);
    outbox_drop(deferred, changed.id);
    outbox_put(deferred, &changed);
    enqueue(channel, &changed, old->commit);
    dequeue(channel, old);
    draft_destroy(&def);
}

/* This may leave the channel idle. */
static void keep_only_newest_ping(struct delivery_channel *channel)
{
    if (channel->queue.count < 2 || is_running(channel) ||
        target_unpack(channel_first(channel)->notification->def).kind != NOTIFIER_PING)
        return;
    if (!channel_is_held(channel))
        make_idle(channel);
    while (channel->queue.count > 1)
        discard(channel, channel_first(channel));
    struct notify_target target = target_unpack(channel_first(channel)->notification->def);
    if (target.ping_rid && !target.ping_path)
        remove_rid(channel, target);
}

/* The wait applies to the whole destination, so attempts that are only queued are taken back. */
static void rest(struct delivery_channel *channel, int64_t ms)
{
    struct delivery *delivery = channel->delivery;

    hold(channel, CHANNEL_RESTING, ms);
    channel->rests_until.ms = aeMonoNow(channel->timer.loop).ms + ms;
    list_append(&delivery->resting, &channel->link);
    for (struct delivery_channel *other = delivery->channels; other; other = other->hh.next) {
        if (other->destination == channel->destination && other->state == CHANNEL_ATTEMPTING &&
            !is_running(other))
            channel_advance(other);
    }
}

static void retry_later(struct delivery_channel *channel, const struct attempt_failure *failure)
{
    int64_t delay_ms = backoff_delay_ms(channel->failures), rest_ms = backoff_rest_ms(failure);

    if (channel->failures == 1)
        warn_about(channel, "failed, and will be tried again", failure->text);
    if (rest_ms > 0)
        rest(channel, MAX(rest_ms, delay_ms));
    else
        hold(channel, CHANNEL_BACKING_OFF, delay_ms);
    keep_only_newest_ping(channel);
}

static void take_refusal(struct delivery_channel *channel, int64_t age_ms)
{
    warn_about(channel, "was refused", channel->failure);
    channel->failures = 0;
    if (channel->queue.count > 1)
        move_on(channel);
    else
        hold(channel, CHANNEL_REFUSED, backoff_keep_refused_ms(age_ms));
}

static void succeed(struct delivery_channel *channel)
{
    channel->failures = 0;
    free(channel->failure);
    channel->failure = NULL;
    move_on(channel);
}

static void drop_for_lack_of_mailer(struct delivery_channel *channel)
{
    struct delivery *delivery = channel->delivery;

    if (!delivery->has_logged_no_mailer)
        log_info("%s is not installed, so output that cron would mail stays in the history; see "
                 "aectl logs",
                 delivery->parts.settings->sendmail);
    delivery->has_logged_no_mailer = true;
    succeed(channel);
}

static void take_failure(struct delivery_channel *channel, const struct attempt_failure *failure)
{
    const struct notification *notification = channel_first(channel)->notification;
    struct failed_notification failed = {
        .failures = ++channel->failures,
        .age_ms = engine_now(channel->delivery->parts.engine).ms - notification->created.ms,
        .is_default_mail = target_unpack(notification->def).is_default_mail};

    free(channel->failure);
    channel->failure = mem_strdup(failure->text);
    switch (backoff_judge(failure, &failed)) {
    case BACKOFF_RETRY:
        retry_later(channel, failure);
        break;
    case BACKOFF_GIVE_UP:
        warn_about(channel, "was given up", failure->text);
        move_on(channel);
        break;
    case BACKOFF_REFUSED:
        take_refusal(channel, failed.age_ms);
        break;
    case BACKOFF_NO_MAILER:
        drop_for_lack_of_mailer(channel);
        break;
    }
}

static void on_attempt_ended(void *context, const struct attempt_failure *failure)
{
    struct delivery_channel *channel = context;
    struct delivery *delivery = channel->delivery;

    channel->state = CHANNEL_IDLE;
    if (!failure) {
        succeed(channel);
        return;
    }
    /* The notifier may have been corrected during the attempt. */
    delivery->needs_review |= current_destination(channel) != channel->destination;
    take_failure(channel, failure);
    events_raise_bare(delivery->parts.events, EVENT_STATUS);
}

static struct delivery_channel *add(struct delivery *delivery,
                                    const struct notification *notification, int64_t commit)
{
    struct delivery_channel *channel;

    HASH_FIND(hh, delivery->channels, &notification->channel, sizeof(channel->key), channel);
    if (!channel) {
        channel = mem_zalloc(sizeof(*channel));
        *channel = (struct delivery_channel){
            .key = notification->channel,
            .delivery = delivery,
            .timer = {.loop = delivery->parts.engine->loop, .ring = on_timer, .context = channel}};
        HASH_ADD(hh, delivery->channels, key, sizeof(channel->key), channel);
    }
    enqueue(channel, notification, commit);
    return channel;
}

static enum backoff_overflow overflow_of(const struct delivery_channel *channel)
{
    const struct notification *notification = channel_first(channel)->notification;

    return backoff_overflow(&(struct channel_load){
        .owner = notification->owner,
        .count = channel->queue.count,
        .owner_bytes = holdings_of(channel->delivery, notification)->notification_bytes,
        .first_is_running = is_running(channel)});
}

/* This may leave the channel idle, and even empty. */
static void drop_overflow(struct delivery_channel *channel)
{
    enum backoff_overflow overflow;

    while ((overflow = overflow_of(channel)) == OVERFLOW_DROP_SECOND) {
        warn_about(channel, "was dropped", "too many are waiting");
        discard(channel,
                CONTAINER_OF(channel_first(channel)->link.next, struct queued_notification, link));
    }
    if (overflow == OVERFLOW_DROP_FIRST) {
        warn_about(channel, "was dropped", "the outbox is full");
        /* A backoff concerns the notifier, so it goes on for the next notification. */
        if (!channel_is_held(channel) || channel->queue.count == 1)
            make_idle(channel);
        discard(channel, channel_first(channel));
    }
}

void channel_add(struct delivery *delivery, const struct notification *notification, int64_t commit)
{
    struct delivery_channel *channel = add(delivery, notification, commit);

    if (channel->state == CHANNEL_REFUSED) {
        make_idle(channel);
        discard(channel, channel_first(channel));
    }
    if (channel->failure || channel_is_held(channel))
        keep_only_newest_ping(channel);
    drop_overflow(channel);
    if (channel->state == CHANNEL_IDLE)
        advance_or_free(channel);
}

void channel_add_stored(struct delivery *delivery, const struct notification *notification)
{
    struct delivery_channel *channel = add(delivery, notification, 0);

    keep_only_newest_ping(channel);
    if (channel->state == CHANNEL_IDLE)
        channel_advance(channel);
}
