/* notifier_test.h - `aectl notify-test`: try each of a job's notifiers once, and keep the results.
 * Nothing of a test is stored, so it waits for no commit. A test starts with alert_test(). */
#pragma once

#include "daemon/notify/delivery.h"

struct notifier_test;

struct notifier_test *notifier_test_new(struct delivery *delivery, const struct events *events);

/* Stops the attempts that are under way. NULL is allowed. */
void notifier_test_free(struct notifier_test *test);

/* Send a copy of the notification. EVENT_PROGRESS is raised when the attempt has ended. */
void notifier_test_add(struct notifier_test *test, const struct notification *notification);

bool notifier_test_is_over(const struct notifier_test *test);

/* `failure` is NULL if the notification was delivered. */
typedef void notifier_test_visitor(void *context, const char *label, const char *failure);

/* Gives the number of notifiers visited. */
size_t notifier_test_each(const struct notifier_test *test, notifier_test_visitor *visit,
                          void *context);
