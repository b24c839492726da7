/* tether.h - reach a supervisor through the lock that it holds on its run file: to stop it, and to
 * hear of the end of one that an earlier daemon started.
 *
 * The lock leads to a pidfd. While there is none to be had, because descriptors are short or the
 * supervisor lives in another pid namespace, the tether tries again at growing intervals. */
#pragma once

#include "daemon/common/alarm.h"

struct tether {
    int file;  /* borrowed */
    int pidfd; /* that is being watched, or -1 */
    bool is_to_stop, is_to_kill;
    void (*gone)(void *context); /* NULL if the caller hears of the end in another way */
    void *context;
    struct alarm retry;
    int64_t retry_ms;
};

/* `gone` is called from the loop, and may free the tether. */
struct tether *tether_new(aeEventLoop *loop, int file, void (*gone)(void *context), void *context);

/* Accepts NULL. */
void tether_free(struct tether *tether);

/* Have the supervisor stop its run. */
void tether_stop(struct tether *tether);

/* The same, with no kill_grace. */
void tether_kill(struct tether *tether);
