/* Running as other users. This needs root, and uses the account "nobody". */
#include <pwd.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "rig.h"

#define STRANGER 2500010202U

static const struct passwd *nobody(void)
{
    const struct passwd *entry = getpwnam("nobody");

    ck_assert_ptr_nonnull(entry);
    return entry;
}

static struct trial run_as_owner(const char *def)
{
    return trial_run_request((struct run_request){.owner = nobody()->pw_uid, .def = def});
}

START_TEST(job_has_nothing_but_its_users_identity)
{
    const char *command = "grep -E '^([UG]id|CapPrm)' /proc/self/status; echo $USER >/dev/stdout; "
                          "test \"$(id -G)\" = \"$(id -G nobody)\" && ls /proc/self/fd";
    unsigned uid = nobody()->pw_uid, gid = nobody()->pw_gid;
    const char *want = rig_printf("Uid:\t%u\t%u\t%u\t%u\nGid:\t%u\t%u\t%u\t%u\n"
                                  "CapPrm:\t0000000000000000\nnobody\n0\n1\n2\n3\n",
                                  uid, uid, uid, uid, gid, gid, gid, gid);
    struct run_request helper = {.task = TASK_HELPER, .owner = uid, .def = DEF("command", command)};

    ck_assert_str_eq(trial_output(DEF("command", command, "user", "nobody")), want);
    ck_assert_str_eq(trial_output(DEF("command", command, "user", rig_printf("%u", uid))), want);
    ck_assert_str_eq(run_as_owner(DEF("command", command)).output, want);
    ck_assert_str_eq(run_as_owner(DEF("command", command, "user", "nobody")).output, want);
    ck_assert_str_eq(trial_run_request(helper).output, want);
    assert_refused(run_as_owner(DEF("command", command, "user", "root")), "cannot run as \"root\"");
}
END_TEST

START_TEST(paths_are_opened_as_the_user)
{
    rig_write("private/vars", "A=1", 0600);
    assert_refused(run_as_owner(DEF("argv", "id", "env_file", "private/vars")), "denied");
    assert_refused(run_as_owner(DEF("argv", "id", "env_file", "/proc/self/fd/3")), "No such");
    ck_assert_int_eq(chmod(rig_path("private"), 0700), 0);
    assert_refused(run_as_owner(DEF("argv", "id", "workdir", rig_path("private"))), "denied");
}
END_TEST

START_TEST(user_cannot_reach_into_the_waiting_child)
{
    struct trial trial = trial_prepare(DEF("command", "exit 0", "user", "nobody"));
    const char *look = rig_printf("readlink /proc/%d/fd/3", trial_waiting_child(&trial));

    ck_assert_int_eq(trial_run(DEF("command", look, "user", "nobody")).status.exit_code, 1);
    ck_assert_int_eq(trial_run(DEF("command", look)).status.exit_code, 0);
}
END_TEST

START_TEST(only_roots_jobs_gain_priority_or_limits)
{
    rig_start((struct rig_template){.max_files = 100});
    assert_refused(run_as_owner(DEF("argv", "id", "nice", "-20")), "cannot set nice");
    assert_refused(run_as_owner(DEF("argv", "id", "ionice", "realtime")), "cannot set ionice");
    assert_refused(run_as_owner(DEF("argv", "id", "limits.nofile", "2000000000")), "limits.nofile");
    /* Root in a container often lacks this right itself. */
    if (setpriority(PRIO_PROCESS, 0, -1) == 0)
        ck_assert_str_eq(trial_output(DEF("argv", "nice", "nice", "-3", "user", "nobody")), "-3\n");
}
END_TEST

START_TEST(daemon_with_no_passwd_entry_runs_only_as_itself)
{
    rig_start((struct rig_template){.uid = STRANGER});
    ck_assert_str_eq(trial_output(DEF("command", "echo $USER $HOME $PWD", "workdir", "")),
                     "2500010202 / /\n");
    ck_assert_str_eq(trial_output(DEF("command", "id -u", "user", "2500010202")), "2500010202\n");
    ASSERT_HAS(trial_error(DEF("argv", "id", "user", "root")), "does not run as root");
    assert_refused(run_as_owner(DEF("argv", "id")), "does not run as root");
}
END_TEST

START_TEST(failed_fork_reads_as_a_supervisor_that_has_gone)
{
    struct rlimit before;

    getrlimit(RLIMIT_NPROC, &before);
    setrlimit(RLIMIT_NPROC, &(struct rlimit){1, before.rlim_max});
    const struct rig_template *template = rig_start((struct rig_template){.uid = STRANGER + 2});
    for (int i = 0; i < 2; i++) {
        struct trial trial =
            trial_send(rig_request((struct run_request){.def = DEF("argv", "id")}));
        ck_assert_int_eq(trial_hear(&trial), SUPERVISOR_GONE);
    }
    ck_assert(!rig_process_has_ended(template->pid));
    /* LeakSanitizer would need a thread at its exit. */
    kill(template->pid, SIGKILL);
    setrlimit(RLIMIT_NPROC, &before);
}
END_TEST

START_TEST(containers_home_is_not_another_users)
{
    setenv("HOME", "/daemon", 1);
    rig_start((struct rig_template){.container = true});
    ck_assert_str_eq(trial_output(DEF("command", "printf $HOME", "user", "nobody")),
                     nobody()->pw_dir);
}
END_TEST

START_TEST(container_shares_nothing_with_other_owners)
{
    char byte;

    setenv("SECRET", "token", 1);
    const struct rig_template *template = rig_start((struct rig_template){.container = true});
    ck_assert_str_eq(run_as_owner(DEF("command", "echo \"[$SECRET]\"")).output, "[]\n");
    ck_assert_int_lt(read(template->out, &byte, 1), 1);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = rig_case(suite, "users");

    if (geteuid() != 0)
        suite_skip("running as other users needs root");
    tcase_add_test(tcase, job_has_nothing_but_its_users_identity);
    tcase_add_test(tcase, paths_are_opened_as_the_user);
    tcase_add_test(tcase, user_cannot_reach_into_the_waiting_child);
    tcase_add_test(tcase, only_roots_jobs_gain_priority_or_limits);
    tcase_add_test(tcase, daemon_with_no_passwd_entry_runs_only_as_itself);
    tcase_add_test(tcase, failed_fork_reads_as_a_supervisor_that_has_gone);
    tcase_add_test(tcase, containers_home_is_not_another_users);
    tcase_add_test(tcase, container_shares_nothing_with_other_owners);
}
