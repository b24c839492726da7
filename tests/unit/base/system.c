/* system.c - the log, files and places, each on a pipe, a directory or an environment of its own.
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "support/suite.h"
#include "sys/file.h"
#include "sys/places.h"

static int capture_log(bool json)
{
    int fds[2];

    ck_assert(pipe(fds) == 0 && dup2(fds[1], STDERR_FILENO) >= 0);
    ck_assert_int_eq(fcntl(fds[0], F_SETFL, O_NONBLOCK), 0);
    log_open(json, false);
    return fds[0];
}

static void expect_log(int fd, const char *ending)
{
    char text[PIPE_BUF + 1] = "";

    ck_assert_int_gt(read(fd, text, PIPE_BUF), 0);
    ck_assert_msg(text_ends_with(text, ending), "got %.300s", text);
}

START_TEST(a_message_is_one_bounded_line)
{
    int fd = capture_log(_i);

    log_write(LOG_LEVEL_ERROR, "job", "a\n\"%s", "\x1b");
    expect_log(fd,
               _i ? "Z\",\"level\":\"error\",\"job\":\"job\",\"message\":\"a\\\\n\\\"\\\\x1b\"}\n"
                  : "Z error: job: a\\n\"\\x1b\n");
    log_info("%9000s", "");
    expect_log(fd, _i ? " ...\"}\n" : " ...\n");
}
END_TEST

START_TEST(a_stuck_reader_costs_lines_and_is_told)
{
    int fd = capture_log(false);
    char sink[PIPE_BUF];

    for (int i = 0; i < 2000; i++)
        log_info("%1000d", i);
    while (read(fd, sink, sizeof(sink)) > 0)
        continue;
    log_warning("back");
    memset(sink, 0, sizeof(sink));
    ck_assert_int_gt(read(fd, sink, sizeof(sink) - 1), 0);
    ck_assert_ptr_nonnull(strstr(sink, " log lines were dropped"));
    ck_assert(text_ends_with(sink, "warning: back\n"));
}
END_TEST

START_TEST(a_stalled_terminal_holds_nothing_up)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    char first;

    ck_assert(master >= 0 && unlockpt(master) == 0);
    int terminal = open(ptsname(master), O_WRONLY | O_NOCTTY);
    ck_assert(terminal >= 0 && dup2(terminal, STDERR_FILENO) >= 0);
    log_open(false, false);
    for (int i = 0; i < 2000; i++)
        log_info("%1500d", i);
    ck_assert_int_eq(read(master, &first, 1), 1);
    ck_assert_int_eq(fcntl(STDERR_FILENO, F_GETFL) & O_NONBLOCK, 0);

    /* A daemon that has detached must not keep the terminal open. */
    close(terminal);
    capture_log(false);
    ck_assert_int_eq(fcntl(master, F_SETFL, O_NONBLOCK), 0);
    while (read(master, &first, 1) == 1)
        continue;
    ck_assert_int_eq(errno, EIO);
}
END_TEST

static mode_t mode_of(const char *path)
{
    struct stat info;

    ck_assert_int_eq(lstat(path, &info), 0);
    return info.st_mode;
}

START_TEST(a_file_is_replaced_whole_and_read_within_a_limit)
{
    char directory[] = "/tmp/aecron-test-XXXXXX", line[8];
    struct file_owner owner = {0640, (uid_t)-1, (gid_t)-1};
    struct buf got = {0};
    struct error err;

    ck_assert(mkdtemp(directory) && chdir(directory) == 0);
    umask(077);
    ck_assert(file_make_directory("a/b", 0750, &err) && file_make_directory("a/b", 0700, &err));
    ck_assert(mode_of("a") == (S_IFDIR | 0755) && mode_of("a/b") == (S_IFDIR | 0750));
    ck_assert(symlink("elsewhere", "a/f") == 0 && file_replace("a/f", "x\ny", 3, owner, &err));
    ck_assert_uint_eq(mode_of("a/f"), S_IFREG | 0640);
    ck_assert(file_read("a/f", 3, &got, &err) && file_read_line("a/f", line, sizeof(line)));
    ck_assert(strcmp(got.data, "x\ny") == 0 && strcmp(line, "x") == 0);
    ck_assert(!file_read("a/f", 2, &got, &err) && errno == EFBIG);
    ck_assert(!file_read("/dev/zero", 99999, &got, &err) && errno == EFBIG);
    ck_assert(!file_read("a/b", 99999, &got, &err) && errno == EISDIR);
    ck_assert(!file_read("none", 9, &got, &err) && !file_read_line("none", line, sizeof(line)));
    ck_assert_str_eq(err.text, "cannot open none: No such file or directory");
    ck_assert(!file_replace("a/b", "", 0, owner, &err) &&
              !file_make_directory("a/f/g", 0700, &err));
    /* The directories are empty: no temporary file was left. */
    ck_assert(unlink("a/f") == 0 && rmdir("a/b") == 0 && rmdir("a") == 0);
    ck_assert(chdir("/") == 0 && rmdir(directory) == 0);
    buf_destroy(&got);
}
END_TEST

static void expect_path(char *got, const char *want)
{
    ck_assert_str_eq(got, want);
    free(got);
}

START_TEST(places_follow_the_environment)
{
    ck_assert(chdir("/") == 0 && clearenv() == 0);
    expect_path(file_absolute("a//"), "/a");
    expect_path(file_absolute("./a/.//../.b/."), "/a/../.b");
    expect_path(file_absolute("."), "/");
    setenv("HOME", "/home/u", 1);
    setenv("XDG_STATE_HOME", "relative", 1);
    expect_path(places_config_directory(false), "/home/u/.config/aecron");
    expect_path(places_socket(false), "/home/u/.local/state/aecron/control.sock");
    setenv("XDG_CONFIG_HOME", "/c", 1);
    setenv("XDG_RUNTIME_DIR", "/r", 1);
    expect_path(places_config_directory(false), "/c/aecron");
    expect_path(places_socket(false), "/r/aecron/control.sock");
    expect_path(places_config_directory(true), "/etc/aecron");
    expect_path(places_state_directory(true), "/var/lib/aecron");
    expect_path(places_socket(true), "/run/aecron/control.sock");
    expect_path(places_program("absent"), PKGLIBEXECDIR "/absent");
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "system");

    tcase_add_loop_test(tcase, a_message_is_one_bounded_line, 0, 2);
    tcase_add_test(tcase, a_stuck_reader_costs_lines_and_is_told);
    tcase_add_test(tcase, a_file_is_replaced_whole_and_read_within_a_limit);
    tcase_add_test(tcase, a_stalled_terminal_holds_nothing_up);
    tcase_add_test(tcase, places_follow_the_environment);
}
