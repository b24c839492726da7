/* timespec.h - instants as people write them. A time with no offset is read in `zone`. */
#pragma once

#include "schedule/zone.h"

/* A date and time that mean the same whenever they are read: RFC 3339, "2031-03-01 09:00[:30]",
 * "2031-03-01" (its start), "09:00 1 March 2031". `zone` is not used for RFC 3339. */
bool timespec_parse_absolute(const char *text, const struct zone *zone, struct wall *instant,
                             struct error *err);

/* The absolute forms, all of at(1)'s forms, "tomorrow noon", "in 5 minutes" and "+90s". An
 * instant before the current minute is refused. */
bool timespec_parse_future(const char *text, const struct zone *zone, struct wall now,
                           struct wall *instant, struct error *err);

/* For --since, --until and --from: the absolute forms, "@1767225600", "now", "today", "yesterday",
 * "tomorrow" (their starts), a time of today, "2h" and "2h ago" (back), "+2h" and "in 2h". */
bool timespec_parse_any(const char *text, const struct zone *zone, struct wall now,
                        struct wall *instant, struct error *err);

/* at -t: [[CC]YY]MMDDhhmm[.ss], which may be past. */
bool timespec_parse_touch(const char *text, const struct zone *zone, struct wall now,
                          struct wall *instant, struct error *err);
