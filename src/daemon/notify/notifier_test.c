#include "daemon/notify/notifier_test.h"

#include "daemon/notify/notification.h"
#include "daemon/notify/sender.h"

struct tested_notifier {
    struct link link;
    struct notifier_test *test;
    struct notification *notification;
    struct delivery_attempt *attempt; /* NULL once it has ended */
    char *failure;
};

struct notifier_test {
    struct delivery *delivery;
    const struct events *events;
    struct list notifiers;
};

struct notifier_test *notifier_test_new(struct delivery *delivery, const struct events *events)
{
    struct notifier_test *test = mem_zalloc(sizeof(*test));

    *test = (struct notifier_test){.delivery = delivery, .events = events};
    return test;
}

void notifier_test_free(struct notifier_test *test)
{
    if (!test)
        return;
    LIST_EACH (tested, &test->notifiers, struct tested_notifier, link) {
        if (tested->attempt)
            sender_cancel(tested->attempt);
        free(tested->notification);
        free(tested->failure);
        free(tested);
    }
    free(test);
}

static void on_attempt_ended(void *context, const struct attempt_failure *failure)
{
    struct tested_notifier *tested = context;

    tested->attempt = NULL;
    tested->failure = failure ? mem_strdup(failure->text) : NULL;
    if (!failure)
        delivery_end_backoff(tested->test->delivery, tested->notification);
    events_raise_bare(tested->test->events, EVENT_PROGRESS);
}

void notifier_test_add(struct notifier_test *test, const struct notification *notification)
{
    struct tested_notifier *tested = mem_zalloc(sizeof(*tested));

    tested->test = test;
    tested->notification = notification_copy(notification);
    tested->attempt = sender_submit(delivery_sender(test->delivery), tested->notification, 1,
                                    on_attempt_ended, tested);
    list_append(&test->notifiers, &tested->link);
}

bool notifier_test_is_over(const struct notifier_test *test)
{
    LIST_EACH (tested, &test->notifiers, struct tested_notifier, link) {
        if (tested->attempt)
            return false;
    }
    return true;
}

size_t notifier_test_each(const struct notifier_test *test, notifier_test_visitor *visit,
                          void *context)
{
    LIST_EACH (tested, &test->notifiers, struct tested_notifier, link)
        visit(context, tested->notification->label, tested->failure);
    return test->notifiers.count;
}
