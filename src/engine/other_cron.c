#include "engine/other_cron.h"

#include <strings.h>

#include "base/mem.h"
#include "job/def.h"

static const char *const directories[] = {"/etc/cron.daily", "/etc/cron.weekly",
                                          "/etc/cron.monthly", "/etc/cron.yearly"};

/* The history keeps these reasons, and they are told from others by their text. */
static const char left_to_anacron[] = "anacron is installed, and /etc/anacrontab is left to it";
static const char run_by_cron[] = "another cron daemon is running, and runs this directory";
static const char run_by_crontab[] = "the same directory is run from the system's crontab";

/* When a job runs one of `directories`. Each condition has its own group of bits in `periodic`. */
enum periodic_condition {
    PERIODIC_ALWAYS,
    PERIODIC_UNLESS_PROGRAM, /* Debian's lines test for the anacron program */
    PERIODIC_UNLESS_SCRIPT,  /* and cronie's for its hourly script */
    PERIODIC_ANACRONTAB,
};

bool other_cron_has_jobs(const char *crontab, bool under_systemd)
{
    for (const char *line = crontab; *(line += strspn(line, " \t\r\n"));) {
        size_t len = strcspn(line, "\n");
        if (strchr("0123456789*@~-", *line) &&
            !(under_systemd && memmem(line, len, SYSTEMD_BOOTED, strlen(SYSTEMD_BOOTED))))
            return true;
        line += len;
    }
    return false;
}

const char *other_cron_tell_cron(const struct other_cron_host *host)
{
    static const char *const sentences[] = {
        [OTHER_CRON_BUSYBOX] = "another cron daemon is running (busybox's), and the crontabs in "
                               "/var/spool/cron/crontabs are left to it; stop it to have aecrond "
                               "run them",
        [OTHER_CRON_CLASSIC] = "another cron daemon is running, and the system's crontabs are left "
                               "to it; stop it to have aecrond run them",
        [OTHER_CRON_SYSTEMD] =
            "systemd-cron is enabled, and the system's crontabs and anacrontab are left to it; to "
            "have aecrond run them: systemctl disable --now cron.target",
    };

    return sentences[host->running];
}

const char *other_cron_tell_anacron(const struct other_cron_host *host)
{
    return host->has_anacron ? left_to_anacron : NULL;
}

bool other_cron_leaves_boot(const struct other_cron_host *host)
{
    return !host->ran_boot_jobs &&
           (host->running == OTHER_CRON_NONE || host->running == OTHER_CRON_BUSYBOX);
}

/* The directory itself, and not a script in it or a longer name. */
static bool names_directory(const char *command, const char *directory)
{
    for (const char *at = command; (at = strstr(at, directory));) {
        at += strlen(directory);
        if (strchr(" \t;&|)<>\"'", at[strspn(at, "/")]))
            return true;
    }
    return false;
}

/* A bit for each of `directories` whose scripts the job runs. Users' crontabs do not count. */
static unsigned directories_run(enum cron_file file, const char *def)
{
    bool counts = file == CRON_FILE_SYSTEM || file == CRON_FILE_ANACRONTAB;
    const char *command = counts ? def_get(def, FIELD_COMMAND) : NULL;
    unsigned run = 0;

    if (!command || !strstr(command, "run-parts"))
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
        run |= names_directory(command, directories[i]) ? 1U << i : 0;
    return run;
}

/* Of a job that runs one of `directories`. */
static enum periodic_condition condition_of(enum cron_file file, const char *def)
{
    const char *command = def_get(def, FIELD_COMMAND);

    if (file == CRON_FILE_ANACRONTAB)
        return PERIODIC_ANACRONTAB;
    if (strstr(command, "0anacron"))
        return PERIODIC_UNLESS_SCRIPT;
    return strstr(command, ANACRON_PROGRAM) ? PERIODIC_UNLESS_PROGRAM : PERIODIC_ALWAYS;
}

unsigned other_cron_periodic(enum cron_file file, const char *def)
{
    unsigned run = directories_run(file, def);

    return run ? run << condition_of(file, def) * ARRAY_SIZE(directories) : 0;
}

bool other_cron_depends_on_anacron(enum cron_file file, const char *def)
{
    return file == CRON_FILE_ANACRONTAB || directories_run(file, def) != 0;
}

