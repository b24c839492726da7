/* zone.h - time zones, read from libc into tables of offsets. Any call may change TZ for a
 * moment, so other threads must not use the environment or local time meanwhile. */
#pragma once

#include "base/error.h"
#include "base/instant.h"
#include "base/units.h"
#include "schedule/offsets.h"

struct zone;

/* The zones that a program has asked for. Each lives as long as the set. */
struct zones;

struct zones *zones_new(void);
void zones_free(struct zones *zones);

/* Find a zone by its IANA name. NULL means the host's zone ($TZ, else /etc/localtime), and
 * cannot fail. Zones are cached. */
const struct zone *zones_get(struct zones *zones, const char *name, struct error *err);

/* False if the host names a zone that cannot be read, for which libc would silently give UTC. */
bool zones_check_host(struct zones *zones, struct error *err);

/* Is this one of the abbreviations of the host's zone, such as CEST? */
bool zones_host_is_called(const char *abbreviation);

/* Read the host's zone and tzdata again, in place. True if any zone may have changed. */
bool zones_refresh(struct zones *zones);

/* The directory of zone files: $TZDIR or the usual one. */
const char *zones_directory(void);

/* For the host's zone, its IANA name where that can be told, else "local time". */
const char *zone_name(const struct zone *zone);

/* Seconds east of UTC. */
int zone_offset(const struct zone *zone, struct wall instant);

/* The span that holds a Unix second. */
struct zone_span zone_span(const struct zone *zone, int64_t second);

/* The instant at which the zone's clocks show a local time, given in milliseconds since they
 * showed 1970-01-01 00:00. A skipped time gives the end of its gap, and a repeated time its
 * first occurrence. */
struct wall zone_instant(const struct zone *zone, int64_t local_ms);

/* 2027-03-28T03:00:00+02:00, with milliseconds only where there are some. */
struct phrase zone_rfc3339(const struct zone *zone, struct wall instant);

/* For sentences, as short as is clear at `now`: "02:30", "Thu 02:30" within six days, else
 * "2027-03-28 02:30"; with seconds and milliseconds only where there are some. */
struct phrase zone_casual(const struct zone *zone, struct wall instant, struct wall now);

/* "2027-03-28 02:30", with seconds and milliseconds only where there are some. */
struct phrase zone_plain(const struct zone *zone, struct wall instant);
