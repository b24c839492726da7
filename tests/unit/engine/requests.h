/* requests.h - the backfills and reruns of the simulation in graphs.c, and their audit.
 *
 * They are for slots from before the simulation began, and one goes at a time. The checks of the
 * regular slots therefore hold as they are. */
#pragma once

#include "unit/engine/graphs.h"

/* Ask for a backfill or a rerun, or cancel the backfill. */
void requests_make(struct graph_simulation *sim, int job);

void requests_on_start(struct graph_simulation *sim, int job, const struct run *run);
void requests_on_row(struct graph_simulation *sim, int job, const struct row *row);

/* When the jobs have had time to spare. */
void requests_audit(struct graph_simulation *sim);
