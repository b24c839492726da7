/* signals.h - SIGHUP, children, and the two ways of stopping. */
#pragma once

#include "daemon/daemon.h"

/* Signals that come before the loop runs wait for it. */
bool signals_start(struct daemon *daemon, struct error *err);
void signals_destroy(struct daemon *daemon);

/* Before each sleep: end the loop if a drain is complete. */
void signals_work(struct daemon *daemon);
