/* expectation.h - the simulation's check that a job which has stopped working is never green. */
#pragma once

#include "unit/engine/world.h"

/* What the check knows of one job, from its history entries and its alerts. */
struct expectation {
    struct wall calm_since; /* no edit, pause, restart or jump of the clock has come since */
    struct wall last_success;
    int64_t longest_ms; /* of all its successes */
    bool failing;
    bool missed_one_shot; /* in its latest row, whose `missed` alert stands for `failure` */
    unsigned told;        /* the faults that have had their alert, a bit for each */
    unsigned standing;    /* those of them that cannot have ended since */
};

/* These give the name of a promise that is broken, or NULL. */

const char *expectation_alert(struct expectation *expectation, const struct entry *entry,
                              enum alert_kind event, const struct row *row);

/* While the loop is idle. `every_ms` is the interval of the job's slots, or 0. */
const char *expectation_check(struct expectation *expectation, const struct entry *entry,
                              int64_t every_ms);

void expectation_row(struct expectation *expectation, const struct entry *entry,
                     const struct job *job, const struct row *row);

/* The time limits of the rules count from `instant` at the earliest. */
void expectation_disturb(struct expectation *expectation, struct wall instant);

/* An edit has left the job without expect_success_within. */
void expectation_unwatch(struct expectation *expectation);

/* The daemon has gone down, and with it each alert that was not committed. */
void expectation_crash(struct expectation *expectation, const struct record *stored);
