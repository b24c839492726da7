/* backlog.h - number the events that clients may hear of, and keep the latest for them.
 *
 * An event gets its id as it is raised, and is published when the commit that records it is over,
 * so that nobody acts on news which a power cut could take back. The last id is stored with each
 * commit, so ids keep growing across restarts. Old events are dropped to bound the memory, and a
 * reader that has not had them yet can tell by their ids. */
#pragma once

#include "daemon/persist/commit.h"

struct logged_event {
    int64_t commit;
    size_t size; /* of all of it in memory */
    struct wall time;
    uint32_t owner;
    bool is_provisional;
    bool is_withdrawn; /* its change was undone or its owner purged, so it is not published */
    const char *name, *text;
    const char *job;       /* NULL for the daemon's own */
    const struct row *row; /* or NULL */
};

struct backlog {
    struct database *database;
    struct commit *commit;
    struct logged_event **ring;
    size_t capacity; /* a power of two */
    size_t first, count, bytes;
    size_t unpublished; /* at its end */

    /* The readers set this. Events from this id on are kept for as long as the memory allows. */
    int64_t wanted_from; /* INT64_MAX while nobody reads */
};

void backlog_init(struct backlog *backlog, struct database *database, struct commit *commit,
                  struct events *events);
void backlog_destroy(struct backlog *backlog);

/* The ids of the last event that was raised, of the last that was published, and of the oldest that
 * is kept. */
int64_t backlog_last_id(const struct backlog *backlog);
int64_t backlog_published_id(const struct backlog *backlog);
int64_t backlog_first_id(const struct backlog *backlog);

/* It must be one that is kept. */
const struct logged_event *backlog_get(const struct backlog *backlog, int64_t id);
