/* fixture.h - a new database for each test, and short ways to fill it. */
#pragma once

#include "store/history.h"
#include "support/suite.h"

struct fixture {
    char directory[32];
    char *path;
    struct store *store;
    int64_t last_id;
};

/* Jobs 1 and 2 are the admin's, and job 3 is this user's. */
#define FIXTURE_USER 1000

void fixture_init(struct fixture *fixture);
void fixture_destroy(struct fixture *fixture);
void fixture_commit(struct fixture *fixture);

/* A row for one scheduled slot, with the next id. */
struct row fixture_row(struct fixture *fixture, uint32_t job, enum result result, int64_t slot_ms);

/* Store it, with as much output as it says that it has. Gives its id. */
int64_t fixture_put(struct fixture *fixture, struct row row);

/* The answer to a query that gives one number. */
int64_t fixture_number(struct fixture *fixture, const char *query);

void history_cases(Suite *suite);
void retention_cases(Suite *suite);
void schema_cases(Suite *suite);
