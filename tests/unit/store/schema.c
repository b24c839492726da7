#include <unistd.h>

#include "store/ids.h"
#include "store/schema.h"
#include "store/tables.h"
#include "sys/file.h"
#include "unit/store/fixture.h"

static const struct {
    const char *change, *cause;
} strangers[] = {
    {"PRAGMA user_version = 1000", "newer aecron"},
    {"PRAGMA user_version = -1", "newer aecron"},
    {"UPDATE id_counts SET count = count + 1, seal = NULL WHERE kind = 'field'", "uses a field"},
    {"UPDATE id_counts SET count = count + 1, seal = NULL WHERE kind = 'result'", "uses a result"},
    {"UPDATE id_counts SET count = 99, seal = NULL WHERE kind = 'trigger'", "uses a trigger"},
    {"UPDATE id_counts SET count = 99, seal = NULL WHERE kind = 'file format'", "a file format"},
    {"UPDATE id_counts SET count = 99, seal = NULL WHERE kind = 'notifier kind'", "a notifier"},
    {"UPDATE jobs SET def = x'016100fe620000' WHERE id = 2", "uses a field"},
    {"INSERT INTO outbox (id, def) VALUES (1, x'fe620000')", "uses a field"},
    {"UPDATE states SET recent = 63 << 54", "uses a result"},
    {"INSERT INTO sources (id, path, format) VALUES (1, '/etc/x', 99)", "uses a file format"},
    {"PRAGMA application_id = 7", "not a database of aecron's"},
    {"PRAGMA application_id = 0; PRAGMA user_version = 0; PRAGMA journal_mode = DELETE",
     "not a database of aecron's"},
};