bool other_cron_are_twins(unsigned periodic, unsigned other)
{
    const unsigned size = ARRAY_SIZE(directories);
    unsigned run = MAX(periodic, other) >> PERIODIC_ANACRONTAB * size;
    unsigned line = MIN(periodic, other);

    for (enum periodic_condition condition = 0; condition < PERIODIC_ANACRONTAB; condition++) {
        if (run && line == run << condition * size)
            return true;
    }
    return false;
}

bool other_cron_was_left_to_anacron(const char *reason)
{
    return reason && strcmp(reason, left_to_anacron) == 0;
}

/* A line that aecrond starts while anacron is installed ends at its test, so a start proves
 * nothing.
 */
enum twin_fate other_cron_twin_fate(enum cron_file file, const char *reason)
{
    if (file == CRON_FILE_ANACRONTAB)
        return reason && strcmp(reason, run_by_crontab) == 0 ? TWIN_GAVE_WAY : TWIN_RAN;
    return reason && strcmp(reason, run_by_cron) == 0 ? TWIN_RAN : TWIN_GAVE_WAY;
}

/* Is each directory in `run` run by some job on this condition? */
static bool are_run(const struct other_cron_host *host, unsigned run,
                    enum periodic_condition condition)
{
    return run && (host->periodic >> condition * ARRAY_SIZE(directories) & run) == run;
}

/* Would another cron, on this condition, get as far as the directory? */
static bool passes_test(const struct other_cron_host *host, enum periodic_condition condition)
{
    return condition == PERIODIC_UNLESS_PROGRAM
               ? !host->has_anacron
               : condition == PERIODIC_ALWAYS || !host->has_anacron_script;
}

/* A line that would give way to anacron also gives way to the anacrontab that aecrond reads, since
 * only the anacrontab catches up on a host that is off at the hour. */
static const char *judge_crontab(const struct other_cron_host *host, enum twin_fate twin,
                                 enum cron_file file, const char *def)
{
    const char *schedule = def_get(def, FIELD_SCHEDULE);
    unsigned run = directories_run(file, def);

    if (host->running == OTHER_CRON_CLASSIC && run && passes_test(host, condition_of(file, def)))
        return run_by_cron;
    if (host->running == OTHER_CRON_CLASSIC ||
        (host->running == OTHER_CRON_BUSYBOX && file == CRON_FILE_DEBIAN_SPOOL))
        return other_cron_tell_cron(host);
    if (host->ran_boot_jobs && schedule && strcasecmp(schedule, "@reboot") == 0)
        return "another cron daemon has run the @reboot jobs of this boot";
    if (are_run(host, run, PERIODIC_ANACRONTAB) && twin != TWIN_GAVE_WAY &&
        condition_of(file, def) != PERIODIC_ALWAYS && !host->has_anacron)
        return "the same directory is run from /etc/anacrontab, which catches up after downtime";
    return NULL;
}

/* Another cron does not know that aecrond reads the anacrontab. Where anacron is not installed, it
 * runs the lines that test for anacron, so the anacrontab must give way to those too. */
static const char *judge_anacrontab(const struct other_cron_host *host, struct other_cron_day day,
                                    const char *def)
{
    unsigned run = directories_run(CRON_FILE_ANACRONTAB, def);
    bool unless_anacron = are_run(host, run, PERIODIC_UNLESS_PROGRAM) ||
                          (are_run(host, run, PERIODIC_UNLESS_SCRIPT) && !host->has_anacron_script);

    if (host->has_anacron)
        return other_cron_tell_anacron(host);
    if (day.is_stamped)
        return "its timestamp in " ANACRON_SPOOL " says that it has run today";
    if (are_run(host, run, PERIODIC_ALWAYS) || day.twin == TWIN_RAN ||
        (unless_anacron && host->running == OTHER_CRON_CLASSIC && day.twin == TWIN_UNDECIDED))
        return run_by_crontab;
    return NULL;
}

const char *other_cron_judge(const struct other_cron_host *host, struct other_cron_day day,
                             enum cron_file file, const char *def)
{
    if (file == CRON_FILE_OURS)
        return NULL;
    if (host->running == OTHER_CRON_SYSTEMD)
        return other_cron_tell_cron(host);
    return file == CRON_FILE_ANACRONTAB ? judge_anacrontab(host, day, def)
                                        : judge_crontab(host, day.twin, file, def);
}
