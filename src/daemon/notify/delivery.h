/* delivery.h - the delivery queue: send the notifications of the outbox, each at least once.
 *
 * The notifications of one job for one notifier form a channel, and are sent in order. A channel
 * whose notifier fails backs off, and holds up no other channel. */
#pragma once

#include "config/settings.h"
#include "daemon/common/owners.h"
#include "daemon/exec/launcher.h"
#include "store/outbox.h"

struct delivery_parts {
    struct engine *engine;
    const struct settings *settings;
    struct events *events;
    struct owners *owners;
    struct database *database;
    struct commit *commit;
    struct launcher *launcher;
};

struct delivery;

/* Subscribes to EVENT_COMMIT, EVENT_NEW_DATABASE, EVENT_JOB and EVENT_SETTINGS. Free it after every
 * notifier test and before its parts. A notification that is on its way then is left to finish, and
 * stays in the outbox. */
struct delivery *delivery_new(const struct delivery_parts *parts);
void delivery_free(struct delivery *delivery);

/* Queue what the database's outbox holds. Call it once, before any alert can be raised. */
void delivery_load(struct delivery *delivery);

/* Store a copy, with an id and a date, and send it when that commit is over. */
void delivery_post(struct delivery *delivery, const struct notification *notification);

/* Start the attempts that are due. Call it before each sleep of the loop. */
void delivery_work(struct delivery *delivery);

/* Does any notification wait for its first attempt, or is any attempt under way? */
bool delivery_is_busy(const struct delivery *delivery);

/* The number of notifications in the queue. For the other arguments see owners_may_see(). */
int64_t delivery_count(const struct delivery *delivery, uint32_t viewer, bool everybody);

/* `problem` is a sentence with no full stop. */
typedef void delivery_problem_visitor(void *context, const char *job, uint32_t owner,
                                      const char *problem);

/* Visit each channel whose last attempt failed. */
void delivery_each_problem(const struct delivery *delivery, delivery_problem_visitor *visit,
                           void *context);

/* For notifier_test.c: tests share the queue's sender, and so its limits. */
struct sender *delivery_sender(struct delivery *delivery);

/* The notifier of this notification works, so the job's channels to it need back off no longer. */
void delivery_end_backoff(struct delivery *delivery, const struct notification *delivered);
