/* housekeeping.h - one time event, armed only while there is work: retention and idle clients. */
#pragma once

#include "daemon/daemon.h"

void housekeeping_init(struct daemon *daemon);
void housekeeping_destroy(struct daemon *daemon);

/* Have it run no later than this. */
void housekeeping_within(struct daemon *daemon, int64_t ms);

void housekeeping_history_grew(struct daemon *daemon, int64_t bytes);
void housekeeping_settings_changed(struct daemon *daemon);

/* The settings are gone or empty, perhaps only for a moment, and pruning by the defaults could not
 * be undone. Prune nothing for an hour, or until they change again. */
void housekeeping_spare_history(struct daemon *daemon);
