/* The contract of template.h and runfile.h: when a job runs, and when it must not. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "cases.h"
#include "rig.h"
#include "sys/clock.h"
#include "sys/file.h"

#define UNTIL_RELEASED "until [ -e release ]; do sleep 0.01; done"

START_TEST(job_starts_at_the_go_byte)
{
    struct trial trial = trial_prepare(DEF("command", "echo >ran; exit 3"));
    struct stat info;

    trial_waiting_child(&trial);
    ck_assert(runfile_read_status(trial.file, &trial.status));
    ck_assert_int_eq(trial.status.phase, PHASE_WAITING);
    ck_assert(!runfile_lock(trial.file) && !rig_exists("ran"));
    struct wall before = clock_wall();
    trial_go(&trial);
    trial_finish(&trial);
    ck_assert_int_eq(trial.status.end_cause, END_EXITED);
    ck_assert_int_eq(trial.status.exit_code, 3);
    ck_assert_int_eq(trial.status.signal, 0);
    ck_assert_int_ge(trial.status.started.ms, before.ms);
    ck_assert_int_ge(trial.status.finished.ms, trial.status.started.ms);
    ck_assert_int_eq(runfile_open_supervisor(trial.file), -1);
    ck_assert(fstat(trial.file, &info) == 0 && info.st_size <= 4096);
}
END_TEST

START_TEST(signal_and_usage_are_recorded)
{
    struct trial trial = trial_run(
        DEF("command", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; sleep 0.05; kill -9 $$"));

    ck_assert_int_eq(trial.status.signal, SIGKILL);
    ck_assert_int_eq(trial.status.exit_code, -1);
    ck_assert_int_ge(trial.status.duration_ms, 50);
    ck_assert_int_gt(trial.status.cpu_ms, 0);
    ck_assert_int_gt(trial.status.max_rss_kb, 0);
}
END_TEST

START_TEST(go_byte_counts_after_the_daemon_has_died)
{
    struct trial trial = trial_prepare(MARKING);

    trial_go(&trial);
    file_close(&trial.control);
    WAIT_UNTIL(rig_exists("ran"));
    trial_finish(&trial);
    ck_assert_int_eq(trial.status.exit_code, 0);
}
END_TEST

static const char *const users[] = {"", "no-such-user-here"};

START_TEST(run_that_is_called_off_removes_its_file)
{
    struct trial trial = trial_prepare(DEF("command", "echo >ran", "user", users[_i]));

    file_close(&trial.control);
    assert_never_ran(&trial, PHASE_WAITING);
    ck_assert_int_ne(access(trial.path, F_OK), 0);
}
END_TEST

START_TEST(sigterm_before_the_slot_stops_it)
{
    struct trial trial = trial_prepare(DEF("command", "echo >ran", "user", users[_i]));

    int pidfd = runfile_open_supervisor(trial.file);
    ck_assert_int_eq(syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0), 0);
    assert_never_ran(&trial, PHASE_ENDED);
    ck_assert_int_eq(trial.status.end_cause, END_STOPPED);
    ck_assert_int_eq(trial.status.started.ms, 0);
    ck_assert_int_ne(access(trial.path, F_OK), 0);
}
END_TEST

START_TEST(waiting_child_dies_with_its_supervisor)
{
    struct trial trial = trial_prepare(MARKING);
    pid_t child = trial_waiting_child(&trial);

    kill(trial_supervisor(&trial), SIGKILL);
    WAIT_UNTIL(rig_process_has_ended(child));
    assert_never_ran(&trial, PHASE_WAITING);
}
END_TEST

START_TEST(started_job_dies_with_its_supervisor)
{
    struct trial trial = trial_prepare(DEF(
        "command", "trap '' TERM IO; sleep 100 & echo $! >child; echo $$ >shell; echo up; wait"));

    trial_go(&trial);
    trial_await_output(&trial, "up");
    pid_t shell = rig_read_pid("shell"), child = rig_read_pid("child");
    kill(trial_supervisor(&trial), SIGKILL);
    file_close(&trial.control);
    trial_finish(&trial);
    ck_assert_int_eq(trial.status.phase, PHASE_STARTED);
    WAIT_UNTIL(rig_process_has_ended(shell) && rig_process_has_ended(child));
}
END_TEST

START_TEST(supervisor_that_is_stopped_before_the_slot_is_continued)
{
    struct trial trial = trial_prepare(MARKING);

    trial_waiting_child(&trial);
    kill(trial_supervisor(&trial), SIGSTOP);
    trial_go(&trial);
    trial_finish(&trial);
    ck_assert_int_eq(trial.status.phase, PHASE_ENDED);
}
END_TEST

static const int hindrances[] = {SIGKILL, SIGSTOP};

START_TEST(child_hindered_before_the_slot_is_an_error)
{
    struct trial trial = trial_prepare(MARKING);
    pid_t child = trial_waiting_child(&trial);

    kill(child, hindrances[_i]);
    WAIT_UNTIL(rig_process_has_ended(child));
    trial_go(&trial);
    assert_never_ran(&trial, PHASE_ENDED);
    ASSERT_HAS(trial.status.message, "before it could start");
}
END_TEST

START_TEST(start_is_marked_without_a_write)
{
    struct trial trial = trial_prepare(DEF("argv", "true"));
    pid_t child = trial_waiting_child(&trial);

    ck_assert_int_eq(prlimit(child, RLIMIT_FSIZE, &(struct rlimit){0, 0}, NULL), 0);
    trial_go(&trial);
    trial_finish(&trial);
    ck_assert_int_ne(trial.status.end_cause, END_ERROR);
    ck_assert_int_gt(trial.status.started.ms, 0);
}
END_TEST

START_TEST(run_outlives_the_daemon_and_the_template)
{
    const struct rig_template *template = rig_start((struct rig_template){0});
    struct trial trial =
        trial_prepare(DEF("command", "echo a; " UNTIL_RELEASED "; echo b; exit 3"));

    trial_go(&trial);
    trial_await_output(&trial, "a");
    ck_assert_int_eq(trial.status.phase, PHASE_STARTED);
    file_close(&trial.control);
    kill(template->pid, SIGKILL);
    /* The daemon learns of the template's death, and its stdout is not kept open. */
    ck_assert_int_eq(poll(&(struct pollfd){.fd = template->socket}, 1, -1), 1);
    ck_assert_int_eq(poll(&(struct pollfd){.fd = template->out}, 1, -1), 1);
    struct pollfd gone = {.fd = runfile_open_supervisor(trial.file), .events = POLLIN};
    ck_assert_int_ge(gone.fd, 0);
    rig_write("release", "", 0644);
    ck_assert_int_eq(poll(&gone, 1, -1), 1);
    trial_finish(&trial);
    ck_assert_int_eq(trial.status.exit_code, 3);
    ck_assert_str_eq(trial.output, "a\nb\n");
}
END_TEST

