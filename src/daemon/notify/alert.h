/* alert.h - turn alerts and pings into one notification for each of the job's notifiers. */
#pragma once

#include "daemon/common/sources.h"
#include "daemon/notify/notifier_test.h"

struct alerter_parts {
    struct engine *engine;
    const struct settings *settings;
    struct events *events;
    struct owners *owners;
    struct sources *sources;
    struct delivery *delivery;
};

struct alerter;

/* Subscribes to EVENT_ALERT_DUE and, for pings, to EVENT_RUN. Raises EVENT_ALERT_QUEUED. It reads
 * an event's `run_file` only if its `row` is of a run that has started and is over. */
struct alerter *alerter_new(const struct alerter_parts *parts);
void alerter_free(struct alerter *alerter);

/* Start a test of the job's notifiers, which the caller frees; NULL if the job has none. */
struct notifier_test *alert_test(struct alerter *alerter, const struct entry *entry);

/* The first name in the definition's notify.to that this owner cannot use, or NULL. */
const char *alert_unknown_notifier(const struct settings *settings, uint32_t owner,
                                   const char *def);
