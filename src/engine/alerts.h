/* alerts.h - when an operator hears of a job: once as it goes wrong, and once as it recovers. */
#pragma once

#include "engine/engine.h"

/* Does the setting `crontab_alerts` ask for this alert of this job? */
bool alerts_is_for_crontabs(const struct engine *engine, const struct entry *entry,
                            enum alert_kind event);

void alerts_run_started(struct entry *entry);

/* Call this only for the last attempt at a slot. True if the job's timer must be planned again. */
bool alerts_run_ended(struct engine *engine, struct entry *entry, const struct job *job,
                      const struct row *row);

/* The slot's work is left undone, though `row` itself is no failure. */
void alerts_slot_failed(struct engine *engine, struct entry *entry, const struct job *job,
                        const struct row *row);
void alerts_missed(struct engine *engine, struct entry *entry, const struct job *job,
                   const struct row *row);

/* Raise the alerts that come with time rather than with a result, such as `stale` and `stuck`.
 * Returns when to call again, or 0. */
struct wall alerts_watch(struct engine *engine, struct entry *entry, const struct view *view);

/* A job that this one names in its `after` has come or gone. */
void alerts_parents_changed(struct engine *engine, struct entry *entry);

/* The job has just been removed because its file is gone. */
void alerts_file_vanished(struct engine *engine, const struct entry *entry);

/* The same if that looks like an accident, which even a job that is not watched must tell of. */
void alerts_job_lost(struct engine *engine, const struct entry *entry);
