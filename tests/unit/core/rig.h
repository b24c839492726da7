/* rig.h - the daemon's commits on a simulated clock and a real database. The test plays the store
 * process, and so decides when and how each commit and each stamp ends. */
#pragma once

#include "daemon/commands/changes.h"
#include "support/suite.h"

struct core_rig {
    char directory[64];
    aeEventLoop *loop;
    struct settings settings;
    struct engine engine;
    struct events events;
    struct notices notices;
    struct database database;
    struct store_process process;
    struct state_lock lock;
    struct cover cover;
    struct commit_parts persist;
    struct commit *commit;
    struct owners *owners;
    struct sources *sources;
    struct changes *changes;

    /* What the store process has been asked for. */
    struct batch batch;
    bool has_commit, has_stamp;
    struct stamp stamp;
    int commits, removals;

    int starts; /* by the engine */
};

extern struct core_rig rig;

/* A case whose tests each get a fresh rig, after its first commit. */
TCase *rig_case(Suite *suite, const char *name);

/* Let this much time pass. */
void rig_run(int64_t ms);

/* As a client would. `every` is NULL for a job that runs by hand only. */
struct entry *rig_add(const char *name, const char *every);

/* Have the database take the commit in flight, without telling the daemon. */
void rig_write_commit(void);

/* Answer the commit in flight. With no `failure` it is written first. */
void rig_end_commit(const char *failure);
void rig_end_stamp(const char *failure);

bool rig_database_has(const char *name);

void add_backlog_tests(Suite *suite);
void add_commit_tests(Suite *suite);
void add_output_tests(Suite *suite);
void add_promise_tests(Suite *suite);
