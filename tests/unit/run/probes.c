/* TASK_PROBE and TASK_LOOKUP. */
#include "cases.h"
#include "rig.h"
#include "run/require.h"

static const struct {
    const char *files; /* SUPPLY/ATTRIBUTE=VALUE ... */
    bool mains;
} hosts[] = {
    {"", true},
    {"mouse/type=Battery mouse/scope=Device mouse/status=Discharging", true},
    {"usb/type=USB usb/online=0 mouse/type=Battery mouse/scope=Device", true},
    {"AC/type=Mains AC/online=0 BAT/type=Battery BAT/present=0", true},
    {"AC/type=Mains AC/online=1 BAT/type=Battery BAT/status=Discharging", true},
    {"AC/type=Mains AC/online=0 usb/type=USB usb/online=2 BAT/type=Battery", true},
    {"BAT/type=Battery BAT/status=Charging", true},
    {"AC/type=Mains AC/online=0 BAT/type=Battery BAT/status=Unknown", false},
    {"BAT/type=Battery BAT/status=Discharging", false},
    {"ups/type=UPS ups/status=Discharging", false},
};

START_TEST(mains_is_told_from_battery)
{
    struct job job = {.require.ac_power = true};
    struct error why = {0};
    char *rest = (char *)rig_printf("%s", hosts[_i].files);

    for (char *value; (value = strsep(&rest, " ")) && *value;) {
        const char *name = strsep(&value, "=");
        rig_write(rig_printf("power/%s", name), rig_printf("%s\n", value), 0644);
    }
    ck_assert(require_host(&job, rig_path("power"), "", &why) == hosts[_i].mains);
    ck_assert_str_eq(why.text, hosts[_i].mains ? "" : "the host is on battery");
}
END_TEST

START_TEST(load_is_that_of_the_last_minute)
{
    struct job job = {.require.max_load = 3200};
    struct error why;

    rig_write("load", "3.20 9.00 9.00 1/100 42\n", 0644);
    ck_assert(require_host(&job, "", rig_path("load"), &why));
    job.require.max_load = 1500;
    ck_assert(!require_host(&job, "", rig_path("load"), &why));
    ck_assert_str_eq(why.text, "the load is 3.2, over 1.5");
    ck_assert(!require_host(&job, "", rig_path("gone"), &why));
    ASSERT_HAS(why.text, "cannot read the load");
}
END_TEST

static const struct {
    const char *command;
    int exit_code;
    const char *message;
} conditions[] = {
    {"", 0, ""},
    {"sleep 0.02; test $A = 1 && test -e here && ! read x", 0, ""},
    {"false", 1, "require.command exited with 1"},
    {"kill -9 $$", -1, "require.command was ended by signal 9"},
    {"PATH=; missing", 127,
     "require.command exited with 127; a command was not found in PATH=" JOB_DEFAULT_PATH
     ", or a script's #! line is wrong or ends in CRLF"},
};

START_TEST(probe_runs_the_condition_in_the_jobs_surroundings)
{
    rig_write("here", "", 0644);
    struct trial trial = trial_run_request((struct run_request){
        .task = TASK_PROBE,
        .def = DEF("argv", "mkdir", "argv", "ran", "env", "A=1", "stdin", "x\n", "timeout", "1ms",
                   "require.max_load", "100000", "require.command", conditions[_i].command),
    });

    ck_assert_int_eq(trial.status.exit_code, conditions[_i].exit_code);
    ck_assert_str_eq(trial.status.message, conditions[_i].message);
    ck_assert(!rig_exists("ran"));
}
END_TEST

static const struct {
    const char *user;
    int exit_code;
    const char *message;
} lookups[] = {
    {"root", 0, "0 root"},
    {"0", 0, "0 root"},
    {"no-such-user-here", 1, "there is no user \"no-such-user-here\" on this host"},
    {"4294967295", 1, "there is no user \"4294967295\" on this host"},
    {"4294967296", 1, "there is no user \"4294967296\" on this host"},
    {"2500010203", 1, "no user has the uid 2500010203 on this host"},
};

START_TEST(lookup_gives_the_uid_and_name)
{
    struct trial trial = trial_run_request(
        (struct run_request){.task = TASK_LOOKUP, .def = DEF("user", lookups[_i].user)});

    ck_assert_int_eq(trial.status.exit_code, lookups[_i].exit_code);
    ck_assert_str_eq(trial.status.message, lookups[_i].message);
}
END_TEST

void add_probes(TCase *tcase)
{
    suite_add_table(tcase, mains_is_told_from_battery, hosts);
    tcase_add_test(tcase, load_is_that_of_the_last_minute);
    suite_add_table(tcase, probe_runs_the_condition_in_the_jobs_surroundings, conditions);
    suite_add_table(tcase, lookup_gives_the_uid_and_name, lookups);
}
