#include "daemon/common/events.h"

struct subscription {
    unsigned kinds;
    event_proc *proc;
    void *context;
};

void events_destroy(struct events *events)
{
    free(events->subscriptions);
    *events = (struct events){0};
}

void events_subscribe(struct events *events, unsigned kinds, event_proc *proc, void *context)
{
    *ARRAY_PUSH(events->subscriptions, events->count) = (struct subscription){kinds, proc, context};
}

void events_raise(const struct events *events, const struct event *event)
{
    for (size_t i = 0; i < events->count; i++) {
        const struct subscription *subscription = &events->subscriptions[i];
        if (subscription->kinds & EVENT_BIT(event->kind))
            subscription->proc(subscription->context, event);
    }
}

void events_raise_bare(const struct events *events, enum event_kind kind)
{
    events_raise(events, &(struct event){.kind = kind});
}

void events_announce(const struct events *events, const char *name, const char *format, ...)
{
    struct buf text = {0};
    va_list args;

    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    events_raise(events, &(struct event){.kind = EVENT_DAEMON, .name = name, .text = text.data});
    buf_destroy(&text);
}
