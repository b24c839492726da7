/* forker.h - the template process, which is started again whenever it is found dead. */
#pragma once

#include "daemon/daemon.h"

struct forker {
    struct daemon *daemon;

    int socket;
    bool full; /* it takes no more orders until the loop says so */
};

bool forker_start(struct forker *forker, struct daemon *daemon, struct error *err);
void forker_stop(struct forker *forker);

/* After a failure, `full` says whether to try again later. */
bool forker_send(struct forker *forker, int run_fd, int control_fd, struct error *err);
