/* journal.h - copy what a unit's processes log to stdout, and look up what systemd has done. A
 * journal that cannot be read counts as empty, and is no error. */
#pragma once

#include <systemd/sd-journal.h>

#include "base/instant.h"
#include "unit/properties.h"

struct journal_copy {
    sd_journal *journal; /* or NULL */
    int fd;              /* readable when there may be more; or -1 */
    uint64_t since_us;   /* by the monotonic clock */
    char *user_unit;     /* the unit's name if it is a user's, or NULL */
    char *stream;        /* journald's id for the output of a user's unit, once that is known */
    uint32_t main_pid;   /* for the caller to set, as soon as it is known */
    bool has_ended;
    sd_id128_t earlier; /* an invocation that is not the run's */
    char *journald;     /* the socket of the journald that has the unit's log */
};

/* Call this before starting the unit. */
void journal_copy_init(struct journal_copy *copy, bool system, const struct unit_properties *unit);

/* Copy a limited amount. True if there may be more. */
bool journal_copy_some(struct journal_copy *copy);

/* The unit has ended: wait for journald, copy the rest, and release everything. */
void journal_copy_finish(struct journal_copy *copy);

/* When systemd logged something; zeroed if it never did. */
struct logged_time {
    struct wall wall;
    struct mono mono; /* 0 if it was in an earlier boot */
};

/* The latest of each. A oneshot service counts as started again when it has succeeded. */
struct timer_past {
    struct logged_time timer_started, timer_stopped;
    struct logged_time unit_started;
    struct logged_time unit_started_before_stop;
};

/* Wait for journald to store what systemd has logged so far. */
void journal_settle(void);

struct timer_past journal_read_past(bool system, const char *unit, const char *timer);