START_TEST(template_shrugs_off_terminal_signals_and_bad_messages)
{
    static const int signals[] = {SIGINT, SIGHUP, SIGQUIT, SIGTSTP, SIGTTOU};
    const struct rig_template *template = rig_start((struct rig_template){0});
    struct trial trial = trial_prepare(MARKING);
    pid_t supervisor = trial_supervisor(&trial);

    ck_assert_int_eq(getsid(template->pid), template->pid);
    ck_assert_int_eq(send(template->socket, "x", 1, 0), 1);
    /* They keep coming, so as to catch a child between its fork and its own session. */
    for (int round = 0; round < 5; round++) {
        if (round > 0)
            trial = trial_prepare(MARKING);
        trial_go(&trial);
        for (size_t i = 0; poll(&(struct pollfd){trial.control, POLLIN, 0}, 1, 0) == 0; i++)
            kill(-template->pid, signals[i % ARRAY_SIZE(signals)]);
        trial_finish(&trial);
        ck_assert_int_eq(trial.status.exit_code, 0);
    }
    WAIT_UNTIL(!rig_process_state(supervisor)); /* not even a zombie */
}
END_TEST

START_TEST(lack_of_descriptors_is_recorded)
{
    rig_start((struct rig_template){.max_files = 6});
    ASSERT_HAS(trial_error(MARKING), "cannot make a pipe");
}
END_TEST

START_TEST(unknown_user_is_an_error)
{
    ASSERT_HAS(trial_error(DEF("command", "id", "user", "no-such-user-here")), "there is no user");
    assert_refused(
        trial_run_request((struct run_request){.owner = 2500010203U, .def = DEF("argv", "id")}),
        "no user has the uid");
}
END_TEST

void add_lifecycle(TCase *tcase)
{
    tcase_add_test(tcase, job_starts_at_the_go_byte);
    tcase_add_test(tcase, signal_and_usage_are_recorded);
    tcase_add_test(tcase, go_byte_counts_after_the_daemon_has_died);
    suite_add_table(tcase, run_that_is_called_off_removes_its_file, users);
    suite_add_table(tcase, sigterm_before_the_slot_stops_it, users);
    tcase_add_test(tcase, waiting_child_dies_with_its_supervisor);
    tcase_add_test(tcase, started_job_dies_with_its_supervisor);
    tcase_add_test(tcase, supervisor_that_is_stopped_before_the_slot_is_continued);
    suite_add_table(tcase, child_hindered_before_the_slot_is_an_error, hindrances);
    tcase_add_test(tcase, start_is_marked_without_a_write);
    tcase_add_test(tcase, run_outlives_the_daemon_and_the_template);
    tcase_add_test(tcase, template_shrugs_off_terminal_signals_and_bad_messages);
    tcase_add_test(tcase, unknown_user_is_an_error);
    tcase_add_test(tcase, lack_of_descriptors_is_recorded);
}
