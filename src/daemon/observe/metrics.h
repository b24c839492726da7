/* metrics.h - Prometheus text, for clients and for the textfile. */
#pragma once

#include "daemon/cluster/cluster.h"
#include "daemon/common/owners.h"
#include "daemon/observe/census.h"
#include "daemon/persist/commit.h"

struct metrics_parts {
    struct health_parts health;
    struct events *events;
    struct owners *owners;
    const struct database *database;
    const struct commit *commit;
    const struct cluster *cluster;
    struct wall started; /* when the daemon did */
};

struct metrics;

/* Subscribes to EVENT_RUN. */
struct metrics *metrics_new(const struct metrics_parts *parts);
void metrics_free(struct metrics *metrics);

/* Append a page of the text. `cursor` starts at 0; gives the next cursor, or 0 after the last page.
 */
int64_t metrics_write(const struct metrics *metrics, const struct viewer *viewer, int64_t cursor,
                      struct buf *out);
