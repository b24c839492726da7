/* acceptor.h - take connections from a listening socket, and say whose they are. */
#pragma once

#include <sys/types.h>

#include "ae/ae.h"
#include "base/error.h"

/* Take the connection and give NULL, or give the error line with which it is turned away. */
typedef const char *acceptor_proc(void *context, int fd, uid_t peer);

struct acceptor {
    aeEventLoop *loop;
    acceptor_proc *offer;
    void *context;
    int listener; /* or -1 */
    aeTimeEventId pause;
};

/* Takes `listener`, in place of any that it had. */
bool acceptor_start(struct acceptor *acceptor, int listener, struct error *err);
void acceptor_stop(struct acceptor *acceptor);
