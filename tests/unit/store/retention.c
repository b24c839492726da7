#include "store/retention.h"

#include <sys/stat.h>

#include "store/sql.h"
#include "unit/store/fixture.h"

#define STEP_MOST_CHANGES 100
#define STEP_MOST_BYTES (600 * KIB)

static void sweep(struct fixture *fixture, int64_t horizon_ms, int64_t max_bytes)
{
    struct retention *retention = retention_new((struct wall){horizon_ms}, max_bytes);
    sqlite3 *db = fixture->store->db;

    fixture_commit_staging(fixture);
    for (bool more = true; more;) {
        int before = sqlite3_total_changes(db);
        int64_t used = store_used_bytes(fixture->store);
        more = retention_step(retention, fixture->store);
        ck_assert_int_le(used - store_used_bytes(fixture->store), STEP_MOST_BYTES);
        ck_assert_int_le(sqlite3_total_changes(db) - before, STEP_MOST_CHANGES);
    }
    fixture_commit(fixture);
    retention_finish(retention, fixture->store);
    retention_free(retention);
    ck_assert_int_eq(fixture_number(fixture, "SELECT count(*) FROM output"
                                             " WHERE id / 4096 NOT IN (SELECT id FROM runs)"),
                     0);
    ck_assert_int_eq(fixture_number(fixture, "SELECT total(output) FROM usage"),
                     fixture_number(fixture, "SELECT total(length(data)) FROM output"));
}

/* Each has its id for its slot. */
static void put_runs(struct fixture *fixture, uint32_t job, enum result result, int count,
                     int64_t output_bytes)
{
    while (count-- > 0) {
        struct row row = fixture_row(fixture, job, result, fixture->last_id + 1);
        row.output_bytes = output_bytes;
        fixture_put(fixture, row);
    }
}

static int64_t rows_of(struct fixture *fixture, uint32_t job)
{
    return sql_number(fixture->store, "SELECT count(*) FROM runs WHERE job = ?",
                      VALUES(sql_int(job)));
}

static int64_t outputs_of(struct fixture *fixture, uint32_t job)
{
    return sql_number(fixture->store,
                      "SELECT count(*) FROM runs WHERE job = ? AND output_bytes > dropped_bytes",
                      VALUES(sql_int(job)));
}

static void assert_ids(struct fixture *fixture, const char *want)
{
    sqlite3_stmt *statement =
        sql_query(fixture->store, NULL,
                  "SELECT group_concat(id) FROM (SELECT id FROM runs ORDER BY id)", NO_VALUES);

    ck_assert(sql_step(fixture->store, statement));
    const char *got = (const char *)sqlite3_column_text(statement, 0);
    ck_assert_str_eq(got, want);
    sql_done(statement);
}

