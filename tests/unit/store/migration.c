#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/outbox.h"
#include "store/schema.h"
#include "store/state.h"
#include "sys/file.h"
#include "unit/store/fixture.h"

/* The columns of schema 1, but for those that the migration changes. */
#define CONTENT                                                                                    \
    "SELECT id, job, owner, era, slot, last_slot, count, trigger, attempt, result, retry_id, due," \
    " started, finished, exit_code, signal, duration, cpu, max_rss, output_bytes, dropped_bytes,"  \
    " reason, fence FROM runs; SELECT id, name, hex(def), seal FROM jobs; SELECT * FROM sources;"  \
    "SELECT * FROM settings; SELECT * FROM output; SELECT job, bytes FROM usage;"                  \
    "SELECT id, time, kind, text FROM events;"                                                     \
    "SELECT * FROM outbox; SELECT next_row_id, commits, seal FROM daemon"

static int add_values(void *context, int count, char **values, char **names)
{
    (void)names;
    for (int i = 0; i < count; i++)
        buf_printf(context, "%s|", values[i] ? values[i] : "NULL");
    return 0;
}

/* Run SQL as an outside program would. The caller frees the answer. */
static char *outside(const struct fixture *fixture, const char *text)
{
    struct buf answer = {0};
    sqlite3 *db;

    ck_assert_int_eq(sqlite3_open(fixture->path, &db), SQLITE_OK);
    sqlite3_exec(db, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
    ck_assert_msg(sqlite3_exec(db, text, add_values, &answer, NULL) == SQLITE_OK, "%s",
                  sqlite3_errmsg(db));
    sqlite3_close(db);
    return buf_take(&answer);
}

/* Put the released database in the place of the fixture's, and give its content. */
static char *go_back_to_schema_1(struct fixture *fixture)
{
    const char *source = getenv("AECRON_SOURCE");
    char *path = mem_printf("%s/tests/unit/store/schema1.sql", source ? source : "..");
    struct buf dump = {0};
    struct error err;

    store_disconnect(fixture->store);
    unlink(fixture->path);
    ck_assert_msg(file_read(path, MIB, &dump, &err), "%s", err.text);
    free(outside(fixture, dump.data));
    buf_destroy(&dump);
    free(path);
    return outside(fixture, CONTENT);
}

static void note_job(void *context, const struct saved_job *job)
{
    buf_printf(context, "%s:", job->name);
    for (int age = 0; job->record && age < RECENT_MAX && record_result(job->record, age); age++)
        buf_add_char(context, result_letter(record_result(job->record, age)));
    buf_printf(context, "%s ",
               job->record && job->record->pause_reason ? job->record->pause_reason : "");
}

static void note_source(void *context, const struct saved_source *source)
{
    buf_printf(context, "%s ", strrchr(source->path, '/'));
}

static void note_notification(void *context, const struct notification *notification)
{
    buf_printf(context, "%s ", notification->label);
}

static bool note_row(void *context, const struct row *row, const char *job_name)
{
    (void)job_name;
    buf_printf(context, "%d ", (int)row->id);
    return true;
}

static void assert_whole(struct fixture *fixture, const char *content)
{
    struct history_query troubles = history_everything(0);
    struct store *store = fixture->store;
    struct daemon_state state;
    struct buf got = {0};
    struct error err;

    ck_assert(state_load(store, &state) && state.stopped && state.last_event == 0);
    state_each_job(store, note_job, &got);
    state_each_source(store, note_source, &got);
    outbox_each(store, note_notification, &got);
    history_each_open(store, note_row, &got);
    troubles.trouble = true;
    history_each(store, &troubles, note_row, &got);
    ck_assert_str_eq(got.data, "filed:maintenance mixed:OFOFOFOFOF slow: alerting:F /jobs.yaml "
                               "notify.command 12 11 9 7 5 3 1 ");
    ck_assert(store_check(store, &err) && !store_is_damaged(store) && store_verify(store));
    buf_clear(&got);
    sqlite3_exec(store->db, CONTENT, add_values, &got, NULL);
    ck_assert(strcmp(got.data, content) == 0);
    ck_assert_int_eq(fixture_number(fixture, "PRAGMA user_version"), SCHEMA_VERSION);
    buf_destroy(&got);
}

START_TEST(the_released_database_keeps_everything_and_gets_small_pages)
{
    struct fixture fixture;

    fixture_init(&fixture);
    char *content = go_back_to_schema_1(&fixture);
    fixture_reopen(&fixture);
    assert_whole(&fixture, content);
    ck_assert_int_eq(fixture_number(&fixture, "PRAGMA page_size"), SQL_PAGE_BYTES);
    ck_assert_int_eq(fixture_number(&fixture, "PRAGMA auto_vacuum"), 2);
    free(content);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(an_outside_reader_only_puts_off_the_small_pages)
{
    struct fixture fixture;
    sqlite3 *reader;

    fixture_init(&fixture);
    char *content = go_back_to_schema_1(&fixture);
    sqlite3_open(fixture.path, &reader);
    sqlite3_exec(reader, "BEGIN; SELECT count(*) FROM runs", NULL, NULL, NULL);
    fixture_reopen(&fixture);
    assert_whole(&fixture, content);
    ck_assert_int_eq(fixture_number(&fixture, "PRAGMA page_size"), 4096);
    sqlite3_close(reader);
    fixture_reopen(&fixture);
    ck_assert_int_eq(fixture_number(&fixture, "PRAGMA page_size"), SQL_PAGE_BYTES);
    free(content);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(a_damaged_state_stays_damaged_and_one_edited_by_hand_stays_sound)
{
    struct fixture fixture;
    struct buf got = {0};

    fixture_init(&fixture);
    free(go_back_to_schema_1(&fixture));
    free(outside(&fixture, "UPDATE states SET cursor = 1 WHERE job = 2;"
                           "UPDATE states SET recent = 0x48, seal = NULL WHERE job = 4"));
    fixture_reopen(&fixture);
    state_each_job(fixture.store, note_job, &got);
    ck_assert_str_eq(got.data, "filed:maintenance slow: alerting:FO ");
    ck_assert(store_is_damaged(fixture.store));
    buf_destroy(&got);
    fixture_destroy(&fixture);
}
END_TEST

static int writes_left;
static bool kill_at_last_write;

static ssize_t limited_write(int fd, const void *data, size_t size, int64_t offset)
{
    if (writes_left-- > 0)
        return pwrite(fd, data, size, offset);
    if (kill_at_last_write)
        raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

/* Open the database in a child in which SQLite can write only so often. True if that was enough. */
static bool open_with_writes(const char *path, int count)
{
    pid_t child = fork();
    struct error err;
    bool damaged = false;
    int status;

    if (child == 0) {
        sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
        writes_left = count;
        vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)limited_write);
        vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)limited_write);
        store_close(store_open(path, STORE_USED, &damaged, &err));
        _exit(damaged ? 2 : writes_left < 0);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFEXITED(status) ? WEXITSTATUS(status) < 2 : WTERMSIG(status) == SIGKILL);
    return status == 0;
}