START_TEST(a_newer_or_foreign_database_is_refused_untouched)
{
    struct fixture fixture;

    fixture_init(&fixture);
    sql_script(fixture.store, strangers[_i].change);
    ck_assert(!fixture.store->failed);
    fixture_assert_refused(&fixture, strangers[_i].cause, false);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(an_unknown_id_is_newer_only_if_its_checksum_holds)
{
    struct fixture fixture;
    struct error err;

    fixture_init(&fixture);
    state_put_source(&fixture.batch, &(struct saved_source){1, "/etc/x", .format = 99});
    fixture_commit(&fixture);
    if (_i == 0) {
        fixture_assert_refused(&fixture, "newer aecron", false);
    } else {
        sql_script(fixture.store, "UPDATE sources SET format = 98;"
                                  "UPDATE id_counts SET count = count + 1");
        fixture_reopen(&fixture);
        state_each_source(fixture.store, NULL, NULL);
        ck_assert(!store_check(fixture.store, &err) && store_is_damaged(fixture.store));
    }
    fixture_destroy(&fixture);
}
END_TEST

/* A released row never changes. To add an id, add a schema version and a row for it. */
static const int64_t id_counts_by_version[][ID_KINDS] = {
    [1] = {55, 13, 5, 4, 4},
    [2] = {77, 14, 9, 4, 4},
};

START_TEST(a_new_id_needs_a_new_schema_version)
{
    ck_assert_uint_eq(ARRAY_SIZE(id_counts_by_version), SCHEMA_VERSION + 1);
    ck_assert_int_eq(ids_count((enum id_kind)_i), id_counts_by_version[SCHEMA_VERSION][_i]);
}
END_TEST

/* `others` counts the columns that are written and read by name in a statement of their own. */
static const struct {
    const char *name;
    const struct sql_table *table;
    int others;
} described[] = {
    {"daemon", &daemon_table, 1},   {"jobs", &jobs_table, 0},
    {"states", &states_table, 0},   {"sources", &sources_table, 0},
    {"owners", &owners_table, 0},   {"settings", &settings_table, 1},
    {"runs", &runs_table, 0},       {"latest_runs", &runs_table, 1},
    {"output", &output_table, 0},   {"events", &events_table, 2},
    {"outbox", &outbox_table, 0},   {"slot_ends", &slot_ends_table, 1},
    {"replays", &replays_table, 0},
};

START_TEST(each_column_of_the_schema_is_described)
{
    struct fixture fixture;

    fixture_init(&fixture);
    ck_assert_int_eq(sql_number(fixture.store, "SELECT count(*) FROM pragma_table_info(?)",
                                VALUES(sql_text(described[_i].name))),
                     (int)described[_i].table->count + described[_i].others);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(verifying_tells_a_damaged_index_from_a_sound_one)
{
    struct fixture fixture;

    fixture_init(&fixture);
    fixture_put(&fixture, fixture_row(&fixture, 1, RESULT_OK, 10));
    fixture_commit(&fixture);
    ck_assert(store_verify(fixture.store));
    sql_script(fixture.store,
               "PRAGMA writable_schema = ON; UPDATE sqlite_master"
               " SET sql = replace(sql, 'slot)', 'due)') WHERE name = 'runs_by_job'");
    fixture_reopen(&fixture);
    ck_assert(!store_verify(fixture.store) && store_is_damaged(fixture.store));
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(other_content_counts_as_damage)
{
    static const char text[4096] = "dear diary";
    struct fixture fixture;
    struct error err;

    fixture_init(&fixture);
    store_disconnect(fixture.store);
    ck_assert(
        file_replace(fixture.path, text, sizeof(text), (struct file_owner){0600, -1U, -1U}, &err));
    fixture_assert_refused(&fixture, "not a database", true);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(a_new_database_is_durable_can_shrink_and_lists_its_migrations)
{
    struct fixture fixture;

    fixture_init(&fixture);
    ck_assert(fixture_number(&fixture, "SELECT journal_mode = 'wal' FROM pragma_journal_mode"));
    ck_assert_int_eq(fixture_number(&fixture, "PRAGMA synchronous"), 2);
    ck_assert_int_eq(fixture_number(&fixture, "PRAGMA auto_vacuum"), 2);
    ck_assert_int_gt(fixture_number(&fixture, "PRAGMA user_version"), 0);
    ck_assert_int_eq(fixture_number(&fixture, "SELECT count(*) FROM migrations"),
                     fixture_number(&fixture, "PRAGMA user_version"));
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(reading_makes_no_database)
{
    struct fixture fixture;
    struct error err;
    bool damaged;

    fixture_init(&fixture);
    store_disconnect(fixture.store);
    unlink(fixture.path);
    ck_assert_ptr_null(store_open(fixture.path, STORE_READ_ONLY, &damaged, &err));
    ck_assert_int_ne(access(fixture.path, F_OK), 0);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(one_text_serves_two_tables)
{
    static const char text[] = "SELECT {columns} FROM runs";
    struct fixture fixture;

    fixture_init(&fixture);
    int plain = sqlite3_column_count(sql_query(fixture.store, &runs_table, text, NO_VALUES));
    int named = sqlite3_column_count(sql_query(fixture.store, &runs_with_names, text, NO_VALUES));
    ck_assert_int_eq(named, plain + 1);
    fixture_destroy(&fixture);
}
END_TEST

void schema_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "schema");

    suite_add_table(tcase, a_newer_or_foreign_database_is_refused_untouched, strangers);
    tcase_add_test(tcase, one_text_serves_two_tables);
    tcase_add_loop_test(tcase, an_unknown_id_is_newer_only_if_its_checksum_holds, 0, 2);
    tcase_add_loop_test(tcase, a_new_id_needs_a_new_schema_version, 0, ID_KINDS);
    suite_add_table(tcase, each_column_of_the_schema_is_described, described);
    tcase_add_test(tcase, verifying_tells_a_damaged_index_from_a_sound_one);
    tcase_add_test(tcase, other_content_counts_as_damage);
    tcase_add_test(tcase, a_new_database_is_durable_can_shrink_and_lists_its_migrations);
    tcase_add_test(tcase, reading_makes_no_database);
}
