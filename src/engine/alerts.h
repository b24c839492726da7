/* alerts.h - when an operator hears of a job: once as it goes wrong, and once as it recovers. */
#pragma once

#include "engine/engine.h"

void alerts_run_started(struct entry *entry);

/* Call this only for the last attempt at a slot. */
void alerts_run_ended(struct engine *engine, struct entry *entry, const struct job *job,
                      const struct row *row);
void alerts_missed(struct engine *engine, struct entry *entry, const struct job *job,
                   const struct row *row);

/* Raise `stale` if the job is overdue for a success. Returns when to call again, or 0. */
struct wall alerts_watch(struct engine *engine, struct entry *entry, const struct job *job);

static inline bool alerts_is_stale(const struct entry *entry)
{
    return entry_record(entry)->alerted & ALERTED_STALE;
}
