/* faults.h - what is wrong with a job. `health`, `status`, `list`, `why` and the metrics all ask
 * here, so they cannot disagree. Nothing here changes the engine: alerts.h notes a fault in the
 * job's record as it arises. */
#pragma once

#include "engine/engine.h"

/* Follows the name of a paused job in the text of a problem. */
#define PAUSED_CLAUSE ", which is paused,"

/* A job may have several. The earlier tend to cause the later. */
enum fault {
    FAULT_NO_PARENT,   /* its `after` names no job */
    FAULT_NO_ZONE,     /* its zone has gone from the host */
    FAULT_NO_CALENDAR, /* its `except` names no calendar, or too many dates */
    FAULT_STUCK,
    FAULT_FAILING,
    FAULT_BLOCKED, /* its latest slot had no run, because of a parent */
    FAULT_STALE,
    FAULT_HOLIDAYS_OVER, /* a list in its `except` has run out */
    FAULT_COUNT,
};

enum severity {
    SEVERITY_OK,
    SEVERITY_WARNING,
    SEVERITY_CRITICAL,
};

struct diagnosis {
    unsigned faults;  /* a bit for each */
    enum fault first; /* if there is any */
    enum severity severity;
};

/* It may call engine_def(). */
struct diagnosis faults_diagnose(struct engine *engine, const struct entry *entry);

static inline bool diagnosis_has(struct diagnosis diagnosis, enum fault fault)
{
    return diagnosis.faults & 1U << fault;
}

const char *fault_name(enum fault fault);

/* Append a sentence with no full stop, which starts with `reference`. It calls engine_def(). */
void faults_explain(struct buf *out, const struct entry *entry, const char *reference,
                    enum fault fault);

/* For an alert that has no history entry, append the words that follow the job's name. */
void faults_describe_alert(struct buf *out, const struct entry *entry, const struct job *job,
                           enum alert_kind event);

/* Within the engine: */

/* The first name in the job's `after` that no job has, or NULL. */
const char *faults_missing_parent(const struct entry *entry);

/* When the job's present runs make it stuck, if they are still there; 0 if never. */
struct wall faults_stuck_at(const struct entry *entry, const struct view *view);
