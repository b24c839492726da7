/* events.h - how one part of the daemon tells the others what has happened.
 *
 * A part raises an event without knowing who listens. Each subscriber hears of it at once, in the
 * order of subscription, and so can add writes of its own to the commit that records the event:
 * that is how an alert is stored together with the run that it tells of. Clients hear of events
 * only after that commit; see observe/backlog.h.
 *
 * An event may be raised from within the engine, so a subscriber may read the engine but must not
 * change it, except for the kinds that say otherwise. */
#pragma once

#include "engine/engine.h"

enum event_kind {
    /* A run has started, or a history entry is final: `entry`, `job`, `row` and `run_file`. */
    EVENT_RUN,

    /* The job's notifiers are to be told: `entry`, `job`, `alert`, `row` and `run_file`. */
    EVENT_ALERT_DUE,

    /* An alert has gone into the delivery queue: `entry` and `text`. */
    EVENT_ALERT_QUEUED,

    /* `entry` has been "added", "paused" and so on, which is the `name`. See `provisional`. */
    EVENT_JOB,

    /* `entry` has become "stale" or "stuck", which is the `name`. */
    EVENT_OVERDUE,

    /* Something that `aectl events` lists: its kind is the `name`, and it has a `text`. */
    EVENT_DAEMON,

    /* The rest stay within the daemon. */

    /* Every commit up to `number` is over, and wrote about `bytes`. If they did not succeed,
     * `text` says why, and their content goes into a later one. Subscribers may change the engine.
     */
    EVENT_COMMIT,

    /* The commit stamp covers what was due by `until`, unless `text` says why not. */
    EVENT_STAMP,

    /* The database is a new and empty one, so whatever belongs in it is to be written again. */
    EVENT_NEW_DATABASE,

    /* Other settings are in force. The `name` is "vanished" if their file has gone or is empty.
     * Subscribers may change the engine. */
    EVENT_SETTINGS,

    /* owners_successor() has changed for the owner `number`. */
    EVENT_SUCCESSOR,

    /* Whatever is still held for the owner `number` is to be dropped, since the uid is set free. */
    EVENT_OWNER_FORGOTTEN,

    /* Something else has changed that the status or the metrics report. */
    EVENT_STATUS,

    /* Work that a request may be waiting for is done. `number` is the id of a run that has more
     * output, or 0 for any other work. */
    EVENT_PROGRESS,
};

/* Members that its kind does not name are unset. What it points to holds only during the call. */
struct event {
    enum event_kind kind;
    const char *name, *text;
    const struct entry *entry;
    const struct job *job;
    const struct row *row; /* NULL if no run or slot caused the alert */
    int run_file;          /* with the output of a run that has just ended, or -1 */
    enum alert_kind alert;
    bool provisional; /* the change is undone if its commit fails */
    int64_t number, bytes;
    struct wall until;
};

#define EVENT_BIT(kind) (1U << (kind))

typedef void event_proc(void *context, const struct event *event);

/* Zeroed, it has no subscribers. */
struct events {
    struct subscription *subscriptions;
    size_t count;
};

void events_destroy(struct events *events);

/* `kinds` is a set of EVENT_BIT(). A subscription lasts as long as `events`, so nothing may be
 * raised once the subscribers are being freed. */
void events_subscribe(struct events *events, unsigned kinds, event_proc *proc, void *context);

void events_raise(const struct events *events, const struct event *event);

/* For a kind that carries nothing else. */
void events_raise_bare(const struct events *events, enum event_kind kind);

/* Raise EVENT_DAEMON. */
void events_announce(const struct events *events, const char *name, const char *format, ...)
    PRINTF_LIKE(3, 4);
