/* sender.h - make single attempts to deliver notifications, each in a supervisor of its own, and
 * only so many at once for each owner and destination. */
#pragma once

#include "config/settings.h"
#include "daemon/common/owners.h"
#include "daemon/exec/launcher.h"
#include "engine/backoff.h"
#include "store/outbox.h"

struct sender;
struct delivery_attempt;

/* `failure` is NULL if the notification was delivered. The attempt is gone by now. */
typedef void attempt_ended(void *context, const struct attempt_failure *failure);

struct sender *sender_new(struct engine *engine, const struct settings *settings,
                          struct owners *owners, struct launcher *launcher);

/* Attempts that are under way are left to finish, and nobody hears of their end. */
void sender_free(struct sender *sender);

/* Queue an attempt; `number` counts from 1. The notification must last as long as the attempt. */
struct delivery_attempt *sender_submit(struct sender *sender,
                                       const struct notification *notification, int number,
                                       attempt_ended *ended, void *context);

/* Drop an attempt, and stop it if it is under way. `ended` is not called. */
void sender_cancel(struct delivery_attempt *attempt);

bool sender_has_started(const struct delivery_attempt *attempt);

/* Start the queued attempts for which there is room, first attempts before retries. */
void sender_work(struct sender *sender);

/* Is any attempt under way, or any first attempt queued? */
bool sender_is_busy(const struct sender *sender);
