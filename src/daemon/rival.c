#include "daemon/rival.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/file.h"

/* Every cron daemon in common use writes one of these, also when it stays in the foreground. */
static const char *const pidfiles[] = {"/run/crond.pid", "/run/cron.pid", "/var/run/crond.pid"};
static const char *const cron_names[] = {"cron", "crond", "busybox"};
static const char *const folders[] = {"/etc/cron.daily", "/etc/cron.weekly", "/etc/cron.monthly",
                                      "/etc/cron.yearly"};

static bool is_cron(long pid)
{
    char path[64], line[256];
    struct stat info;

    snprintf(path, sizeof(path), "/proc/%ld/stat", pid);
    if (pid <= 0 || stat(path, &info) < 0 || info.st_uid != 0 ||
        !file_read_line(path, line, sizeof(line)))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(cron_names); i++) {
        snprintf(path, sizeof(path), "%ld (%s) ", pid, cron_names[i]);
        if (strncmp(line, path, strlen(path)) == 0)
            return line[strlen(path)] != 'Z';
    }
    return false;
}

const char *rival_cron(struct daemon *daemon)
{
    struct mono now = aeMonoNow(daemon->loop);
    char line[32];

    if (!daemon->settings.system_crontabs)
        return NULL;
    /* A thousand jobs of one slot share one look. */
    if (now.ms - daemon->rival.checked.ms > 50) {
        daemon->rival.checked = now;
        daemon->rival.running = false;
        for (size_t i = 0; i < ARRAY_SIZE(pidfiles); i++)
            daemon->rival.running |=
                file_read_line(pidfiles[i], line, sizeof(line)) && is_cron(strtol(line, NULL, 10));
    }
    return daemon->rival.running
               ? "another cron daemon is running, and the system's crontabs are left "
                 "to it; stop it to have aecrond run them"
               : NULL;
}

const char *rival_anacron(struct daemon *daemon)
{
    if (!daemon->settings.system_crontabs || access("/usr/sbin/anacron", X_OK) < 0)
        return NULL;
    return "anacron is installed, and /etc/anacrontab is left to it";
}

/* A bit for each of `folders` that the job's command names. */
static unsigned folders_named(const char *def)
{
    const char *command = def_get(def, FIELD_COMMAND);
    unsigned named = 0;

    for (size_t i = 0; command && i < ARRAY_SIZE(folders); i++)
        named |= strstr(command, folders[i]) ? 1U << i : 0;
    /* cronie's lines stand back while this file of anacron's is there. */
    if (named && strstr(command, "0anacron") && access("/etc/cron.hourly/0anacron", F_OK) == 0)
        return 0;
    return named;
}

unsigned rival_folders_run_by(const struct source *source, const char *def)
{
    return source->system && source->format == FORMAT_SYSTEM_CRONTAB ? folders_named(def) : 0;
}

const char *rival_veto(struct daemon *daemon, const struct entry *entry)
{
    const struct source *source = entry->inherits ? NULL : sources_get(daemon, entry->source);

    if (!source || !source->system)
        return NULL;
    if (source->format != FORMAT_ANACRONTAB)
        return rival_cron(daemon);
    if (rival_anacron(daemon))
        return rival_anacron(daemon);
    /* With no anacron installed, Debian's /etc/crontab runs those folders itself. */
    if (folders_named(entry_def(entry)) & daemon->rival.folders)
        return "the system's crontab runs the same folder when anacron is not installed";
    return NULL;
}