START_TEST(age_spares_open_rows_and_the_last_success_failure_and_row)
{
    struct fixture fixture;

    fixture_init(&fixture);
    put_runs(&fixture, 1, RESULT_RUNNING, 1, 0);
    put_runs(&fixture, 1, RESULT_OK, 99, 10);
    put_runs(&fixture, 1, RESULT_TIMEOUT, 100, 10);
    put_runs(&fixture, 1, RESULT_MISSED, 100, 0);
    sweep(&fixture, 298, MIB);
    assert_ids(&fixture, "1,100,200,298,299,300");
    sweep(&fixture, 1000, MIB);
    assert_ids(&fixture, "1,100,200,300");
    ck_assert_int_eq(fixture_number(&fixture, "SELECT bytes FROM usage"),
                     3 * HISTORY_ROW_BYTES + 20);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(a_row_from_a_wrong_clock_does_not_shield_later_ones)
{
    struct fixture fixture;

    fixture_init(&fixture);
    fixture_put(&fixture, fixture_row(&fixture, 1, RESULT_OK, 4000 * DAY_MS));
    for (int64_t slot = 1; slot <= 50; slot++) {
        struct row row = fixture_row(&fixture, 1, RESULT_OK, slot);
        row.era = 1;
        fixture_put(&fixture, row);
    }
    sweep(&fixture, 49, MIB);
    assert_ids(&fixture, "1,50,51");
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(the_noisiest_job_pays_and_the_file_shrinks)
{
    struct fixture fixture;
    struct stat info;

    fixture_init(&fixture);
    put_runs(&fixture, 2, RESULT_OK, 20, KIB);
    put_runs(&fixture, 1, RESULT_FAILED, 1, KIB);
    put_runs(&fixture, 1, RESULT_OK, 500, 8 * KIB);
    sweep(&fixture, 0, 8 * MIB);
    ck_assert_int_eq(rows_of(&fixture, 1), 501);
    sweep(&fixture, 0, MIB);
    ck_assert_int_eq(rows_of(&fixture, 2), 20);
    ck_assert_int_eq(rows_of(&fixture, 1), 501);
    ck_assert_int_eq(outputs_of(&fixture, 2), 20);
    ck_assert_int_eq(fixture_number(&fixture, "SELECT dropped_bytes FROM runs WHERE id = 21"), 0);
    ck_assert_int_eq(stat(fixture.path, &info), 0);
    ck_assert_int_le(info.st_size, MIB);
    ck_assert_int_ge(info.st_size, MIB / 2);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(a_user_has_only_a_share)
{
    struct fixture fixture;

    fixture_init(&fixture);
    put_runs(&fixture, 1, RESULT_OK, 100, 8 * KIB);
    put_runs(&fixture, 3, RESULT_OK, 100, 8 * KIB);
    sweep(&fixture, 0, 2 * MIB);
    ck_assert_int_eq(outputs_of(&fixture, 1), 100);
    ck_assert_int_eq(rows_of(&fixture, 3), 100);
    ck_assert_int_le(outputs_of(&fixture, 3), 64);
    ck_assert_int_ge(outputs_of(&fixture, 3), 32);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(the_admin_and_a_user_within_their_limits_lose_nothing)
{
    static const int admin_runs[] = {0, 170, 230};
    struct fixture fixture;

    fixture_init(&fixture);
    put_runs(&fixture, 1, RESULT_OK, admin_runs[_i], 8 * KIB);
    put_runs(&fixture, 3, RESULT_OK, 60, 8 * KIB);
    sweep(&fixture, 0, 2 * MIB);
    ck_assert_int_eq(outputs_of(&fixture, 1), admin_runs[_i]);
    ck_assert_int_eq(outputs_of(&fixture, 3), 60);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(kept_rows_lose_the_largest_output_and_no_more_than_is_needed)
{
    struct fixture fixture;

    fixture_init(&fixture);
    put_runs(&fixture, 1, RESULT_OK, 1, 16 * KIB - HISTORY_ROW_BYTES);
    put_runs(&fixture, 2, RESULT_OK, 1, 15 * KIB);
    put_runs(&fixture, 3, RESULT_OK, 1, 10 * KIB);
    sweep(&fixture, 0, 57 * KIB);
    assert_ids(&fixture, "1,2,3");
    ck_assert_int_eq(fixture_number(&fixture, "SELECT dropped_bytes FROM runs WHERE id = 1"),
                     16 * KIB - HISTORY_ROW_BYTES);
    ck_assert_int_eq(fixture_number(&fixture, "SELECT sum(length(data)) FROM output"), 25 * KIB);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(one_large_output_costs_the_other_jobs_nothing)
{
    struct fixture fixture;

    fixture_init(&fixture);
    put_runs(&fixture, 2, RESULT_OK, 20, 100);
    put_runs(&fixture, 1, RESULT_OK, 1, 2 * MIB);
    sweep(&fixture, 0, 256 * KIB);
    ck_assert_int_eq(rows_of(&fixture, 2), 20);
    ck_assert_int_le(store_used_bytes(fixture.store), 256 * KIB);
    history_put_output(&fixture.batch, fixture.last_id, 40, 3 * MIB, "late", 4);
    ck_assert_int_eq(fixture_number(&fixture, "SELECT count(*) FROM output"), 20);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(one_large_output_goes_before_the_jobs_older_ones)
{
    struct fixture fixture;

    fixture_init(&fixture);
    put_runs(&fixture, 1, RESULT_OK, 20, 100);
    put_runs(&fixture, 1, RESULT_OK, 1, 2 * MIB);
    sweep(&fixture, 0, MIB);
    ck_assert_int_eq(outputs_of(&fixture, 1), 20);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(a_flood_of_entries_leaves_other_jobs_their_output)
{
    struct fixture fixture;

    fixture_init(&fixture);
    put_runs(&fixture, 2, RESULT_OK, 20, KIB);
    put_runs(&fixture, 1, RESULT_OK, 10000, 0);
    sweep(&fixture, 0, 512 * KIB);
    ck_assert_int_eq(outputs_of(&fixture, 2), 20);
    ck_assert_int_le(store_used_bytes(fixture.store), 512 * KIB);
    ck_assert_int_ge(rows_of(&fixture, 1), 2000);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(a_job_that_has_long_gone_is_forgotten_unless_it_still_runs)
{
    struct fixture fixture;

    fixture_init(&fixture);
    put_runs(&fixture, 1, RESULT_OK, 1, 10);
    put_runs(&fixture, 2, RESULT_RUNNING, 1, 0);
    sql_run(fixture.store, "UPDATE states SET gone_at = 100 WHERE job < 3", NO_VALUES);
    sweep(&fixture, 100, MIB);
    assert_ids(&fixture, "1,2");
    sweep(&fixture, 101, MIB);
    assert_ids(&fixture, "2");
    ck_assert_int_eq(fixture_number(&fixture, "SELECT min(id) FROM jobs"), 2);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(an_unfinished_step_keeps_the_slots_next_to_its_own)
{
    struct fixture fixture;

    fixture_init(&fixture);
    put_runs(&fixture, 1, RESULT_OK, 3, 0);
    put_runs(&fixture, 2, RESULT_WAITING, 1, 0);
    put_runs(&fixture, 1, RESULT_OK, 3, 0);
    sweep(&fixture, DAY_MS, MIB);
    assert_ids(&fixture, "3,4,5,7");
    sql_run(fixture.store, "DELETE FROM runs WHERE is_open", NO_VALUES);
    sweep(&fixture, DAY_MS, MIB);
    assert_ids(&fixture, "7");
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(a_backfill_of_old_slots_shields_no_later_one)
{
    struct fixture fixture;

    fixture_init(&fixture);
    put_runs(&fixture, 1, RESULT_BLOCKED, 2500, 0);
    put_runs(&fixture, 1, RESULT_OK, 100, 0);
    fixture_commit(&fixture);
    sql_run(fixture.store, "UPDATE runs SET asked = ?, due = ? WHERE id <= 2500",
            VALUES(sql_int(ASKED_STEP), sql_int(2 * DAY_MS)));
    sweep(&fixture, DAY_MS, 8 * MIB);
    ck_assert_int_eq(rows_of(&fixture, 1), 2501);
    fixture_destroy(&fixture);
}
END_TEST

void retention_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "retention");

    tcase_add_test(tcase, age_spares_open_rows_and_the_last_success_failure_and_row);
    tcase_add_test(tcase, a_row_from_a_wrong_clock_does_not_shield_later_ones);
    tcase_add_test(tcase, the_noisiest_job_pays_and_the_file_shrinks);
    tcase_add_test(tcase, an_unfinished_step_keeps_the_slots_next_to_its_own);
    tcase_add_test(tcase, a_backfill_of_old_slots_shields_no_later_one);
    tcase_add_test(tcase, a_user_has_only_a_share);
    tcase_add_loop_test(tcase, the_admin_and_a_user_within_their_limits_lose_nothing, 0, 3);
    tcase_add_test(tcase, kept_rows_lose_the_largest_output_and_no_more_than_is_needed);
    tcase_add_test(tcase, one_large_output_costs_the_other_jobs_nothing);
    tcase_add_test(tcase, one_large_output_goes_before_the_jobs_older_ones);
    tcase_add_test(tcase, a_flood_of_entries_leaves_other_jobs_their_output);
    tcase_add_test(tcase, a_job_that_has_long_gone_is_forgotten_unless_it_still_runs);
}
