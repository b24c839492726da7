/* audit.h - the promises that the simulation checks. None relies on the engine's own accounts. */
#pragma once

#include "unit/engine/expectation.h"

#define AUDIT_JOBS 8

/* The only value that repeat_after has. */
#define AUDIT_REPEAT_MS (30 * SECOND_MS)

/* The multiples of `every_ms` after `from` and up to `until` were slots of a job. */
struct period {
    int64_t every_ms;
    struct wall from, until;
};

struct started {
    struct wall slot;
    struct wall latest; /* of this slot and those that started before it */
    int64_t id;
    int attempt;
    bool forgotten; /* the daemon went down before its row could be stored */
    bool was_one_shot;
};

/* Its name is a letter, from "a". */
struct audited_job {
    uint32_t owner;
    bool may_overlap, recurs;
    struct period *periods;
    size_t period_count;
    struct started *starts;
    size_t start_count, checked_starts;
    int64_t every_ms;        /* while it recurs */
    struct wall last_repeat; /* the slot of the latest to start */
    int64_t boot_starts;
    struct expectation expectation;
};

struct audit {
    struct world world;
    struct audited_job jobs[AUDIT_JOBS];
    struct wall latest; /* that the clock has shown */
    bool was_set_back;
    int64_t starts, boots;
    struct error broken;
};

/* As a process starts: not twice, not early, not before its commit, and within every limit. */
void audit_start(struct world *world, const struct run *run);

/* For the world's hooks of the same names. */
void audit_alert(struct world *world, const struct entry *entry, enum alert_kind event,
                 const struct row *row);
void audit_row(struct world *world, const struct entry *entry, const struct job *job,
               const struct row *row);

/* Something has happened that may delay any job's alerts. */
void audit_disturb(struct audit *audit);

/* While the loop is idle: each job that has stopped working is critical, and has had one alert. */
void audit_health(struct audit *audit);

/* As the daemon has gone down. */
void audit_crash(struct audit *audit);

/* While the loop is idle: all pending work has something that will wake it. */
void audit_wakes(struct audit *audit);

/* At the end, with no job left: each slot has a row, and each row is final. */
void audit_rows(struct audit *audit);
