/* fixture.h - a new database for each test, and short ways to fill it. */
#pragma once

#include "store/history.h"
#include "support/suite.h"

struct fixture {
    char directory[40];
    char *path;
    struct store *store;
    struct batch batch;
    int64_t last_id;
};

/* Jobs 1 and 2 are the admin's, and job 3 is this user's. */
#define FIXTURE_USER 1000

void fixture_init(struct fixture *fixture);
void fixture_destroy(struct fixture *fixture);

/* Apply the fixture's batch to its store, and commit. */
void fixture_commit(struct fixture *fixture);

/* The same, but as aecron-store would: a few rows are only staged. */
void fixture_commit_staging(struct fixture *fixture);

/* Close the database and open it again. */
void fixture_reopen(struct fixture *fixture);

/* Fail unless opening is refused with a message that has `cause`, and changes nothing. */
void fixture_assert_refused(struct fixture *fixture, const char *cause, bool as_damaged);

/* A row for one scheduled slot, with the next id. */
struct row fixture_row(struct fixture *fixture, uint32_t job, enum result result, int64_t slot_ms);

/* Add the row to the batch, with as much output as it says that it has. Gives its id. */
int64_t fixture_put(struct fixture *fixture, struct row row);

/* Commit, and then answer a query that gives one number. */
int64_t fixture_number(struct fixture *fixture, const char *query);

void history_cases(Suite *suite);
void migration_cases(Suite *suite);
void overlay_cases(Suite *suite);
void retention_cases(Suite *suite);
void schema_cases(Suite *suite);
void state_cases(Suite *suite);
void vfs_cases(Suite *suite);
void writer_cases(Suite *suite);
