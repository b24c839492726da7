/* Timeouts and SIGTERM. */
#include <sys/stat.h>

#include "cases.h"
#include "rig.h"

/* Each leaves the pid of its hardest process in the file "pid", and then says "up". */
static const struct {
    const char *command, *grace;
} trees[] = {
    {"sleep 200 & echo $! >pid; echo up; sleep 200", "1h"},
    {"(setsid sh -c 'echo $$ >pid; echo up; exec sleep 200' &); sleep 200", "1h"},
    {"setsid sh -c 'echo $$ >pid; echo up; kill -STOP $$; sleep 200' & kill -STOP $$", "1h"},
    {"ln -s \"$(command -v sh)\" 'a) S 1 1'; "
     "setsid './a) S 1 1' -c 'echo $$ >pid; echo up; read x <fifo' & wait",
     "1h"},
    {"trap '' TERM; sleep 200 & echo $! >pid; echo up; sleep 200", "50ms"},
    {"setsid sh -c 'trap \"\" TERM; echo $$ >pid; echo up; exec sleep 200' & wait", "0"},
};

static struct trial stop_when_up(const char *command, const char *grace)
{
    struct trial trial = trial_prepare(DEF("command", command, "kill_grace", grace));

    trial_go(&trial);
    trial_await_output(&trial, "up");
    kill(trial_supervisor(&trial), SIGTERM);
    trial_finish(&trial);
    ck_assert_int_eq(trial.status.end_cause, END_STOPPED);
    return trial;
}

/* Those with an hour's grace also show that the run ends as soon as the tree is empty. */
START_TEST(whole_tree_is_stopped)
{
    ck_assert_int_eq(mkfifo(rig_path("fifo"), 0600), 0);
    struct trial trial = stop_when_up(trees[_i].command, trees[_i].grace);

    ck_assert_str_eq(trial.status.message, "");
    ck_assert_int_eq(rig_process_state(rig_read_pid("pid")), 0);
}
END_TEST

START_TEST(the_limit_on_grace_holds_after_sigterm)
{
    struct trial trial = trial_prepare_request((struct run_request){
        .def = DEF("command", "trap '' TERM; echo up; sleep 200", "kill_grace", "3650d"),
        .grace_limit_ms = 50});

    trial_go(&trial);
    trial_await_output(&trial, "up");
    kill(trial_supervisor(&trial), SIGTERM);
    trial_finish(&trial);
    ck_assert_int_eq(trial.status.signal, SIGKILL);
}
END_TEST

START_TEST(job_can_clean_up_within_its_grace)
{
    struct trial trial = stop_when_up(
        "trap 'sleep 0.05 && echo clean; exit 7' TERM; echo up; while :; do sleep 0.01; done",
        "1h");

    ck_assert_int_eq(trial.status.exit_code, 7);
    ASSERT_HAS(trial.output, "clean\n");
}
END_TEST

START_TEST(kill_comes_only_after_the_grace)
{
    struct trial trial = stop_when_up("trap '' TERM; echo up; sleep 200", "100ms");

    ck_assert_int_eq(trial.status.signal, SIGKILL);
    ck_assert_int_ge(trial.status.duration_ms, 99);
}
END_TEST

START_TEST(timeout_counts_from_the_start)
{
    struct trial trial = trial_prepare(DEF("command", "yes; sleep 200", "timeout", "60ms"));
    struct trial clock = trial_run(DEF("command", "sleep 200", "timeout", "80ms"));

    ck_assert_int_eq(clock.status.end_cause, END_TIMEOUT);
    trial_go(&trial);
    trial_finish(&trial);
    ck_assert_int_eq(trial.status.end_cause, END_TIMEOUT);
    ck_assert_int_eq(trial.status.signal, SIGTERM);
    ck_assert_int_ge(trial.status.duration_ms, 60);
    ck_assert_str_eq(trial_output(DEF("command", "echo quick", "timeout", "40d")), "quick\n");
}
END_TEST

START_TEST(timeout_covers_an_env_file_that_blocks)
{
    ck_assert_int_eq(mkfifo(rig_path("fifo"), 0600), 0);
    struct trial trial = trial_run(DEF("command", "exit 0", "env_file", "fifo", "timeout", "20ms"));

    ck_assert_int_eq(trial.status.end_cause, END_TIMEOUT);
}
END_TEST

START_TEST(other_runs_are_left_alone)
{
    struct trial other = trial_prepare(DEF("command", "until [ -e go ]; do sleep 0.01; done"));

    trial_go(&other);
    stop_when_up("echo up; sleep 200", "0");
    rig_write("go", "", 0644);
    trial_finish(&other);
    ck_assert_int_eq(other.status.exit_code, 0);
}
END_TEST

void add_stopping(TCase *tcase)
{
    suite_add_table(tcase, whole_tree_is_stopped, trees);
    tcase_add_test(tcase, the_limit_on_grace_holds_after_sigterm);
    tcase_add_test(tcase, job_can_clean_up_within_its_grace);
    tcase_add_test(tcase, kill_comes_only_after_the_grace);
    tcase_add_test(tcase, timeout_counts_from_the_start);
    tcase_add_test(tcase, timeout_covers_an_env_file_that_blocks);
    tcase_add_test(tcase, other_runs_are_left_alone);
}
