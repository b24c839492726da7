/* analyze.h - ask systemd's own programs about a timer. */
#pragma once

#include "schedule/zone.h"

/* Compare the slots after `now` of a job with `on_calendar` with those of `systemd-analyze
 * calendar`, and add their number to `*compared`. Slots close to a change of the zone's offset are
 * left out: there aecron has its own rules. */
bool analyze_compare(const char *def, struct zones *zones, struct wall now, size_t *compared,
                     struct error *err);

/* When the running systemd last triggered a timer, in whole seconds; 0 if it does not know. */
bool analyze_last_trigger(bool system, const char *timer, struct wall *last, struct error *err);
