/* result.h - a row of the ledger: a run, or some slots that had none. */
#pragma once

#include <stdbool.h>

#include "base/instant.h"

/* The numbers of both enumerations are stored in the database: add at the end only. */
enum result {
    RESULT_NONE,
    RESULT_CLAIMED, /* free to start at its slot, and may have; never shown */
    RESULT_WAITING, /* has certainly not started */
    RESULT_RUNNING,
    RESULT_OK,
    RESULT_KILLED,
    RESULT_SKIPPED,
    RESULT_MISSED,
    RESULT_FAILED,
    RESULT_TIMEOUT,
    RESULT_INTERRUPTED,
    RESULT_ERROR,
    RESULT_LOST,
    RESULT_COUNT,
};

enum trigger {
    TRIGGER_SCHEDULE,
    TRIGGER_CATCHUP,
    TRIGGER_MANUAL,
    TRIGGER_AFTER,
    TRIGGER_BOOT,
};

struct row {
    int64_t id;
    int64_t fence;    /* in a cluster: the token of its claim, or 0 */
    int64_t retry_id; /* of the next attempt, or 0 */
    uint32_t job_id, owner;
    uint32_t era; /* how often the clock had been set far back */
    enum trigger trigger;
    enum result result;
    int attempt;
    int64_t count; /* of slots, from `slot` to `last_slot` */
    struct wall slot, last_slot;
    struct wall due; /* the earliest start, with jitter or a retry's delay */
    struct wall started, finished;
    const char *reason; /* or NULL */
    int exit_code;      /* or -1 */
    int signal;         /* or 0 */
    int64_t duration_ms, cpu_ms, max_rss_kb;
    int64_t output_bytes, dropped_bytes;
};

const char *result_name(enum result result);

/* The letter that a timeline has for it. */
char result_letter(enum result result);

/* RESULT_NONE for an unknown name. */
enum result result_find(const char *name);

static inline bool result_is_open(enum result result)
{
    return result <= RESULT_RUNNING;
}

/* Does it count against the job, and towards an alert? */
static inline bool result_is_failure(enum result result)
{
    return result >= RESULT_FAILED;
}

/* A lost run may have done its work, or may still be doing it. */
static inline bool result_is_retried(enum result result)
{
    return result == RESULT_FAILED || result == RESULT_TIMEOUT || result == RESULT_ERROR;
}

const char *trigger_name(enum trigger trigger);

/* Does it stand for a slot of the job's schedule? */
static inline bool trigger_is_scheduled(enum trigger trigger)
{
    return trigger <= TRIGGER_CATCHUP;
}
