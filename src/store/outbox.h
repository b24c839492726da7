/* outbox.h - alerts that have yet to be delivered. */
#pragma once

#include "base/buf.h"
#include "store/store.h"

struct notification {
    int64_t id;
    uint32_t owner;
    const char *job;
    const char *label; /* the notifier, fit to be shown */
    uint64_t channel;  /* notifications with the same one are delivered in order */
    struct wall created;
    const char *def;   /* where it goes; see daemon/notify/target.h */
    const char *input; /* the message */
    size_t input_size;
};

typedef void outbox_visitor(void *context, const struct notification *notification);

/* By id. */
void outbox_each(struct store *store, outbox_visitor *visit, void *context);

void outbox_put(struct batch *batch, const struct notification *notification);

/* If the batch holds the notification's outbox_put(), that is taken out instead. */
void outbox_drop(struct batch *batch, int64_t id);
