/* rig.h - the daemon's notifications and observers, on the simulated clock and a real database.
 *
 * The rig stands in for the launcher, commits, reloads and run files. No process is started, and a
 * test says when each attempt and each commit ends. */
#pragma once

#include "daemon/common/sources.h"
#include "daemon/notify/alert.h"
#include "daemon/observe/metrics.h"
#include "support/suite.h"

#define ALICE 1001
#define BOB 1002

/* 2026-06-01T12:00:00Z */
#define RIG_START_MS INT64_C(1780315200000)

struct process {
    struct link link;
    struct run_request request;
    process_ended *ended;
    void *context;
};

struct rig {
    aeEventLoop *loop;
    struct zones *zones;
    struct engine engine;
    struct settings settings;
    struct events events;
    struct notices notices;
    struct database database;
    struct owners *owners;
    struct sources *sources;
    struct delivery *delivery;
    struct alerter *alerter;
    struct cluster *cluster;
    struct metrics *metrics;
    char directory[40];

    struct list processes; /* oldest first */
    int stops;             /* calls of launcher_stop() */
    int raised[EVENT_PROGRESS + 1];

    int64_t commits_begun;
    struct batch in_flight;
    enum ledger_need need; /* the highest since the last commit began */

    /* What the stand-ins answer. Each may be NULL. */
    const char *commit_failure, *reload_errors, *other_cron;
    const char *output; /* of every run file */
};

extern struct rig rig;

/* A case whose tests each get a new rig. */
TCase *rig_case(Suite *suite, const char *name);

/* Lose all that is in memory, jobs and settings too, and load the outbox. */
void rig_crash(void);

/* Put an empty database in the place of the present one. */
void rig_replace_database(void);

void rig_read_settings(const char *yaml);

/* `keys` is "key=value; key=value". */
struct entry *rig_job(uint32_t owner, const char *name, const char *keys);

/* Each of these ends with a turn of the loop. */
void rig_pass(int64_t ms);
void rig_begin_commit(void);
void rig_end_commit(const char *failure);
void rig_commit(void);
void rig_end_attempt(struct process *process, struct run_status status);
void rig_exit(int exit_code); /* the oldest attempt does */

/* The attempt under way with this index, which must exist. */
struct process *rig_attempt(size_t index);

/* Raise an event about a job, with a run file. */
void rig_raise(const struct entry *entry, struct event event);

/* The first attempt of run 7, which started at RIG_START_MS. */
struct row rig_row(const struct entry *entry, enum result result);

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part), "\"%s\" is not in: %.2000s", part, text)
#define assert_lacks(text, part)                                                                   \
    ck_assert_msg(!strstr(text, part), "\"%s\" is in: %.2000s", part, text)

void add_alert_cases(Suite *suite);
void add_backoff_cases(Suite *suite);
void add_observer_cases(Suite *suite);
void add_queue_cases(Suite *suite);
