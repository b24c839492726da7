#include <unistd.h>

#include "store/sql.h"
#include "sys/file.h"
#include "unit/store/fixture.h"

static void assert_refused_untouched(const char *path, const char *cause, bool as_damaged)
{
    struct buf before = {0}, after = {0};
    struct error err;

    ck_assert(file_read(path, MIB, &before, &err));
    for (int reading = 0; reading <= 1; reading++) {
        enum store_mode mode = reading ? STORE_READ_ONLY : STORE_READ_WRITE;
        bool damaged = !as_damaged;
        ck_assert_ptr_null(store_open(path, mode, &damaged, &err));
        ck_assert_msg(strstr(err.text, cause) && damaged == as_damaged, "%s", err.text);
    }
    ck_assert(file_read(path, MIB, &after, &err));
    ck_assert(before.len == after.len && memcmp(before.data, after.data, before.len) == 0);
    buf_destroy(&before);
    buf_destroy(&after);
}

static const struct {
    const char *change, *cause;
} strangers[] = {
    {"PRAGMA user_version = 1000", "newer aecron"},
    {"PRAGMA user_version = -1", "newer aecron"},
    {"PRAGMA application_id = 7", "not a database of aecron's"},
    {"PRAGMA application_id = 0; PRAGMA user_version = 0; PRAGMA journal_mode = DELETE",
     "not a database of aecron's"},
};

START_TEST(a_newer_or_foreign_database_is_refused_untouched)
{
    struct fixture fixture;

    fixture_init(&fixture);
    sql_script(fixture.store, strangers[_i].change);
    fixture_commit(&fixture);
    store_disconnect(fixture.store);
    assert_refused_untouched(fixture.path, strangers[_i].cause, false);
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
    assert_refused_untouched(fixture.path, "not a database", true);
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

void schema_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "schema");

    suite_add_table(tcase, a_newer_or_foreign_database_is_refused_untouched, strangers);
    tcase_add_test(tcase, other_content_counts_as_damage);
    tcase_add_test(tcase, a_new_database_is_durable_can_shrink_and_lists_its_migrations);
    tcase_add_test(tcase, reading_makes_no_database);
}
