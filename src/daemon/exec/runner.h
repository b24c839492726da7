/* runner.h - the engine's host: it gives runs to the launcher, and brings back outcomes and output.
 */
#pragma once

#include "daemon/daemon.h"
#include "engine/run.h"

extern const struct engine_host runner_host;

void runner_init(struct daemon *daemon);
void runner_destroy(struct daemon *daemon);

/* Take up a row that the previous daemon left open; false if its run left no trace. */
bool runner_adopt(struct daemon *daemon, struct entry *entry, const struct row *row);

/* Then the runs that are going with no row, as far as their jobs are known by now. */
void runner_adopt_unrecorded(struct daemon *daemon);

/* Runs that ended while no daemon was there must not stand in the way of late slots. So before the
 * engine starts, their output is copied, and once their jobs are up to date they are reported.
 * The first commits what is deferred, and so must come before any file is applied. */
void runner_collect_ended(struct daemon *daemon);
void runner_report_ended(struct daemon *daemon);

/* Move ended runs' output to the store until the slice is over. */
void runner_work(struct daemon *daemon);

/* The rows of the runs that have ended are durable. */
void runner_saved(struct daemon *daemon);

/* The file of a run that has not been recorded yet, or -1. */
int runner_file(const struct run *run);
