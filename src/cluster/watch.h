/* watch.h - a stream of the changes to a range of etcd's keys. */
#pragma once

#include "cluster/etcd.h"

enum etcd_watch_state {
    ETCD_WATCH_CLOSED, /* changes may have been missed */
    ETCD_WATCH_ASKED,
    ETCD_WATCH_LIVE,
};

struct etcd_watch {
    const struct etcd *etcd;
    void (*changed)(void *context, const struct etcd_pair *pair); /* absent, if it was deleted */
    void *context;

    enum etcd_watch_state state;
    CURLM *multi;
    struct gateway_try stream;
    struct mono give_up; /* with ETCD_WATCH_ASKED */
};

/* The members up to `context` are the caller's to set first. */
void etcd_watch_init(struct etcd_watch *watch);
void etcd_watch_destroy(struct etcd_watch *watch);

/* Ask the member in use for the changes after `revision`, to the keys of the kinds from `first` to
 * `last` in alphabetical order. */
void etcd_watch_open(struct etcd_watch *watch, const char *first, const char *last,
                     int64_t revision);
void etcd_watch_close(struct etcd_watch *watch);

/* Wait up to `wait_ms` for changes or for input on `fd`, and pass on the changes that have come. */
void etcd_watch_wait(struct etcd_watch *watch, int fd, int64_t wait_ms);
