/* zone.h - time zones, read from libc into tables of offsets. */
#pragma once

#include "base/error.h"
#include "base/instant.h"
#include "base/units.h"

struct zone;

/* The zones that a program has asked for. Each lives as long as the set. */
struct zones;

struct zones *zones_new(void);
void zones_free(struct zones *zones);

/* By IANA name; NULL is the host's ($TZ, else /etc/localtime), and cannot fail. Quick when
 * repeated. */
const struct zone *zones_get(struct zones *zones, const char *name, struct error *err);

/* Read the host's zone and tzdata again, in place. True if any zone may have changed. */
bool zones_refresh(struct zones *zones);

/* The folder of zone files: $TZDIR or the usual one. */
const char *zones_folder(void);

/* For the host's zone, its IANA name where that can be told, else "local time". */
const char *zone_name(const struct zone *zone);

/* Seconds east of UTC. */
int zone_offset(const struct zone *zone, struct wall instant);

/* 2027-03-28T03:00:00+02:00, with milliseconds only where there are some. */
struct phrase zone_rfc3339(const struct zone *zone, struct wall instant);

/* For sentences, as short as is clear at `now`: "02:30", "Thu 02:30" within six days, else
 * "2027-03-28 02:30"; with seconds and milliseconds only where there are some. */
struct phrase zone_casual(const struct zone *zone, struct wall instant, struct wall now);

/* "2027-03-28 02:30", with seconds and milliseconds only where there are some. */
struct phrase zone_plain(const struct zone *zone, struct wall instant);
