/* serve.h - the daemon's life: take over from the previous one, run the loop, and stop. */
#pragma once

#include "daemon/instance.h"
#include "daemon/service.h"

/* False if the daemon could not start, or had to give way to another. */
bool serve(const struct options *options, struct instance *instance, struct service *service,
           struct error *err);
