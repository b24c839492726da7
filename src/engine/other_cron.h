/* other_cron.h - who runs a slot of the system's crontabs and anacrontab: aecrond, or another cron
 * or anacron on the same host? The daemon observes the host, and the answer follows from that. */
#pragma once

#include <stdbool.h>

enum other_cron_kind {
    OTHER_CRON_NONE,
    OTHER_CRON_BUSYBOX, /* it reads Debian's spool alone */
    OTHER_CRON_CLASSIC, /* Debian's cron or cronie */
    OTHER_CRON_SYSTEMD, /* it reads the anacrontab too */
};

/* Where a job comes from. */
enum cron_file {
    CRON_FILE_OURS, /* no other cron reads it */
    CRON_FILE_SYSTEM,
    CRON_FILE_DEBIAN_SPOOL,
    CRON_FILE_RED_HAT_SPOOL,
    CRON_FILE_ANACRONTAB,
};

struct other_cron_host {
    enum other_cron_kind running;
    bool ran_boot_jobs;      /* another cron has run the @reboot jobs of this boot */
    bool has_anacron;        /* the program */
    bool has_anacron_script; /* /etc/cron.hourly/0anacron */
    unsigned periodic;       /* the union of other_cron_periodic() over all jobs */
};

/* A directory such as /etc/cron.daily may have a job in a crontab and another in the anacrontab, at
 * two times of the day. cron can start or stop in between, so the later job goes by what became of
 * the earlier, its twin. */
enum twin_fate {
    TWIN_UNDECIDED, /* it has had no slot today, or there is no twin */
    TWIN_GAVE_WAY,
    TWIN_RAN, /* in aecrond or in another cron */
};

/* What has become of one job's work today. */
struct other_cron_day {
    bool is_stamped; /* anacron's timestamp for the job has today's date */
    enum twin_fate twin;
};

#define ANACRON_PROGRAM "/usr/sbin/anacron"
#define ANACRON_SPOOL "/var/spool/anacron"
#define SYSTEMD_BOOTED "/run/systemd/system"

/* Has this crontab a line that is a job? Under systemd, a line that tests for systemd does not
 * count: packages put such lines on hosts with no cron, and a timer does their work. */
bool other_cron_has_jobs(const char *crontab, bool under_systemd);

/* Bits that say which of /etc/cron.daily and its like this job runs, and on what condition. */
unsigned other_cron_periodic(enum cron_file file, const char *def);

/* Do `has_anacron` and `has_anacron_script` have a bearing on this job? */
bool other_cron_depends_on_anacron(enum cron_file file, const char *def);

/* Do these two values of other_cron_periodic() belong to twins? */
bool other_cron_are_twins(unsigned periodic, unsigned other);

/* The fate of a twin whose slot of today has this reason, which may be NULL. */
enum twin_fate other_cron_twin_fate(enum cron_file file, const char *reason);

/* Was a slot with this reason left to anacron? */
bool other_cron_was_left_to_anacron(const char *reason);

/* Each of these gives a constant sentence, or NULL. */

/* Why the slots of this job are not aecrond's to run. */
const char *other_cron_judge(const struct other_cron_host *host, struct other_cron_day day,
                             enum cron_file file, const char *def);

/* What is left to the cron that is running, and to anacron. */
const char *other_cron_tell_cron(const struct other_cron_host *host);
const char *other_cron_tell_anacron(const struct other_cron_host *host);

/* At a boot: are the @reboot jobs aecrond's, so that it must tell a cron that starts later? */
bool other_cron_leaves_boot(const struct other_cron_host *host);
