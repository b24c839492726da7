/* channel.h - the notifications of one job for one notifier. Only delivery.c uses this. */
#pragma once

#include "base/table.h"
#include "daemon/common/alarm.h"
#include "daemon/notify/delivery.h"

struct queued_notification {
    struct link link;
    struct notification *notification;
    int64_t commit; /* the number of the commit that it waits for */
};

/* What the oldest notification of a channel is doing. */
enum channel_state {
    CHANNEL_IDLE, /* only within a call of delivery.h */
    CHANNEL_AWAITING_COMMIT,
    CHANNEL_ATTEMPTING, /* the sender has it, queued or under way */
    CHANNEL_BACKING_OFF,
    CHANNEL_RESTING, /* as backing off, but the server has asked for the wait */
    CHANNEL_REFUSED, /* it is the only one, and is not tried again unless something changes */
};

struct delivery_channel {
    uint64_t key;
    struct delivery *delivery;
    struct list queue; /* oldest first, and never empty */

    enum channel_state state;
    struct link link;                 /* with CHANNEL_AWAITING_COMMIT and CHANNEL_RESTING */
    struct delivery_attempt *attempt; /* with CHANNEL_ATTEMPTING */
    struct alarm timer;               /* from CHANNEL_BACKING_OFF on */
    struct mono rests_until;          /* with CHANNEL_RESTING */
    uint64_t destination;             /* the address of the latest attempt; see target.h */

    int failures;  /* attempts in a row */
    char *failure; /* of the last attempt, or NULL */
    UT_hash_handle hh;
};

struct delivery {
    struct delivery_parts parts;
    struct sender *sender;
    struct delivery_channel *channels;
    struct list awaiting; /* the channels with CHANNEL_AWAITING_COMMIT */
    struct list resting;  /* those with CHANNEL_RESTING */
    int64_t last_id;
    int64_t last_commit; /* the highest number that is over */
    bool needs_review;   /* jobs or settings have changed since delivery_work() */
    bool has_logged_no_mailer;
};

static inline struct queued_notification *channel_first(const struct delivery_channel *channel)
{
    return CONTAINER_OF(channel->queue.first, struct queued_notification, link);
}

/* Queue a copy, in a new channel if need be, to be sent when that commit is over. */
void channel_add(struct delivery *delivery, const struct notification *notification,
                 int64_t commit);

/* The same for a notification from the outbox of an earlier daemon. */
void channel_add_stored(struct delivery *delivery, const struct notification *notification);

/* Have the oldest notification sent as soon as its commit and its destination allow. */
void channel_advance(struct delivery_channel *channel);

/* Does the channel wait for a timer, after a failure or for the sake of its destination? */
bool channel_is_held(const struct delivery_channel *channel);

/* End the wait of a held channel whose notifier has been given another destination. */
void channel_review(struct delivery_channel *channel);

/* Its notifications stay in the outbox. */
void channel_free(struct delivery_channel *channel);
