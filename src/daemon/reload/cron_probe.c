/* Debian's cron and cronie do not start without their pid file, and busybox's crond writes one as
 * distributions build it. A search of /proc would be slow, and would be wrong: it also finds the
 * crons of containers, and the children that a stopped cron has left waiting for their jobs. */
#include "daemon/reload/other_cron.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "config/spool.h"
#include "sys/file.h"

#define ANACRON "/usr/sbin/anacron"
#define ANACRON_SCRIPT "/etc/cron.hourly/0anacron"

/* systemd-cron has no process of its own. */
#define SYSTEMD_BOOTED "/run/systemd/system"
#define SYSTEMD_CRON_ENABLED "/etc/systemd/system/multi-user.target.wants/cron.target"

/* A thousand jobs of one slot share one look. */
#define LOOK_FRESH_MS 50

static const char *const pidfiles[] = {"/run/crond.pid", "/run/cron.pid", "/var/run/crond.pid"};
static const char *const boot_markers[] = {"/run/crond.reboot", "/run/cron.reboot"};
static const char *const directories[] = {"/etc/cron.daily", "/etc/cron.weekly",
                                          "/etc/cron.monthly", "/etc/cron.yearly"};

enum rival {
    RIVAL_NONE,
    RIVAL_BUSYBOX, /* it reads SPOOL_DEBIAN alone */
    RIVAL_CRON,
    RIVAL_SYSTEMD, /* it reads the anacrontab too */
};

/* When a job runs one of `directories`. Each has its own group of bits in
 * `daemon->rival.directories`. */
enum claim {
    CLAIM_ALWAYS,
    CLAIM_UNLESS_PROGRAM, /* Debian's lines test for ANACRON */
    CLAIM_UNLESS_SCRIPT,  /* and cronie's for ANACRON_SCRIPT */
    CLAIM_ANACRONTAB,
};

/* After an upgrade the name has something appended, such as " (deleted)". */
static bool is_called(const char *program, const char *name)
{
    return text_starts_with(program, name) && !isalnum((unsigned char)program[strlen(name)]);
}

/* Every applet is the same program, but crond moves into the directory that it serves. */
static bool works_in_spool(long pid)
{
    struct stat here, spool;
    char path[64];

    snprintf(path, sizeof(path), "/proc/%ld/cwd", pid);
    return stat(path, &here) == 0 && stat(SPOOL_DEBIAN, &spool) == 0 &&
           here.st_dev == spool.st_dev && here.st_ino == spool.st_ino;
}

/* Debian's cron leaves its pid file behind, so the pid may be anybody's by now. A process chooses
 * its own name, and the files in its directory of /proc turn root's when it stops being dumpable.
 * The directory's owner and the program are what a user cannot choose together. */
static enum rival identify(long pid)
{
    char path[64], target[PATH_MAX] = "";
    struct stat info;

    snprintf(path, sizeof(path), "/proc/%ld", pid);
    if (stat(path, &info) < 0 || info.st_uid != 0)
        return RIVAL_NONE;
    snprintf(path, sizeof(path), "/proc/%ld/exe", pid);
    /* Where a security module hides the program, the pid file is believed. */
    if (readlink(path, target, sizeof(target) - 1) < 0)
        return errno == EACCES ? RIVAL_CRON : RIVAL_NONE;
    const char *slash = strrchr(target, '/'), *program = slash ? slash + 1 : target;
    if (is_called(program, "cron") || is_called(program, "crond"))
        return RIVAL_CRON;
    return is_called(program, "busybox") && works_in_spool(pid) ? RIVAL_BUSYBOX : RIVAL_NONE;
}

static enum rival find_rival(struct daemon *daemon)
{
    struct mono now = aeMonoNow(daemon->loop);
    char line[32];

    if (!daemon->settings.system_crontabs)
        return RIVAL_NONE;
    if (now.ms - daemon->rival.checked.ms > LOOK_FRESH_MS) {
        daemon->rival.checked = now;
        daemon->rival.running =
            access(SYSTEMD_BOOTED, F_OK) == 0 && access(SYSTEMD_CRON_ENABLED, F_OK) == 0
                ? RIVAL_SYSTEMD
                : RIVAL_NONE;
        for (size_t i = 0; i < ARRAY_SIZE(pidfiles) && !daemon->rival.running; i++) {
            if (file_read_line(pidfiles[i], line, sizeof(line)))
                daemon->rival.running = identify(strtol(line, NULL, 10));
        }
    }
    return daemon->rival.running;
}

const char *other_cron_cron(struct daemon *daemon)
{
    static const char *const sentences[] = {
        [RIVAL_BUSYBOX] =
            "another cron daemon is running (busybox's), and the crontabs in " SPOOL_DEBIAN
            " are left to it; stop it to have aecrond run them",
        [RIVAL_CRON] = "another cron daemon is running, and the system's crontabs are left to it; "
                       "stop it to have aecrond run them",
        [RIVAL_SYSTEMD] =
            "systemd-cron is enabled, and the system's crontabs and anacrontab are left to it; to "
            "have aecrond run them: systemctl disable --now cron.target",
    };

    return sentences[find_rival(daemon)];
}

