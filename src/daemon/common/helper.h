/* helper.h - start the daemon's helper programs, and see that none of them stays stopped. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

struct helpers {
    struct rlimit nofile; /* as it was before the daemon raised it; the helpers get this */
    struct live_helper *live;
    size_t count;
};

struct helper_command {
    const char *name;       /* such as "aecron-run"; it must outlast the process */
    char *const *arguments; /* after the name, and ended by NULL; or NULL for none */
    int socket_type;        /* of its stdin, which leads to the daemon */
    bool with_stdout;       /* else it has none of the daemon's descriptors */
};

void helpers_destroy(struct helpers *helpers);

/* Gives the daemon's end of the socket, or -1. `pid` may be NULL. */
int helpers_start(struct helpers *helpers, const struct helper_command *command, pid_t *pid,
                  struct error *err);

/* Send SIGKILL, unless that helper has already been reaped. */
void helpers_kill(const struct helpers *helpers, pid_t pid);

/* After SIGCHLD: reap the children that have ended. A helper that has been stopped is killed, and
 * the part that uses it then starts another, as it would after a crash. */
void helpers_reap(struct helpers *helpers);
