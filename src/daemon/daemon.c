#include "daemon/daemon.h"

#include "daemon/cluster/cluster.h"
#include "daemon/observe/textfile.h"
#include "daemon/persist/housekeeping.h"

char *daemon_path(const struct daemon *daemon, const char *name)
{
    return mem_printf("%s/%s", daemon->options.state_dir, name);
}

const struct zone *daemon_host_zone(struct daemon *daemon)
{
    return engine_zone(&daemon->engine, NULL);
}

const struct zone *daemon_job_zone(struct daemon *daemon, uint32_t owner, const char *name)
{
    const struct entry *entry = registry_find(&daemon->engine.jobs, owner, name);
    const char *zone = entry ? def_get(engine_def(&daemon->engine, entry), FIELD_TIMEZONE) : NULL;

    return engine_zone(&daemon->engine, zone && *zone ? zone : NULL);
}

struct entry *daemon_find_job(struct daemon *daemon, uint32_t owner, const char *name)
{
    struct entry *entry = registry_find(&daemon->engine.jobs, owner, name);

    return entry && !entry->gone ? entry : NULL;
}

static void restore(void *context, const struct saved_job *job)
{
    jobs_restore(context, job);
}

struct entry *daemon_recall_job(struct daemon *daemon, uint32_t owner, const char *name)
{
    struct entry *entry = registry_find(&daemon->engine.jobs, owner, name);

    /* While every job that ever had an id is in memory, the store has no other. */
    if (entry || daemon->engine.marks.next_job_id - 1 == daemon->engine.jobs.by_name.count ||
        !state_find_job(daemon->store, owner, name, restore, &daemon->engine))
        return entry;
    return registry_find(&daemon->engine.jobs, owner, name);
}

void daemon_apply_settings(struct daemon *daemon)
{
    const struct settings *settings = &daemon->settings;

    engine_configure(&daemon->engine, settings->defaults,
                     (struct engine_limits){.max_runs = MIN(settings->max_runs, daemon->max_runs),
                                            .max_user_runs = settings->users.max_runs,
                                            .cluster = settings->cluster.name});
    cluster_settings_changed(daemon);
    housekeeping_settings_changed(daemon);
    textfile_outdated(daemon);
}
