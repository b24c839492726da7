/* PAM sessions, under rules that only the test sees. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "rig.h"

#define PERMIT "auth required pam_permit.so\naccount required pam_permit.so\n"

/* From here on, and for this process and its children alone, /etc/pam.d is `directory`. */
static bool replace_pam_rules(const char *directory)
{
    return unshare(CLONE_NEWNS) == 0 && mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount(directory, "/etc/pam.d", NULL, MS_BIND, NULL) == 0;
}

static bool can_test_pam(void)
{
    int status = 1;
#ifdef HAVE_PAM
    pid_t child = fork();

    if (child == 0)
        _exit(!replace_pam_rules("/etc/pam.d"));
    waitpid(child, &status, 0);
#endif
    return status == 0;
}

static void use_pam_rules(const char *rules)
{
    rig_write("pam/aecron", rules, 0644);
    ck_assert(replace_pam_rules(rig_path("pam")));
}

START_TEST(pam_can_refuse_jobs_probes_and_deliveries_that_name_a_user)
{
    struct run_request request = {.def =
                                      DEF("argv", "id", "require.command", "id", "user", "nobody")};

    use_pam_rules("account required pam_deny.so\n");
    assert_refused(trial_run_request(request), "PAM refused the account \"nobody\"");
    request.task = TASK_PROBE;
    assert_refused(trial_run_request(request), "PAM refused the account \"nobody\"");
    request.task = TASK_HELPER;
    assert_refused(trial_run_request(request), "PAM refused the account \"nobody\"");
    request.task = TASK_OWN_HELPER;
    ck_assert_int_eq(trial_run_request(request).status.exit_code, 0);
    ck_assert_str_eq(trial_output(DEF("command", "id -u")), "0\n");
    ASSERT_HAS(trial_error(DEF("command", "id", "user", "root")), "refused the account \"root\"");
    rig_write("pam/aecron", PERMIT "session required pam_deny.so\n", 0644);
    ASSERT_HAS(trial_error(request.def), "PAM refused a session");
}
END_TEST

START_TEST(pam_session_surrounds_the_job)
{
    const char *here = rig_path("");

    rig_write("env.conf", "A DEFAULT=pam\nB DEFAULT=pam\n", 0644);
    rig_write("limits.conf", "nobody - nofile 77\nnobody soft fsize 4\n", 0644);
    rig_write("note", rig_printf("#!/bin/sh\necho $$ >%s/$PAM_TYPE\n", here), 0755);
    use_pam_rules(rig_printf(PERMIT "session required pam_env.so readenv=0 conffile=%s/env.conf\n"
                                    "session required pam_limits.so conf=%s/limits.conf\n"
                                    "session required pam_exec.so %s/note\n",
                             here, here, here));
    const char *output =
        trial_output(DEF("command", "seq 5000; echo $A $B; ulimit -n; ls *_session", "env", "B=job",
                         "user", "nobody"));
    ASSERT_HAS(output, "pam job\n77\nopen_session\n");
    ck_assert_int_gt(rig_read_pid("close_session"), 0);
}
END_TEST

/* SIGALRM stands in for the minute that the supervisor would wait. */
static const struct {
    int signal;
    enum end_cause end_cause;
} ways_out[] = {{SIGTERM, END_STOPPED}, {SIGALRM, END_ERROR}};

START_TEST(pam_module_that_hangs_is_abandoned)
{
    rig_write("hang", rig_printf("#!/bin/sh\necho $$ >%s\nexec sleep 100\n", rig_path("pid")),
              0755);
    use_pam_rules(rig_printf("account required pam_exec.so %s\n", rig_path("hang")));
    struct trial trial = trial_prepare(DEF("argv", "id", "user", "nobody"));
    pid_t module = rig_read_pid("pid");

    trial_go(&trial);
    kill(trial_supervisor(&trial), ways_out[_i].signal);
    trial_finish(&trial);
    kill(module, SIGKILL);
    ck_assert_int_eq(trial.status.end_cause, ways_out[_i].end_cause);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = rig_case(suite, "pam");

    if (geteuid() != 0 || !can_test_pam())
        suite_skip("this needs root, mount namespaces and a build with PAM");
    tcase_add_test(tcase, pam_can_refuse_jobs_probes_and_deliveries_that_name_a_user);
    tcase_add_test(tcase, pam_session_surrounds_the_job);
    suite_add_table(tcase, pam_module_that_hangs_is_abandoned, ways_out);
}
