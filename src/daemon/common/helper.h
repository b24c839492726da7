/* helper.h - start one of our programs, with a SOCK_SEQPACKET socket to us as its stdin. */
#pragma once

#include "daemon/daemon.h"

/* Gives our end, or -1. `argument` may be NULL. What it starts may outlive us, so it gets none of
 * our descriptors, unless `with_stdout`. */
int helper_start(const struct daemon *daemon, const char *name, const char *argument,
                 bool with_stdout, struct error *err);
