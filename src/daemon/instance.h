/* instance.h - this process's place on the host: the state directory and its lock, the pid file,
 * the background, and whoever waits to hear that it is ready. */
#pragma once

#include "daemon/daemon.h"

/* Put descriptors, signals, umask and limits in a known state. It comes before anything is opened.
 */
void instance_prepare(struct daemon *daemon);

/* Go into the background if asked to, and become the only daemon of the state directory. */
bool instance_claim(struct daemon *daemon, struct error *err);

void instance_ready(struct daemon *daemon);
void instance_release(struct daemon *daemon);