START_TEST(a_migration_that_is_killed_or_has_no_room_loses_nothing)
{
    struct fixture fixture;
    int count = 0;

    kill_at_last_write = _i;
    fixture_init(&fixture);
    for (bool enough = false; !enough; count += 5) {
        char *content = go_back_to_schema_1(&fixture);
        enough = open_with_writes(fixture.path, count);
        fixture_reopen(&fixture);
        assert_whole(&fixture, content);
        free(content);
    }
    ck_assert_int_gt(count, 100);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(inspecting_an_older_database_says_what_to_do)
{
    struct fixture fixture;
    struct error err;
    bool damaged;

    fixture_init(&fixture);
    free(go_back_to_schema_1(&fixture));
    ck_assert_ptr_null(store_open(fixture.path, STORE_READ_ONLY, &damaged, &err));
    ck_assert_msg(strstr(err.text, "start aecrond once") && !damaged, "%s", err.text);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(a_salvaged_database_is_not_migrated_again)
{
    struct fixture fixture;

    fixture_init(&fixture);
    char *content = go_back_to_schema_1(&fixture);
    fixture_reopen(&fixture);
    sql_script(fixture.store, "PRAGMA user_version = 1");
    fixture_reopen(&fixture);
    assert_whole(&fixture, content);
    free(content);
    fixture_destroy(&fixture);
}
END_TEST

START_TEST(the_released_stamp_is_read)
{
    const struct {
        struct stamp stamp;
        uint64_t checksum;
    } file = {{{0}, 13, 5, "a5f6ac1e-dec7-4ee9-a1a6-a97ffc5430f2"}, UINT64_C(0xcc17c553b8d667e3)};
    struct fixture fixture;
    struct stamp stamp;
    struct error err;
    bool found;

    fixture_init(&fixture);
    char *path = mem_printf("%s/" STAMP_FILE, fixture.directory);
    ck_assert(file_replace(path, &file, sizeof(file), (struct file_owner){0600, -1U, -1U}, &err));
    ck_assert(stamp_read(path, &stamp, &found, &err) && found && stamp.commits == 13);
    free(path);
    fixture_destroy(&fixture);
}
END_TEST

void migration_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "migration");

    tcase_add_test(tcase, the_released_database_keeps_everything_and_gets_small_pages);
    tcase_add_test(tcase, an_outside_reader_only_puts_off_the_small_pages);
    tcase_add_test(tcase, a_damaged_state_stays_damaged_and_one_edited_by_hand_stays_sound);
    tcase_add_loop_test(tcase, a_migration_that_is_killed_or_has_no_room_loses_nothing, 0, 2);
    tcase_add_test(tcase, inspecting_an_older_database_says_what_to_do);
    tcase_add_test(tcase, a_salvaged_database_is_not_migrated_again);
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        tcase_add_test(tcase, the_released_stamp_is_read);
}
