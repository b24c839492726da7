/* events.h - what happens goes to the log, to subscribers and to the metrics. */
#pragma once

#include "daemon/daemon.h"

/* A run has started, or a row is final. */
void feed_row(struct daemon *daemon, const struct entry *entry, const struct job *job,
              const struct row *row);

/* "added", "paused" and so on. For subscribers only. */
void feed_job(struct daemon *daemon, const struct entry *entry, const char *event);

void feed_alert(struct daemon *daemon, const struct entry *entry, const char *text);

/* An event of the daemon's own, which is also stored. */
void feed_daemon(struct daemon *daemon, const char *kind, const char *format, ...)
    PRINTF_LIKE(3, 4);
