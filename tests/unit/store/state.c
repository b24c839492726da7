#include "store/state.h"

#include <unistd.h>

#include "store/outbox.h"
#include "store/sql.h"
#include "unit/store/fixture.h"

static void note_job(void *context, const struct saved_job *job)
{
    buf_printf(context, "%s %d %s%s;", job->name, (int)job->cursor.ms,
               job->record && job->record->pause_reason ? job->record->pause_reason : "-",
               job->gone ? " gone" : "");
}

static void assert_job(struct fixture *fixture, const char *name, const char *want)
{
    struct buf got = {0};

    state_find_job(fixture->store, OWNER_ADMIN, name, note_job, &got);
    ck_assert_str_eq(buf_str(&got), want);
    buf_destroy(&got);
}

START_TEST(a_gone_job_is_saved_whole_even_if_it_was_pruned)
{
    struct registry registry = {0};
    struct entry *entry = registry_add(&registry, OWNER_ADMIN, named_def_new("new", ""));
    struct fixture fixture;

    fixture_init(&fixture);
    entry->id = 9;
    entry->cursor.ms = 5;
    state_save_job(&fixture.batch, entry);
    fixture_commit(&fixture);
    assert_job(&fixture, "new", "new 5 -;");
    sql_script(fixture.store, "DELETE FROM jobs WHERE id = 9");
    entry->gone = true;
    entry_activity(entry)->record =
        (struct record){.gone_at = {1}, .pause_reason = mem_strdup("x")};
    state_save_job(&fixture.batch, entry);
    fixture_commit(&fixture);
    assert_job(&fixture, "new", "new 5 x gone;");
    registry_destroy(&registry);
    fixture_destroy(&fixture);
}
END_TEST

static void check_numbered_job(void *context, const struct saved_job *job)
{
    ck_assert(job->id < 100 || job->id == strtoul(job->name, NULL, 10));
    ++*(int *)context;
}

START_TEST(jobs_are_saved_alike_in_groups_and_singly)
{
    struct registry registry = {0};
    struct fixture fixture;
    int count = 0;

    fixture_init(&fixture);
    for (uint32_t id = 100; id < 170; id++) {
        char *name = mem_printf("%u", id);
        struct entry *entry = registry_add(&registry, OWNER_ADMIN, named_def_new(name, ""));
        entry->id = id;
        state_save_job(&fixture.batch, entry);
        if (id == 120)
            state_put_owner(&fixture.batch, FIXTURE_USER, name, true);
        free(name);
    }
    fixture_commit(&fixture);
    state_each_job(fixture.store, check_numbered_job, &count);
    ck_assert_int_eq(count, 3 + 70);
    ck_assert_int_eq(fixture_number(&fixture, "SELECT name FROM owners"), 120);
    registry_destroy(&registry);
    fixture_destroy(&fixture);
}
END_TEST

static const struct {
    enum result result;
    enum trigger trigger;
    bool needs_state;
} only_rows[] = {
    {RESULT_CLAIMED, TRIGGER_SCHEDULE, false},
    {RESULT_RUNNING, TRIGGER_MANUAL, false},
    {RESULT_RUNNING, TRIGGER_SCHEDULE, true},
    {RESULT_OK, TRIGGER_MANUAL, true},
};

START_TEST(a_job_that_has_run_and_has_no_state_is_damaged)
{
    for (int staging = 0; staging <= 1; staging++) {
        struct fixture fixture;
        fixture_init(&fixture);
        struct row row = fixture_row(&fixture, 1, only_rows[_i].result, 10);
        row.trigger = only_rows[_i].trigger;
        fixture_put(&fixture, row);
        (staging ? fixture_commit_staging : fixture_commit)(&fixture);
        sql_script(fixture.store, "DELETE FROM states");
        assert_job(&fixture, "one", only_rows[_i].needs_state ? "" : "one 0 -;");
        ck_assert(store_is_damaged(fixture.store) == only_rows[_i].needs_state);
        fixture_destroy(&fixture);
    }
}
END_TEST

START_TEST(the_checksum_covers_a_column_that_was_added)
{
    struct daemon_state state = {.marks.next_row_id = 1, .last_event = 7, .commits = 3};
    struct fixture fixture;

    fixture_init(&fixture);
    state_save(&fixture.batch, &state);
    fixture_commit(&fixture);
    state = (struct daemon_state){0};
    ck_assert(state_load(fixture.store, &state) && state.last_event == 7);
    ck_assert_int_eq(store_commits(fixture.store), 3);
    sql_script(fixture.store, "UPDATE daemon SET last_event = 0");
    ck_assert(!state_load(fixture.store, &state) && store_is_damaged(fixture.store));
    fixture_destroy(&fixture);
}
END_TEST

