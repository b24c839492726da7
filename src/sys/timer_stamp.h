/* timer_stamp.h - the file whose modification time says when a persistent systemd timer last
 * triggered. `system` chooses between root's systemd and the caller's own. */
#pragma once

#include <stdbool.h>

#include "base/instant.h"

/* 0 if there is no such file, or if its time is still to come, which systemd disregards too. */
struct wall timer_stamp_read(bool system, const char *timer);

/* If the file exists and is older, give it the time `instant`. */
void timer_stamp_advance(bool system, const char *timer, struct wall instant);
