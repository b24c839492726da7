/* metrics.h - Prometheus text, for clients and for the textfile. */
#pragma once

#include "daemon/daemon.h"

void metrics_init(struct daemon *daemon);
void metrics_destroy(struct daemon *daemon);

void metrics_count_row(struct daemon *daemon, const struct row *row);

/* Append some of the text, from `cursor`, which starts at 0; gives the next, or 0 at the end.
 * For `viewer` and `everybody` see health_sees(). */
int64_t metrics_write(struct daemon *daemon, uint32_t viewer, bool everybody, int64_t cursor,
                      struct buf *out);