static void put_notification(struct batch *batch, int64_t id)
{
    outbox_put(batch, &(struct notification){.id = id, .job = "one", .label = "mail", .def = ""});
}

START_TEST(dropping_a_notification_takes_back_its_put_from_the_same_batch)
{
    struct fixture fixture;
    struct batch later = {0};

    fixture_init(&fixture);
    put_notification(&fixture.batch, 1);
    size_t size = batch_size(&fixture.batch);
    put_notification(&fixture.batch, 2);
    put_notification(&fixture.batch, 4);
    outbox_drop(&fixture.batch, 2);
    ck_assert_uint_eq(batch_size(&fixture.batch), 2 * size);
    outbox_drop(&later, 1);
    batch_append(&fixture.batch, &later);
    ck_assert_int_eq(fixture_number(&fixture, "SELECT sum(id) FROM outbox"), 4);
    batch_destroy(&later);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(a_batch_that_is_cut_short_commits_nothing)
{
    struct fixture fixture;
    struct error err;

    fixture_init(&fixture);
    put_notification(&fixture.batch, 1);
    size_t first = batch_size(&fixture.batch);
    put_notification(&fixture.batch, 2);
    for (size_t size = batch_size(&fixture.batch) - 1; size > first; size--) {
        buf_set_len(&fixture.batch.bytes, size);
        store_apply(fixture.store, &fixture.batch);
        ck_assert(!store_commit(fixture.store, &err) && !store_is_damaged(fixture.store));
    }
    batch_clear(&fixture.batch);
    ck_assert_int_eq(fixture_number(&fixture, "SELECT count(*) FROM outbox"), 0);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(a_stamp_is_found_only_if_it_is_whole)
{
    struct stamp stamp = {{1}, 2, 3, "boot"}, got = stamp;
    struct fixture fixture;
    struct error err;
    bool found = true;

    fixture_init(&fixture);
    char *path = mem_printf("%s/" STAMP_FILE, fixture.directory);
    ck_assert(stamp_read(path, &got, &found, &err) && !found && got.commits == 0);
    ck_assert(stamp_write(path, &stamp, false, &err));
    ck_assert(stamp_read(path, &got, &found, &err) && found);
    ck_assert_int_eq(memcmp(&got, &stamp, sizeof(stamp)), 0);
    ck_assert(truncate(path, sizeof(stamp) + 1) == 0 && truncate(path, 100) == 0);
    ck_assert(stamp_read(path, &got, &found, &err) && !found && got.commits == 0);
    free(path);
    fixture_destroy(&fixture);
}
END_TEST

static void assert_stamp(const char *path, const struct stamp *stamp)
{
    struct stamp got;
    struct error err;
    bool found;

    ck_assert(stamp_read(path, &got, &found, &err) && found);
    ck_assert_int_eq(memcmp(&got, stamp, sizeof(got)), 0);
}

START_TEST(a_stamp_reads_as_it_was_last_advanced_or_written)
{
    static const struct stamp stamps[] = {
        {{1}, 2, 3, "boot"}, {{1}, 3, 5, "boot"}, {{1}, 4, 9, "boot"},
        {{7}, 5, 9, "boot"}, {{7}, 6, 9, "next"}, {{7}, 7, 9, "next"},
    };
    struct fixture fixture;
    struct error err;

    fixture_init(&fixture);
    char *path = mem_printf("%s/" STAMP_FILE, fixture.directory);
    for (size_t i = 0; i < ARRAY_SIZE(stamps); i++) {
        stamp_advance(path, &stamps[i]);
        assert_stamp(path, &stamps[i]);
    }
    ck_assert(stamp_write(path, &stamps[4], false, &err));
    assert_stamp(path, &stamps[4]);
    ck_assert_int_eq(truncate(path, 10), 0);
    stamp_advance(path, &stamps[5]);
    assert_stamp(path, &stamps[5]);
    free(path);
    fixture_destroy(&fixture);
}
END_TEST

void state_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "state");

    tcase_add_test(tcase, a_gone_job_is_saved_whole_even_if_it_was_pruned);
    tcase_add_test(tcase, jobs_are_saved_alike_in_groups_and_singly);
    suite_add_table(tcase, a_job_that_has_run_and_has_no_state_is_damaged, only_rows);
    tcase_add_test(tcase, the_checksum_covers_a_column_that_was_added);
    tcase_add_test(tcase, dropping_a_notification_takes_back_its_put_from_the_same_batch);
    tcase_add_test(tcase, a_batch_that_is_cut_short_commits_nothing);
    tcase_add_test(tcase, a_stamp_is_found_only_if_it_is_whole);
    tcase_add_test(tcase, a_stamp_reads_as_it_was_last_advanced_or_written);
}
