/* The versions of the run file. Each fixture was written on a little-endian host by the code of its
 * own version, and must never change. */
#include <sys/mman.h>

#include "base/record.h"
#include "cases.h"
#include "rig.h"
#include "run/runfile-v2.h"
#include "sys/file.h"

#define STARTED_MS 1930118400501

static const int versions[] = {
    2,
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    1, /* in the host's byte order */
#endif
};

/* A copy that the test may change. */
static int open_fixture(int version, const char *phase)
{
    const char *source = getenv("AECRON_SOURCE");
    const char *path =
        rig_printf("%s/tests/unit/run/fixtures/v%d-%s", source ? source : ".", version, phase);
    int fd = memfd_create("fixture", MFD_CLOEXEC);
    struct buf bytes = {0};
    struct error err;

    ck_assert_msg(file_read(path, MIB, &bytes, &err), "%s", err.text);
    ck_assert(file_write_fd(fd, bytes.data, bytes.len));
    buf_destroy(&bytes);
    return fd;
}

START_TEST(request_of_each_version_is_read)
{
    bool is_v2 = versions[_i] == 2;
    struct run_request got;
    struct buf storage = {0};

    ck_assert(runfile_read_request(open_fixture(versions[_i], "started"), &got, &storage));
    ck_assert(got.task == TASK_HELPER && got.id == 5000000007);
    ck_assert(got.attempt == 2 && got.owner == 4000000001);
    ck_assert_str_eq(got.name, "demo");
    ck_assert_str_eq(got.slot, "2031-03-01T09:00:00+01:00");
    ck_assert_str_eq(got.cluster, "{}");
    ck_assert_str_eq(def_get(got.def, FIELD_COMMAND), "date");
    ck_assert(got.input_size == 6 && memcmp(got.input, "in\0put", 6) == 0);
    ck_assert_pstr_eq(got.path, is_v2 ? "/runs/7-1" : NULL);
    ck_assert_int_eq(got.slot_ms, is_v2 ? 1930118400000 : 0);
    ck_assert_int_eq(got.due_ms, is_v2 ? 1930118400500 : 0);
    ck_assert_int_eq(got.trigger, is_v2 ? TRIGGER_AFTER : TRIGGER_SCHEDULE);
    ck_assert_int_eq(got.trigger_known, is_v2);
    buf_destroy(&storage);
}
END_TEST

START_TEST(live_run_of_each_version_is_read)
{
    int fd = open_fixture(versions[_i], "started");
    struct run_status got;
    struct buf output = {0};
    int64_t offset = 0;

    ck_assert(runfile_read_status(fd, &got));
    ck_assert(got.phase == PHASE_STARTED && got.started.ms == STARTED_MS);
    ck_assert(got.output.total == 16 && runfile_kept_bytes(&got) == 10);
    runfile_read_output(fd, &offset, 100, &output);
    offset += (int64_t)output.len;
    runfile_read_output(fd, &offset, 100, &output);
    ck_assert_int_eq(offset, 11);
    ck_assert_str_eq(output.data, "abcdelmnop");
    buf_destroy(&output);
}
END_TEST

START_TEST(ended_run_of_each_version_is_read)
{
    struct run_status got;

    ck_assert(runfile_read_status(open_fixture(versions[_i], "ended"), &got));
    ck_assert(got.phase == PHASE_ENDED && got.end_cause == END_TIMEOUT);
    ck_assert(got.started.ms == STARTED_MS && got.finished.ms == 1930118460000);
    ck_assert(got.exit_code == -1 && got.signal == SIGTERM);
    ck_assert(got.duration_ms == 59499 && got.cpu_ms == 12 && got.max_rss_kb == 1500);
    ck_assert(got.standing.fence == 77 && got.standing.failures == 3 && got.standing.stale == 1);
    ck_assert_str_eq(got.message, "too slow");
}
END_TEST

START_TEST(damaged_files_are_told_from_short_ones)
{
    int fd = open_fixture(versions[_i], "ended");
    struct run_status got;

    ck_assert_int_eq(pwrite(fd, "!", 1, 100), 1);
    ck_assert(!runfile_read_status(fd, &got));
    for (off_t size = 50; size >= 0; size -= 25) {
        ck_assert_int_eq(ftruncate(fd, size), 0);
        ck_assert(runfile_read_status(fd, &got) && got.phase == PHASE_WAITING);
    }
}
END_TEST

START_TEST(unknown_version_is_refused)
{
    int fd = open_fixture(2, "ended");
    struct run_status status;
    struct run_request request;
    struct buf bytes = {0};

    ck_assert_int_eq(pwrite(fd, "aecron3", 7, 0), 7);
    ck_assert(!runfile_read_status(fd, &status));
    runfile_read_output(fd, &(int64_t){0}, 100, &bytes);
    ck_assert_uint_eq(bytes.len, 0);
    ck_assert(!runfile_read_request(fd, &request, &bytes));
    buf_destroy(&bytes);
}
END_TEST

static const int unknown_numbers[] = {-1, 1000};

