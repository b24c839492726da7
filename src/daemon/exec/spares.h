/* spares.h - supervisors that have finished a plain run, and wait a moment for another.
 *
 * Forking a supervisor and ending it costs as much as a short job does. A spare saves both for the
 * next step or queued item, and in a burst its exit waits until the other jobs have started. A
 * spare exits when its socket is closed, so an idle daemon has none. See step 7 in run/template.h.
 */
#pragma once

#include "base/list.h"
#include "daemon/common/alarm.h"

struct spares {
    struct list waiting; /* the oldest first */
    struct alarm expiry;
};

void spares_init(struct spares *spares, aeEventLoop *loop);

/* Takes the control socket of the supervisor's last run. */
void spares_add(struct spares *spares, int socket);

/* As template_send(); false if no spare has taken the request. */
bool spares_send(struct spares *spares, int request_fd, int control_fd);

/* Let up to `count` of them go. */
void spares_dismiss(struct spares *spares, size_t count);
