/* alert.h - word an alert, and post a letter to each of the job's notifiers. */
#pragma once

#include "daemon/daemon.h"

/* `row` may be NULL. `run_file` has the run's output, or is -1. */
void alert_raise(struct daemon *daemon, const struct entry *entry, const struct job *job,
                 enum alert_kind event, const struct row *row, int run_file);

/* Tell ping URLs of a start, or of a slot's last attempt. */
void alert_ping(struct daemon *daemon, const struct entry *entry, const struct job *job,
                const struct row *row, int run_file);

/* Gives the number of letters. */
size_t alert_test(struct daemon *daemon, const struct entry *entry, const void *tester);

/* The first name in the definition's notify.to that this owner cannot use, or NULL. */
const char *alert_unknown_notifier(const struct daemon *daemon, uint32_t owner, const char *def);
