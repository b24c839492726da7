/* analyze.h - compare a job's slots with what `systemd-analyze calendar` makes of its expressions.
 */
#pragma once

#include "schedule/zone.h"

/* Compare the slots after `now` of a job with `on_calendar`, and add their number to `*compared`.
 * Slots close to a change of the zone's offset are left out: there aecron has its own rules. */
bool analyze_compare(const char *def, struct zones *zones, struct wall now, size_t *compared,
                     struct error *err);
