/* outputs.c - a run's output reaches the database over several commits, and its file stays until
 * then. */
#include <fcntl.h>
#include <unistd.h>

#include "daemon/exec/outputs.h"
#include "engine/results.h"
#include "run/capture.h"
#include "store/history.h"
#include "unit/core/rig.h"

static struct outputs *outputs;

static void set_up(void)
{
    outputs = outputs_new(&rig.persist, rig.commit, &rig.events);
}

static void tear_down(void)
{
    outputs_free(outputs);
}

static char byte_at(int64_t offset)
{
    return (char)('a' + offset % 23);
}

static struct run_file write_run_file(int64_t id, int64_t size)
{
    struct run_file file = {
        .id = id, .fd = -1, .path = mem_printf("%s/run-%d", rig.directory, (int)id)};
    struct run_request request = {.id = id, .name = "job", .slot = "", .def = ""};
    char *output = mem_zalloc((size_t)size);

    file.fd = open(file.path, O_RDWR | O_CREAT | O_EXCL, 0600);
    ck_assert(runfile_write_request(file.fd, &request));
    struct capture capture = capture_plan((size_t)lseek(file.fd, 0, SEEK_END), 2 * size);
    for (int64_t at = 0; at < size; at++)
        output[at] = byte_at(at);
    capture_add(file.fd, &capture, output, (size_t)size);
    free(output);
    return file;
}

/* Gives the id of a run that has just ended with this much output. */
static int64_t end_a_run(int64_t size)
{
    struct entry *entry = rig_add("job", NULL);
    int64_t id = changes_run(rig.changes, entry, &(struct run_options){0});

    rig_run(1);
    rig_end_commit(NULL);
    results_report(LIST_FIRST_ITEM(&entry->activity->runs, struct run, job_link),
                   &(struct run_result){.result = RESULT_OK, .output_bytes = size});
    outputs_add(outputs, write_run_file(id, size), size, true);
    return id;
}

static void assert_reads_whole(int64_t id, int64_t size)
{
    struct buf all = {0};

    for (int64_t offset = 0; offset < size; offset = (int64_t)all.len) {
        if (!outputs_read(outputs, id, &offset, &all))
            history_read_output(rig.database.store, id, &offset, &all);
        ck_assert_int_gt((int64_t)all.len, offset);
    }
    int64_t same = 0;
    while (same < size && all.data[same] == byte_at(same))
        same++;
    ck_assert_int_eq(same, size);
    buf_destroy(&all);
    store_release(rig.database.store);
}

static const struct {
    int64_t size;
    int commits;
} sizes[] = {{10, 1}, {300 * KIB, 1}, {3 * MIB + 1, 4}};

START_TEST(output_is_readable_throughout_its_copy)
{
    int64_t id = end_a_run(sizes[_i].size);
    int commits_before = rig.commits;

    while (rig.removals == 0) {
        assert_reads_whole(id, sizes[_i].size);
        while (!rig.has_commit) {
            outputs_work(outputs);
            rig_run(1);
        }
        ck_assert_int_eq(rig.removals, 0);
        rig_end_commit(NULL);
    }
    assert_reads_whole(id, sizes[_i].size);
    ck_assert_int_eq(rig.commits - commits_before, sizes[_i].commits);
}
END_TEST

START_TEST(the_file_outlasts_a_failed_commit)
{
    int64_t id = end_a_run(10);

    rig_run(100);
    rig_end_commit("no room");
    rig_run(2 * SECOND_MS);
    ck_assert_int_eq(rig.removals, 0);
    rig_end_commit(NULL);
    ck_assert_int_eq(rig.removals, 1);
    assert_reads_whole(id, 10);
}
END_TEST

void add_output_tests(Suite *suite)
{
    TCase *tcase = rig_case(suite, "outputs");

    tcase_add_checked_fixture(tcase, set_up, tear_down);
    suite_add_table(tcase, output_is_readable_throughout_its_copy, sizes);
    tcase_add_test(tcase, the_file_outlasts_a_failed_commit);
}
