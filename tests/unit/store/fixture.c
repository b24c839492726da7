#include "unit/store/fixture.h"

#include <unistd.h>

#include "base/mem.h"
#include "config/directory.h"
#include "store/sql.h"
#include "sys/file.h"
#include "sys/places.h"

void fixture_reopen(struct fixture *fixture)
{
    struct error err;
    bool damaged;

    store_close(fixture->store);
    fixture->store = store_open(fixture->path, STORE_READ_WRITE, &damaged, &err);
    ck_assert_msg(fixture->store, "%s", err.text);
}

void fixture_init(struct fixture *fixture)
{
    *fixture = (struct fixture){.directory = "/var/tmp/aecron-store-XXXXXX"};
    ck_assert_ptr_nonnull(mkdtemp(fixture->directory));
    fixture->path = mem_printf("%s/" PLACES_DATABASE, fixture->directory);
    fixture_reopen(fixture);
    sql_run(fixture->store,
            "INSERT INTO jobs (id, owner, name, def)"
            " VALUES (1, 0, 'one', x'00'), (2, 0, 'two', x'00'), (3, ?, 'three', x'00')",
            VALUES(sql_int(FIXTURE_USER)));
    sql_run(fixture->store, "INSERT INTO states (job) SELECT id FROM jobs", NO_VALUES);
    fixture_commit(fixture);
}

void fixture_destroy(struct fixture *fixture)
{
    struct directory directory;
    struct error err;

    store_close(fixture->store);
    ck_assert(directory_list(fixture->directory, &directory, &err));
    for (size_t i = 0; i < directory.count; i++) {
        char *path = mem_printf("%s/%s", fixture->directory, directory.names[i]);
        unlink(path);
        free(path);
    }
    directory_destroy(&directory);
    rmdir(fixture->directory);
    free(fixture->path);
    batch_destroy(&fixture->batch);
}

void fixture_commit(struct fixture *fixture)
{
    struct error err;

    store_apply(fixture->store, &fixture->batch);
    batch_clear(&fixture->batch);
    ck_assert_msg(store_commit(fixture->store, &err), "%s", err.text);
}

void fixture_commit_staging(struct fixture *fixture)
{
    fixture->store->role = STORE_ROLE_PROCESS;
    fixture_commit(fixture);
    fixture->store->role = STORE_ROLE_OWNER;
}

void fixture_assert_refused(struct fixture *fixture, const char *cause, bool as_damaged)
{
    struct buf before = {0}, after = {0};
    struct error err;

    store_disconnect(fixture->store);
    ck_assert(file_read(fixture->path, MIB, &before, &err));
    for (int reading = 0; reading <= 1; reading++) {
        enum store_mode mode = reading ? STORE_READ_ONLY : STORE_READ_WRITE;
        bool damaged = !as_damaged;
        ck_assert_ptr_null(store_open(fixture->path, mode, &damaged, &err));
        ck_assert_msg(strstr(err.text, cause) && damaged == as_damaged, "%s", err.text);
    }
    ck_assert(file_read(fixture->path, MIB, &after, &err));
    ck_assert(before.len == after.len && memcmp(before.data, after.data, before.len) == 0);
    buf_destroy(&before);
    buf_destroy(&after);
}

struct row fixture_row(struct fixture *fixture, uint32_t job, enum result result, int64_t slot_ms)
{
    bool ran = result == RESULT_RUNNING || !(result_is_open(result) || result_is_idle(result));

    return (struct row){.id = ++fixture->last_id,
                        .job_id = job,
                        .owner = job == 3 ? FIXTURE_USER : OWNER_ADMIN,
                        .result = result,
                        .attempt = 1,
                        .count = 1,
                        .slot = {slot_ms},
                        .last_slot = {slot_ms},
                        .started = {ran ? slot_ms : 0},
                        .finished = {ran && !result_is_open(result) ? slot_ms : 0}};
}

int64_t fixture_put(struct fixture *fixture, struct row row)
{
    static const char zeros[HISTORY_PIECE_BYTES];

    history_apply(&fixture->batch, &(struct change){.kind = CHANGE_PUT, .row = row});
    if (row.result == RESULT_OK)
        sql_run(fixture->store, "UPDATE states SET last_success = ? WHERE job = ?",
                VALUES(sql_int(row.finished.ms), sql_int(row.job_id)));
    for (int64_t at = 0; at < row.output_bytes; at += HISTORY_PIECE_BYTES)
        history_put_output(&fixture->batch, row.id, (int)(at / HISTORY_PIECE_BYTES), at, zeros,
                           (size_t)MIN(row.output_bytes - at, HISTORY_PIECE_BYTES));
    return row.id;
}

int64_t fixture_number(struct fixture *fixture, const char *query)
{
    struct error err;

    if (batch_size(&fixture->batch) > 0)
        fixture_commit(fixture);
    int64_t number = sql_number(fixture->store, query, NO_VALUES);
    ck_assert_msg(store_commit(fixture->store, &err), "%s", err.text);
    return number;
}

void suite_fill(Suite *suite)
{
    schema_cases(suite);
    history_cases(suite);
    migration_cases(suite);
    overlay_cases(suite);
    retention_cases(suite);
    state_cases(suite);
    vfs_cases(suite);
    writer_cases(suite);
}
