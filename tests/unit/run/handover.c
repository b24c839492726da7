/* How a supervisor makes its run file, hands it to the daemon, and removes it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "cases.h"
#include "rig.h"
#include "sys/file.h"

START_TEST(supervisor_makes_a_private_locked_file_before_it_answers)
{
    struct trial trial = trial_prepare(MARKING);
    struct run_request request;
    struct buf storage = {0};
    struct stat named, sent;

    ck_assert(stat(trial.path, &named) == 0 && fstat(trial.file, &sent) == 0);
    ck_assert(named.st_ino == sent.st_ino && named.st_mode == (S_IFREG | 0600));
    ck_assert(fcntl(trial.file, F_GETFL) & O_NOATIME);
    ck_assert(fcntl(trial.file, F_GETFD) & FD_CLOEXEC);
    ck_assert(runfile_is_supervised(trial.file));
    ck_assert(runfile_read_request(trial.file, &request, &storage));
    ck_assert_str_eq(request.path, trial.path);
    ck_assert_int_eq(template_hear(trial.control, &trial.file, &trial.cause), SUPERVISOR_SILENT);
    trial_go(&trial);
    trial_finish(&trial);
    ck_assert_int_eq(access(trial.path, F_OK), 0);
    buf_destroy(&storage);
}
END_TEST

START_TEST(request_with_no_path_runs_in_memory)
{
    struct trial trial = trial_send(rig_request((struct run_request){.def = DEF("argv", "pwd")}));

    ck_assert_int_eq(trial_hear(&trial), SUPERVISOR_READY);
    ck_assert(runfile_is_supervised(trial.file));
    trial_go(&trial);
    trial_finish(&trial);
    ASSERT_HAS(trial.output, rig_path(""));
}
END_TEST

static struct trial send_for_path(const char *name)
{
    return trial_send(rig_request((struct run_request){.def = MARKING, .path = rig_path(name)}));
}

static void assert_no_file(struct trial trial, const char *cause)
{
    ck_assert_int_eq(trial_hear(&trial), SUPERVISOR_NO_FILE);
    ASSERT_HAS(trial.cause.text, cause);
    ck_assert_int_eq(trial_hear(&trial), SUPERVISOR_GONE);
    ck_assert(trial.file < 0 && !rig_exists("ran"));
}

START_TEST(file_that_cannot_be_made_is_reported_and_leaves_nothing)
{
    const struct rig_template *template = rig_start((struct rig_template){0});

    assert_no_file(send_for_path("missing/file"), "missing/file: No such file");
    rig_write("taken", "", 0600);
    assert_no_file(send_for_path("taken"), "File exists");
    ck_assert_int_eq(symlink(rig_path("target"), rig_path("link")), 0);
    assert_no_file(send_for_path("link"), "File exists");
    ck_assert(rig_exists("taken") && !rig_exists("target"));

    ck_assert_int_eq(prlimit(template->pid, RLIMIT_FSIZE, &(struct rlimit){100, 100}, NULL), 0);
    assert_no_file(send_for_path("full"), "File too large");
    ck_assert(!rig_exists("full"));
}
END_TEST

START_TEST(unreadable_request_is_reported)
{
    int request = rig_request((struct run_request){.def = MARKING});

    ck_assert_int_eq(ftruncate(request, lseek(request, 0, SEEK_END) - 3), 0);
    assert_no_file(trial_send(request), "cannot read the run request");
}
END_TEST

START_TEST(file_is_removed_if_the_answer_cannot_be_sent)
{
    const struct rig_template *template = rig_start((struct rig_template){0});
    int events = inotify_init1(IN_CLOEXEC);

    ck_assert_int_ge(inotify_add_watch(events, rig_path(".runs"), IN_DELETE), 0);
    kill(template->pid, SIGSTOP);
    close(send_for_path(".runs/file").control);
    kill(template->pid, SIGCONT);
    ck_assert_int_eq(poll(&(struct pollfd){.fd = events, .events = POLLIN}, 1, -1), 1);
    ck_assert(!rig_exists(".runs/file") && !rig_exists("ran"));
}
END_TEST

START_TEST(run_file_that_does_not_fit_the_daemons_descriptors_reads_as_gone)
{
    struct trial trial = send_for_path("file");
    struct rlimit before;

    trial_await_news(&trial);
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max});
    enum supervisor_news news = template_hear(trial.control, &trial.file, &trial.cause);
    setrlimit(RLIMIT_NOFILE, &before);
    ck_assert_int_eq(news, SUPERVISOR_GONE);
    close(trial.control);
    WAIT_UNTIL(!rig_exists("file"));
}
END_TEST

START_TEST(answer_that_is_left_unread_changes_nothing)
{
    bool go = _i;
    const struct rig_template *template = rig_start((struct rig_template){0});
    struct trial trial = send_for_path("file");

    trial_await_news(&trial);
    trial.file = open(rig_path("file"), O_RDWR | O_CLOEXEC);
    pid_t child = trial_waiting_child(&trial), supervisor = trial_supervisor(&trial);
    /* A stopped template cannot continue the supervisor, and a stopped supervisor cannot see that
     * its child was stopped too. */
    kill(template->pid, SIGSTOP);
    WAIT_UNTIL(rig_process_state(template->pid) == 'T');
    kill(supervisor, SIGSTOP);
    WAIT_UNTIL(rig_process_state(supervisor) == 'T');
    kill(child, SIGSTOP);
    WAIT_UNTIL(rig_process_state(child) == 'T');
    if (go)
        trial_go(&trial);
    file_close(&trial.control);
    kill(child, SIGCONT);
    kill(supervisor, SIGCONT);
    kill(template->pid, SIGCONT);
    trial_finish(&trial);
    ck_assert(rig_exists("ran") == go && rig_exists("file") == go);
}
END_TEST