START_TEST(unknown_end_cause_trigger_or_task_is_safe)
{
    int number = unknown_numbers[_i];
    int fd = rig_request((struct run_request){.def = "", .trigger = number});
    struct run_status status;
    struct run_request request;
    struct buf storage = {0};

    runfile_mark_ended(fd, &(struct run_status){.end_cause = number});
    ck_assert(runfile_read_status(fd, &status) && status.end_cause == END_UNKNOWN);
    ASSERT_HAS(status.message, "newer");
    ck_assert_int_eq(end_cause_result(END_UNKNOWN), RESULT_LOST);
    ck_assert_int_eq(end_cause_result(number), RESULT_LOST);
    ck_assert(runfile_read_request(fd, &request, &storage));
    ck_assert(!request.trigger_known && request.trigger == TRIGGER_SCHEDULE);
    buf_clear(&storage);
    fd = rig_request((struct run_request){.def = "", .task = number});
    ck_assert(!runfile_read_request(fd, &request, &storage));
    buf_destroy(&storage);
}
END_TEST

START_TEST(longest_end_fits_its_region_and_the_file_does_not_grow)
{
    int fd = open_fixture(2, "started");
    off_t size = lseek(fd, 0, SEEK_END);
    struct run_status status = {0}, got;

    memset(status.message, 'x', sizeof(status.message) - 1);
    runfile_mark_ended(fd, &status);
    ck_assert(runfile_read_status(fd, &got) && got.output.total == 16);
    ck_assert_str_eq(got.message, status.message);
    ck_assert_int_eq(lseek(fd, 0, SEEK_END), size);
}
END_TEST

START_TEST(page_that_cannot_be_written_is_an_error_and_no_signal)
{
    struct start_mark mark;

    ck_assert(!runfile_prepare_start(memfd_create("empty", MFD_CLOEXEC), &mark));
}
END_TEST

START_TEST(start_is_written_where_there_is_no_mapping)
{
    struct start_mark mark = {.fd = rig_request((struct run_request){.def = ""})};
    struct run_status got;

    ck_assert(runfile_mark_started(&mark, (struct wall){STARTED_MS}));
    ck_assert(runfile_read_status(mark.fd, &got));
    ck_assert(got.phase == PHASE_STARTED && got.started.ms == STARTED_MS);
}
END_TEST

struct sample_record {
    int64_t added;
    const char *text;
    int dropped;
};

static const struct record_field newer_fields[] = {
    {300, RECORD_INT64, offsetof(struct sample_record, added), 0},
    {1, RECORD_TEXT, offsetof(struct sample_record, text), 0},
    {0},
};

START_TEST(reader_skips_unknown_fields_and_keeps_absent_ones)
{
    static const struct record_field older_fields[] = {
        {1, RECORD_TEXT, offsetof(struct sample_record, text), 0},
        {2, RECORD_INT, offsetof(struct sample_record, dropped), 0},
        {0},
    };
    struct sample_record got = {.dropped = 9};
    char bytes[100];
    size_t size = record_write(newer_fields, &(struct sample_record){5, "hi", 0}, bytes);

    ck_assert_int_eq(record_read(older_fields, bytes, size, &got), RECORD_VALID);
    ck_assert(got.added == 0 && got.dropped == 9);
    ck_assert_str_eq(got.text, "hi");
}
END_TEST

START_TEST(any_changed_byte_or_wrong_type_damages_a_record)
{
    static const struct record_field wrong_fields[][2] = {
        {{1, RECORD_INT64, offsetof(struct sample_record, added), 0}},
        {{300, RECORD_INT, offsetof(struct sample_record, dropped), 0}},
        {{300, RECORD_TEXT, offsetof(struct sample_record, text), 0}},
    };
    struct sample_record got, sample = {INT64_MAX, "hi", 0};
    char bytes[100];
    size_t size = record_write(newer_fields, &sample, bytes);

    for (size_t i = 0; i < ARRAY_SIZE(wrong_fields); i++)
        ck_assert_int_eq(record_read(wrong_fields[i], bytes, size, &got), RECORD_DAMAGED);
    for (size_t i = 0; i < size; i++) {
        bytes[i] ^= 1;
        ck_assert_int_eq(record_read(newer_fields, bytes, size, &got), RECORD_DAMAGED);
        bytes[i] ^= 1;
    }
}
END_TEST

void add_format(TCase *tcase)
{
    suite_add_table(tcase, request_of_each_version_is_read, versions);
    suite_add_table(tcase, live_run_of_each_version_is_read, versions);
    suite_add_table(tcase, ended_run_of_each_version_is_read, versions);
    suite_add_table(tcase, damaged_files_are_told_from_short_ones, versions);
    tcase_add_test(tcase, unknown_version_is_refused);
    suite_add_table(tcase, unknown_end_cause_trigger_or_task_is_safe, unknown_numbers);
    tcase_add_test(tcase, longest_end_fits_its_region_and_the_file_does_not_grow);
    tcase_add_test(tcase, page_that_cannot_be_written_is_an_error_and_no_signal);
    tcase_add_test(tcase, start_is_written_where_there_is_no_mapping);
    tcase_add_test(tcase, reader_skips_unknown_fields_and_keeps_absent_ones);
    tcase_add_test(tcase, any_changed_byte_or_wrong_type_damages_a_record);
}
