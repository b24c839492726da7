/* service.h - tell the service manager that the daemon is ready, and that its loop still turns. */
#pragma once

#include "ae/ae.h"

struct service {
    char *socket;        /* NULL if there is no manager */
    int64_t watchdog_ms; /* 0 if it has no watchdog */
};

/* Takes the manager's variables out of the environment, so that no job inherits them. */
void service_init(struct service *service);
void service_destroy(struct service *service);

void service_ready(struct service *service, aeEventLoop *loop);