START_TEST(run_goes_on_when_its_file_and_directory_are_removed)
{
    struct trial trial = trial_prepare(DEF("command", "echo hello"));

    ck_assert(unlink(trial.path) == 0 && rmdir(rig_path(".runs")) == 0);
    trial_go(&trial);
    trial_finish(&trial);
    ck_assert_str_eq(trial.output, "hello\n");
}
END_TEST

START_TEST(call_off_spares_another_file_at_the_same_path)
{
    struct trial trial = trial_prepare(MARKING);

    rig_write("other", "", 0600);
    ck_assert_int_eq(rename(rig_path("other"), trial.path), 0);
    file_close(&trial.control);
    assert_never_ran(&trial, PHASE_WAITING);
    ck_assert_int_eq(access(trial.path, F_OK), 0);
}
END_TEST

/* This is how a new daemon makes sure of a run that its predecessor had prepared. */
START_TEST(waiting_file_whose_lock_is_free_never_starts)
{
    struct trial trial = trial_prepare(MARKING);
    pid_t child = trial_waiting_child(&trial);

    kill(trial_supervisor(&trial), SIGKILL);
    WAIT_UNTIL(runfile_lock(trial.file));
    template_release(trial.control);
    WAIT_UNTIL(rig_process_has_ended(child));
    ck_assert(!rig_exists("ran"));
}
END_TEST

void add_handover(TCase *tcase)
{
    tcase_add_test(tcase, supervisor_makes_a_private_locked_file_before_it_answers);
    tcase_add_test(tcase, request_with_no_path_runs_in_memory);
    tcase_add_test(tcase, file_that_cannot_be_made_is_reported_and_leaves_nothing);
    tcase_add_test(tcase, unreadable_request_is_reported);
    tcase_add_test(tcase, file_is_removed_if_the_answer_cannot_be_sent);
    tcase_add_test(tcase, run_file_that_does_not_fit_the_daemons_descriptors_reads_as_gone);
    tcase_add_test(tcase, run_goes_on_when_its_file_and_directory_are_removed);
    tcase_add_test(tcase, call_off_spares_another_file_at_the_same_path);
    tcase_add_test(tcase, waiting_file_whose_lock_is_free_never_starts);
    tcase_add_loop_test(tcase, answer_that_is_left_unread_changes_nothing, 0, 2);
}
