#include "engine/other_cron.h"

#include "job/def.h"
#include "unit/reload/cases.h"

#define DAILY "run-parts /etc/cron.daily"
#define DEBIAN_DAILY "test -x /usr/sbin/anacron || { cd / && " DAILY "; }"
#define CRONIE_DAILY "[ ! -f /etc/cron.hourly/0anacron ] && " DAILY

static const char *define(struct draft *draft, const char *schedule, const char *command)
{
    draft_clear(draft);
    draft_put(draft, FIELD_SCHEDULE, schedule);
    draft_put(draft, FIELD_COMMAND, command);
    return draft_def(draft);
}

static const struct {
    struct other_cron_host host;
    enum cron_file file;
    const char *schedule, *want; /* in the reason; NULL if aecrond runs the job */
} jobs[] = {
    {{0}, CRON_FILE_SYSTEM, "@daily", NULL},
    {{.running = OTHER_CRON_SYSTEMD}, CRON_FILE_OURS, "@daily", NULL},
    {{.running = OTHER_CRON_SYSTEMD}, CRON_FILE_ANACRONTAB, "@daily", "systemd-cron"},
    {{.running = OTHER_CRON_CLASSIC}, CRON_FILE_RED_HAT_SPOOL, "@daily", "another cron"},
    {{.running = OTHER_CRON_CLASSIC}, CRON_FILE_ANACRONTAB, "@daily", NULL},
    {{.running = OTHER_CRON_BUSYBOX}, CRON_FILE_DEBIAN_SPOOL, "@daily", "busybox"},
    {{.running = OTHER_CRON_BUSYBOX}, CRON_FILE_SYSTEM, "@daily", NULL},
    {{.ran_boot_jobs = true}, CRON_FILE_SYSTEM, "@reboot", "@reboot jobs"},
    {{.ran_boot_jobs = true}, CRON_FILE_SYSTEM, "@daily", NULL},
    {{.has_anacron = true}, CRON_FILE_ANACRONTAB, "@daily", "anacron is installed"},
    {{.has_anacron = true}, CRON_FILE_SYSTEM, "@daily", NULL},
};

START_TEST(a_job_is_left_to_the_cron_that_reads_its_file)
{
    struct draft draft = {0};
    const char *got = other_cron_judge(&jobs[_i].host, (struct other_cron_day){0}, jobs[_i].file,
                                       define(&draft, jobs[_i].schedule, "true"));

    ck_assert_msg(jobs[_i].want ? got && strstr(got, jobs[_i].want) : !got, "got %s",
                  got ? got : "no reason");
    draft_destroy(&draft);
}
END_TEST

/* The anacrontab runs /etc/cron.daily, and /etc/crontab has `line`. */
static const struct {
    struct other_cron_host host;
    const char *line;
    bool runs_line, runs_anacrontab;
} dailies[] = {
    {{0}, DAILY, true, false},
    {{0}, DEBIAN_DAILY, false, true},
    {{0}, CRONIE_DAILY, false, true},
    {{0}, DAILY "/logrotate", true, true},
    {{0}, DAILY ".d", true, true},
    {{.has_anacron = true}, DEBIAN_DAILY, true, false},
    {{.running = OTHER_CRON_CLASSIC}, DEBIAN_DAILY, false, false},
    {{.running = OTHER_CRON_CLASSIC}, CRONIE_DAILY, false, false},
    {{.running = OTHER_CRON_CLASSIC, .has_anacron_script = true}, CRONIE_DAILY, false, true},
};

START_TEST(a_periodic_directory_is_run_from_one_place)
{
    struct other_cron_host host = dailies[_i].host;
    struct draft drafts[2] = {0};
    const char *line = define(&drafts[0], "@daily", dailies[_i].line);
    const char *anacron = define(&drafts[1], "@daily", DAILY);

    host.periodic = other_cron_periodic(CRON_FILE_SYSTEM, line) |
                    other_cron_periodic(CRON_FILE_ANACRONTAB, anacron);
    ck_assert_int_eq(!other_cron_judge(&host, (struct other_cron_day){0}, CRON_FILE_SYSTEM, line),
                     dailies[_i].runs_line);
    ck_assert_int_eq(
        !other_cron_judge(&host, (struct other_cron_day){0}, CRON_FILE_ANACRONTAB, anacron),
        dailies[_i].runs_anacrontab);
    ck_assert_uint_eq(other_cron_periodic(CRON_FILE_DEBIAN_SPOOL, line), 0);
    draft_destroy(&drafts[0]);
    draft_destroy(&drafts[1]);
}
END_TEST

/* Each bit of `_i` is one choice. A cron that starts after the anacrontab's job has run cannot be
 * kept from running its line. */
START_TEST(a_directory_runs_once_on_the_day_that_cron_starts_or_stops)
{
    struct draft drafts[2] = {0};
    const char *line = define(&drafts[0], "@daily", _i & 1 ? DEBIAN_DAILY : CRONIE_DAILY);
    const char *anacron = define(&drafts[1], "@daily", DAILY);
    unsigned bits[] = {other_cron_periodic(CRON_FILE_SYSTEM, line),
                       other_cron_periodic(CRON_FILE_ANACRONTAB, anacron)};
    struct other_cron_day day = {0};
    bool line_is_first = _i & 2, cron_starts = _i & 4;
    int runs = 0;

    for (int turn = 0; turn < 2; turn++) {
        bool is_line = line_is_first == (turn == 0), has_cron = cron_starts == (turn == 1);
        struct other_cron_host host = {.running = has_cron ? OTHER_CRON_CLASSIC : OTHER_CRON_NONE,
                                       .periodic = bits[0] | bits[1]};
        const char *reason = is_line ? other_cron_judge(&host, day, CRON_FILE_SYSTEM, line)
                                     : other_cron_judge(&host, day, CRON_FILE_ANACRONTAB, anacron);
        runs += !reason + (is_line && has_cron);
        day.twin = other_cron_twin_fate(is_line ? CRON_FILE_SYSTEM : CRON_FILE_ANACRONTAB, reason);
    }
    ck_assert_int_eq(runs, cron_starts && !line_is_first ? 2 : 1);
    ck_assert(other_cron_are_twins(bits[0], bits[1]) && other_cron_are_twins(bits[1], bits[0]));
    ck_assert(!other_cron_are_twins(bits[0] << 1, bits[1]));
    ck_assert(!other_cron_are_twins(bits[1], bits[1]));
    draft_destroy(&drafts[0]);
    draft_destroy(&drafts[1]);
}
END_TEST

void add_other_cron_cases(Suite *suite)
{
    TCase *tcase = suite_case(suite, "other cron");

    suite_add_table(tcase, a_job_is_left_to_the_cron_that_reads_its_file, jobs);
    suite_add_table(tcase, a_periodic_directory_is_run_from_one_place, dailies);
    tcase_add_loop_test(tcase, a_directory_runs_once_on_the_day_that_cron_starts_or_stops, 0, 8);
}