/* cron leaves its marker empty. Ours can outlast a start, in a container. */
void other_cron_settle_boot(struct daemon *daemon)
{
    struct error ignored;
    struct stat info;

    if (!daemon->settings.system_crontabs || !daemon->is_root)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(boot_markers); i++)
        daemon->rival.had_boot |= stat(boot_markers[i], &info) == 0 && info.st_size == 0;
    for (size_t i = 0;
         i < ARRAY_SIZE(boot_markers) && !daemon->rival.had_boot && find_rival(daemon) < RIVAL_CRON;
         i++)
        file_replace(boot_markers[i], "aecrond\n", strlen("aecrond\n"),
                     (struct file_owner){0644, -1U, -1U}, &ignored);
}

const char *other_cron_anacron(struct daemon *daemon)
{
    if (!daemon->settings.system_crontabs || access(ANACRON, X_OK) < 0)
        return NULL;
    return "anacron is installed, and /etc/anacrontab is left to it";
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

/* A bit for each of `directories` whose scripts the job runs. */
static unsigned directories_run(const char *def)
{
    const char *command = def_get(def, FIELD_COMMAND);
    unsigned run = 0;

    if (!command || !strstr(command, "run-parts"))
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
        run |= names_directory(command, directories[i]) ? 1U << i : 0;
    return run;
}

static enum claim claim_of(const struct source *source, const char *def)
{
    const char *command = def_get(def, FIELD_COMMAND);

    if (source->format == FORMAT_ANACRONTAB)
        return CLAIM_ANACRONTAB;
    if (strstr(command, "0anacron"))
        return CLAIM_UNLESS_SCRIPT;
    return strstr(command, ANACRON) ? CLAIM_UNLESS_PROGRAM : CLAIM_ALWAYS;
}

unsigned other_cron_directories_run_by(const struct source *source, const char *def)
{
    unsigned run = source->system && source->format != FORMAT_CRONTAB ? directories_run(def) : 0;

    return run ? run << claim_of(source, def) * ARRAY_SIZE(directories) : 0;
}

static bool is_claimed(const struct daemon *daemon, unsigned run, enum claim claim)
{
    return run && (daemon->rival.directories >> claim * ARRAY_SIZE(directories) & run) == run;
}

/* A line that would stand back for anacron stands back for our anacrontab too, since only that
 * catches up on a host that is off at the hour. */
static const char *veto_crontab(struct daemon *daemon, const struct source *source, const char *def)
{
    enum rival rival = find_rival(daemon);
    unsigned run = source->format == FORMAT_CRONTAB ? 0 : directories_run(def);

    if (rival == RIVAL_CRON || (rival && text_starts_with(source->path, SPOOL_DEBIAN "/")))
        return other_cron_cron(daemon);
    if (daemon->rival.had_boot && strcasecmp(def_get(def, FIELD_SCHEDULE), "@reboot") == 0)
        return "another cron daemon has run the @reboot jobs of this boot";
    if (is_claimed(daemon, run, CLAIM_ANACRONTAB) && claim_of(source, def) != CLAIM_ALWAYS &&
        !other_cron_anacron(daemon))
        return "the same directory is run from " SYSTEM_ANACRONTAB
               ", which catches up after downtime";
    return NULL;
}

/* Another cron knows nothing of that, and runs such a line if anacron is not there. */
static const char *veto_anacrontab(struct daemon *daemon, const char *def)
{
    unsigned run = directories_run(def);

    if (other_cron_anacron(daemon))
        return other_cron_anacron(daemon);
    bool unless_anacron =
        is_claimed(daemon, run, CLAIM_UNLESS_PROGRAM) ||
        (is_claimed(daemon, run, CLAIM_UNLESS_SCRIPT) && access(ANACRON_SCRIPT, F_OK) < 0);
    if (is_claimed(daemon, run, CLAIM_ALWAYS) ||
        (unless_anacron && find_rival(daemon) == RIVAL_CRON))
        return "the same directory is run from the system's crontab";
    return NULL;
}

const char *other_cron_veto(struct daemon *daemon, const struct entry *entry)
{
    const struct source *source = entry->inherits ? NULL : sources_get(daemon, entry->source);

    if (!source || !source->system)
        return NULL;
    if (find_rival(daemon) == RIVAL_SYSTEMD)
        return other_cron_cron(daemon);
    return source->format == FORMAT_ANACRONTAB ? veto_anacrontab(daemon, entry_def(entry))
                                               : veto_crontab(daemon, source, entry_def(entry));
}
