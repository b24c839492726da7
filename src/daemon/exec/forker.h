/* forker.h - the template process. It is started again whenever it is found dead, and replaced if
 * it stops taking requests. The requests that go with it read as supervisors that have gone. */
#pragma once

#include "base/list.h"
#include "daemon/common/alarm.h"
#include "daemon/common/helper.h"
#include "daemon/exec/spares.h"

struct forker {
    struct helpers *helpers;
    bool container;
    int socket; /* or -1 */
    pid_t pid;
    bool is_full;                  /* it takes no more requests until the loop says so */
    const struct list *unanswered; /* the caller's list of requests that it waits for */
    struct alarm patience;
    struct spares spares;
};

void forker_init(struct forker *forker, aeEventLoop *loop, struct helpers *helpers, bool container,
                 const struct list *unanswered);
bool forker_start(struct forker *forker, struct error *err);
void forker_stop(struct forker *forker);

/* A plain run may go to a spare. After a failure, `is_full` says whether to try again later. */
bool forker_send(struct forker *forker, bool is_plain, int request_fd, int control_fd,
                 struct error *err);

/* A supervisor has answered, which shows that the template works. */
void forker_note_answer(struct forker *forker);
