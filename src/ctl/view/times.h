/* times.h - instants for people. Pure. */
#pragma once

#include "schedule/zone.h"

/* "in 5m", "3h ago", "now" or "just now"; "-" for an absent instant. */
struct phrase times_relative(struct wall instant, struct wall now);

/* "0s", "42s" or "3h5m" */
struct phrase times_age(struct wall since, struct wall now);

/* "Sun 2027-03-28 03:00 +02:00" */
struct phrase times_full(const struct zone *zone, struct wall instant);

/* For a table: "02:30:00" today, "Jan 02 02:30:00" this year, else with the date in full. */
struct phrase times_short(const struct zone *zone, struct wall instant, struct wall now);

/* Format with strftime(). The format must not include the zone's name. */
struct phrase times_format(const struct zone *zone, struct wall instant, const char *format);
