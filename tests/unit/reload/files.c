/* File tasks and the metrics file, with the real helper on a real loop. */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/jobfile.h"
#include "daemon/observe/textfile.h"
#include "sys/file.h"
#include "sys/mounts.h"
#include "unit/reload/cases.h"

#define PAGES 3
#define PAGE_BYTES (300 * KIB)

static char home[] = "/tmp/aecron-files-XXXXXX";
static const char *helper_directory = "libexec/aecron";
static aeEventLoop *loop;
static struct helpers helpers;
static struct events events;
static struct file_tasks *tasks;
static int renders;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name. */
char *__wrap_places_program(const char *name);

char *__wrap_places_program(const char *name)
{
    return mem_printf("%s/%s/%s", getenv("AECRON_BUILD"), helper_directory, name);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void set_up(void)
{
    ck_assert(mkdtemp(home) && chdir(home) == 0 && mkdir("jobs", 0755) == 0);
    getrlimit(RLIMIT_NOFILE, &helpers.nofile);
    loop = aeCreateEventLoop(16);
    tasks = file_tasks_new(loop, &helpers, &events);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static void tear_down(void)
{
    file_tasks_free(tasks);
    aeDeleteEventLoop(loop);
    helpers_destroy(&helpers);
    events_destroy(&events);
    nftw(home, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void write_file(const char *path, const char *text)
{
    struct error err;

    ck_assert(file_replace(path, text, strlen(text), (struct file_owner){0644, -1U, -1U}, &err));
}

/* Scan jobs/, and give a line for each answer about a file. `*known` is sent, and is then set by
 * the last changed file. */
static void assert_scan(const char *avoided, uint64_t *known, const char *want)
{
    struct file_task *task = file_task_start(tasks, -1, NULL, NULL);
    char *avoid = mem_printf("%s/%s", home, avoided);
    struct file_record answer;
    struct buf got = {0};

    file_task_ask(task, &(struct file_record){ASK_AVOID, .name = avoid});
    file_task_ask(task, &(struct file_record){ASK_SCAN, SCAN_HURRIED, .data = (char *)known,
                                              .size = sizeof(*known)});
    file_task_ask(task, &(struct file_record){ASK_PLACE, .format = FORMAT_YAML, .name = "jobs"});
    file_task_end_request(task);
    file_task_wait(task);
    while (file_task_next(task, &answer)) {
        const char *data =
            strstr(answer.data, home) ? strstr(answer.data, home) + strlen(home) : answer.data;
        if (answer.kind != TELL_UNSETTLED && answer.kind != TELL_DIRECTORY)
            buf_printf(&got, "%s=%.18s\n", answer.name, data);
        if (answer.kind == TELL_CHANGED)
            *known = file_record_known(answer.name, answer.number);
    }
    ck_assert_str_eq(buf_str(&got), want);
    buf_destroy(&got);
    free(avoid);
    file_task_free(task);
}

START_TEST(content_is_sent_only_when_it_has_changed)
{
    uint64_t known = 0;

    write_file("jobs/a.yaml", "one");
    write_file("jobs/a.yaml~", "ignored");
    assert_scan("none", &known, "jobs/a.yaml=one\n");
    assert_scan("none", &known, "jobs/a.yaml=\n");
    write_file("jobs/a.yaml", "two");
    assert_scan("none", &known, "jobs/a.yaml=two\n");
}
END_TEST

START_TEST(a_file_that_is_open_for_writing_is_not_read)
{
    int fd = open("jobs/a.yaml", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

    assert_scan("none", &(uint64_t){0}, "jobs/a.yaml=it is still being \n");
    file_close(&fd);
}
END_TEST

START_TEST(an_avoided_path_is_avoided_by_every_way_to_it)
{
    ck_assert(mkdir("far", 0755) == 0 && mkdir("farther", 0755) == 0 &&
              symlink("farther/./../far", "alias") == 0 &&
              symlink("../alias/a.yaml", "jobs/a.yaml") == 0 &&
              symlink("../farther/b.yaml", "jobs/b.yaml") == 0);
    write_file("far/a.yaml", "a");
    write_file("farther/b.yaml", "b");
    assert_scan("far", &(uint64_t){0}, "jobs/a.yaml=/far gives no answ\njobs/b.yaml=b\n");
    assert_scan("jobs", &(uint64_t){0}, "jobs=/jobs gives no ans\n");
}
END_TEST

START_TEST(a_helper_that_is_missing_or_dies_gives_an_error)
{
    struct file_record result;

    helper_directory = _i ? "absent" : helper_directory;
    struct file_task *task = file_task_start(tasks, -1, NULL, NULL);
    /* The helper leaves at a record that is no request. */
    file_task_ask(task, &(struct file_record){.kind = TELL_ALL});
    file_task_end_request(task);
    file_task_wait(task);
    ck_assert_int_eq(file_task_state(task), FILE_TASK_FAILED);
    ck_assert(file_task_next(task, &result) && result.error && strstr(result.data, FILES_PROGRAM));
    file_task_free(task);
}
END_TEST

START_TEST(an_abandoned_task_finishes_by_itself)
{
    struct file_task *task = file_task_start(tasks, -1, NULL, NULL);
    bool busy = true;

    file_task_ask(task, &(struct file_record){ASK_TEXT_OPEN, .name = "text"});
    file_task_ask(task, &(struct file_record){.kind = ASK_TEXT_CLOSE});
    file_task_end_request(task);
    file_task_abandon(task, &busy);
    while (busy)
        aeProcessEvents(loop, AE_ALL_EVENTS);
    ck_assert_int_eq(access("text", F_OK), 0);
    ck_assert_int_eq(file_tasks_epoch(tasks), 1);
}
END_TEST

START_TEST(a_record_is_taken_only_when_it_is_whole)
{
    struct file_record record = {TELL_CHANGED, .name = "name", .data = "a\0b", .size = 3};
    struct buf bytes = {0};
    size_t offset = 0;

    file_record_put(&bytes, &record);
    for (size_t size = 0; size < bytes.len; size++)
        ck_assert(!file_record_take(bytes.data, size, &offset, &record));
    ck_assert(file_record_take(bytes.data, bytes.len, &offset, &record));
    ck_assert_uint_eq(offset, bytes.len);
    ck_assert_mem_eq(record.data, "a\0b", 4);
    buf_destroy(&bytes);
}
END_TEST

START_TEST(a_path_is_on_the_deepest_mount_above_it)
{
    struct mount_point on = mounts_find("/proc/1/absent"), beside = mounts_find("/process");

    ck_assert_str_eq(on.path, "/proc");
    ck_assert_int_ne(on.id, beside.id);
    free(on.path);
    free(beside.path);
}
END_TEST

static int64_t render(void *context, int64_t cursor, struct buf *out)
{
    (void)context;
    renders += cursor == 0;
    memset(buf_reserve(out, PAGE_BYTES), 'x', PAGE_BYTES);
    buf_set_len(out, PAGE_BYTES);
    return (cursor + 1) % PAGES;
}

START_TEST(the_textfile_is_written_whole_or_its_failure_is_posted)
{
    struct settings settings = {.metrics_textfile = "later/metrics"};
    struct notices notices = {.events = &events};
    struct textfile *textfile = textfile_new(
        &(struct textfile_parts){loop, &settings, &events, &notices, tasks, render, 0});
    struct stat info;

    events_raise_bare(&events, EVENT_SETTINGS);
    while (!notices.texts[NOTICE_TEXTFILE])
        aeProcessEvents(loop, AE_ALL_EVENTS);
    ck_assert(strstr(notices.texts[NOTICE_TEXTFILE], "later/metrics: No such file"));
    ck_assert_int_eq(mkdir("later", 0755), 0);
    events_raise_bare(&events, EVENT_STATUS);
    while (notices.texts[NOTICE_TEXTFILE])
        aeProcessEvents(loop, AE_ALL_EVENTS);
    ck_assert_int_eq(stat("later/metrics", &info), 0);
    ck_assert_int_eq(info.st_size, PAGES * PAGE_BYTES);
    ck_assert_int_eq(renders, 2);
    textfile_free(textfile);
    notices_destroy(&notices);
}
END_TEST

void add_files_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "files");

    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, content_is_sent_only_when_it_has_changed);
    tcase_add_test(tcase, a_file_that_is_open_for_writing_is_not_read);
    tcase_add_test(tcase, an_avoided_path_is_avoided_by_every_way_to_it);
    tcase_add_loop_test(tcase, a_helper_that_is_missing_or_dies_gives_an_error, 0, 2);
    tcase_add_test(tcase, an_abandoned_task_finishes_by_itself);
    tcase_add_test(tcase, a_record_is_taken_only_when_it_is_whole);
    tcase_add_test(tcase, a_path_is_on_the_deepest_mount_above_it);
    tcase_add_test(tcase, the_textfile_is_written_whole_or_its_failure_is_posted);
}
