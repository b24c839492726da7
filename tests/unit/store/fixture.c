#include "unit/store/fixture.h"

#include <unistd.h>

#include "base/mem.h"
#include "config/directory.h"
#include "store/sql.h"
#include "sys/places.h"

void fixture_init(struct fixture *fixture)
{
    struct error err;
    bool damaged;

    *fixture = (struct fixture){.directory = "/tmp/aecron-store-XXXXXX"};
    ck_assert_ptr_nonnull(mkdtemp(fixture->directory));
    fixture->path = mem_printf("%s/" PLACES_DATABASE, fixture->directory);
    fixture->store = store_open(fixture->path, STORE_READ_WRITE, &damaged, &err);
    ck_assert_msg(fixture->store, "%s", err.text);
    sql_run(fixture->store,
            "INSERT INTO jobs (id, owner, name, def)"
            " VALUES (1, 0, 'one', ''), (2, 0, 'two', ''), (3, ?, 'three', '')",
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
}

void fixture_commit(struct fixture *fixture)
{
    struct error err;

    ck_assert_msg(store_commit(fixture->store, &err), "%s", err.text);
}

struct row fixture_row(struct fixture *fixture, uint32_t job, enum result result, int64_t slot_ms)
{
    bool ran = result > RESULT_WAITING && result != RESULT_SKIPPED && result != RESULT_MISSED;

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
    history_apply(fixture->store, &(struct change){.kind = CHANGE_PUT, .row = row});
    if (row.result == RESULT_OK)
        sql_run(fixture->store, "UPDATE states SET last_success = ? WHERE job = ?",
                VALUES(sql_int(row.finished.ms), sql_int(row.job_id)));
    if (row.output_bytes > 0) {
        char *output = mem_zalloc((size_t)row.output_bytes);
        history_put_output(fixture->store, row.id, 0, 0, output, (size_t)row.output_bytes);
        free(output);
    }
    return row.id;
}

int64_t fixture_number(struct fixture *fixture, const char *query)
{
    int64_t number = sql_number(fixture->store, query, NO_VALUES);

    fixture_commit(fixture);
    return number;
}

void suite_fill(Suite *suite)
{
    schema_cases(suite);
    history_cases(suite);
    retention_cases(suite);
}
