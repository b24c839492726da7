/* Debian's cron and cronie do not start without their pid file, and busybox's crond writes one as
 * distributions build it. A search of /proc would be slow, and would be wrong: it also finds the
 * crons of containers, and the children that a stopped cron has left waiting for their jobs. */
#include "daemon/reload/cron_probe.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "config/spool.h"
#include "sys/file.h"
#include "sys/identity.h"

#define ANACRON_SCRIPT "/etc/cron.hourly/0anacron"

/* systemd-cron has no process of its own. */
#define SYSTEMD_CRON_ENABLED "/etc/systemd/system/multi-user.target.wants/cron.target"

/* A thousand jobs of one slot share one look. */
#define LOOK_FRESH_MS 50

static const char *const pidfiles[] = {"/run/crond.pid", "/run/cron.pid", "/var/run/crond.pid"};
static const char *const boot_stamps[] = {"/run/crond.reboot", "/run/cron.reboot"};

struct cron_probe {
    struct database *database;
    struct file_tasks *file_tasks;
    const struct settings *settings;
    const struct sources *sources;
    struct periodic_set periodic;
    struct other_cron_host host;
    struct mono fresh_until; /* of `host.running` */
    struct error unloaded;   /* the problem if no other cron is running; empty for none */
};

/* After an upgrade the name has something appended, such as " (deleted)". */
static bool is_called(const char *program, const char *name)
{
    return text_starts_with(program, name) && !isalnum((unsigned char)program[strlen(name)]);
}

/* Every applet is the same program, but crond moves into the directory that it serves. */
static bool works_in_spool(long pid)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%ld/cwd", pid);
    return identity_is_at(identity_of_path(SPOOL_DEBIAN), path);
}

/* Debian's cron leaves its pid file behind, so the pid may be anybody's by now. A process chooses
 * its own name, and the files in its directory of /proc turn root's when it stops being dumpable.
 * The directory's owner and the program are what a user cannot choose together. */
static enum other_cron_kind identify(long pid)
{
    char path[64], target[PATH_MAX] = "";
    struct stat info;

    snprintf(path, sizeof(path), "/proc/%ld", pid);
    if (stat(path, &info) < 0 || info.st_uid != 0)
        return OTHER_CRON_NONE;
    snprintf(path, sizeof(path), "/proc/%ld/exe", pid);
    /* Where a security module hides the program, the pid file is believed. */
    if (readlink(path, target, sizeof(target) - 1) < 0)
        return errno == EACCES ? OTHER_CRON_CLASSIC : OTHER_CRON_NONE;
    const char *slash = strrchr(target, '/'), *program = slash ? slash + 1 : target;
    if (is_called(program, "cron") || is_called(program, "crond"))
        return OTHER_CRON_CLASSIC;
    return is_called(program, "busybox") && works_in_spool(pid) ? OTHER_CRON_BUSYBOX
                                                                : OTHER_CRON_NONE;
}

static enum other_cron_kind find_running(void)
{
    enum other_cron_kind kind = OTHER_CRON_NONE;
    char line[32];

    if (access(SYSTEMD_BOOTED, F_OK) == 0 && access(SYSTEMD_CRON_ENABLED, F_OK) == 0)
        return OTHER_CRON_SYSTEMD;
    for (size_t i = 0; i < ARRAY_SIZE(pidfiles) && kind == OTHER_CRON_NONE; i++) {
        if (file_read_line(pidfiles[i], line, sizeof(line)))
            kind = identify(strtol(line, NULL, 10));
    }
    return kind;
}

/* Few jobs depend on anacron, so it is looked for only `with_anacron`, and then afresh. */
static const struct other_cron_host *observe(struct cron_probe *probe, bool with_anacron)
{
    static const struct other_cron_host alone = {0};
    struct mono now = aeMonoNow(probe->database->engine->loop);

    if (!probe->settings->system_crontabs)
        return &alone;
    if (now.ms >= probe->fresh_until.ms) {
        probe->fresh_until.ms = now.ms + LOOK_FRESH_MS;
        probe->host.running = find_running();
    }
    if (with_anacron) {
        probe->host.has_anacron = access(ANACRON_PROGRAM, X_OK) == 0;
        probe->host.has_anacron_script = access(ANACRON_SCRIPT, F_OK) == 0;
    }
    return &probe->host;
}

static void on_run(void *context, const struct event *event)
{
    struct cron_probe *probe = context;

    periodic_stamp_run(&probe->periodic, probe->database->engine, probe->file_tasks, event);
}

struct cron_probe *cron_probe_new(struct database *database, const struct settings *settings,
                                  const struct sources *sources, struct file_tasks *file_tasks,
                                  struct events *events)
{
    struct cron_probe *probe = mem_zalloc(sizeof(*probe));

    *probe = (struct cron_probe){
        .database = database, .file_tasks = file_tasks, .settings = settings, .sources = sources};
    events_subscribe(events, EVENT_BIT(EVENT_RUN), on_run, probe);
    return probe;
}

void cron_probe_free(struct cron_probe *probe)
{
    if (probe)
        periodic_destroy(&probe->periodic);
    free(probe);
}

const char *cron_probe_cron(struct cron_probe *probe)
{
    if (*probe->unloaded.text && !probe->settings->system_crontabs)
        return find_running() == OTHER_CRON_NONE ? probe->unloaded.text : NULL;
    return other_cron_tell_cron(observe(probe, false));
}

const char *cron_probe_anacron(struct cron_probe *probe)
{
    return other_cron_tell_anacron(observe(probe, true));
}

const char *cron_probe_veto(struct cron_probe *probe, const struct entry *entry)
{
    enum cron_file file = source_cron_file(sources_get(probe->sources, entry->source));

    if (file == CRON_FILE_OURS)
        return NULL;
    const char *def = entry_def(entry);
    return other_cron_judge(observe(probe, other_cron_depends_on_anacron(file, def)),
                            periodic_today(&probe->periodic, probe->database, entry), file, def);
}

/* cron leaves its stamp file empty. aecrond writes its name there, because in a container the file
 * can outlast a start, and must not then pass for cron's. */
void cron_probe_settle_boot(struct cron_probe *probe)
{
    static const char name[] = "aecrond\n";
    struct error ignored;
    struct stat info;

    if (!probe->settings->system_crontabs || geteuid() != 0)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(boot_stamps); i++)
        probe->host.ran_boot_jobs |= stat(boot_stamps[i], &info) == 0 && info.st_size == 0;
    if (!other_cron_leaves_boot(observe(probe, false)))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(boot_stamps); i++)
        file_replace(boot_stamps[i], name, strlen(name), (struct file_owner){0644, -1U, -1U},
                     &ignored);
}

bool cron_probe_needs_cron(const char *crontab)
{
    return other_cron_has_jobs(crontab, access(SYSTEMD_BOOTED, F_OK) == 0);
}

void cron_probe_set_unloaded(struct cron_probe *probe, const char *place)
{
    probe->unloaded.text[0] = '\0';
    if (place)
        error_format(&probe->unloaded, 0,
                     "%s has jobs that nothing runs: system_crontabs is off, and no other cron "
                     "daemon is running; set \"system_crontabs: true\", start cron, or remove the "
                     "jobs",
                     place);
}

void cron_probe_set_periodic(struct cron_probe *probe, struct periodic_set *found)
{
    periodic_destroy(&probe->periodic);
    probe->periodic = *found;
    *found = (struct periodic_set){0};
    probe->host.periodic = probe->periodic.bits;
    if (probe->periodic.stamp_count && !observe(probe, true)->has_anacron)
        periodic_take_over(&probe->periodic, probe->database);
}
