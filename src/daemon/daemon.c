#include "daemon/daemon.h"

#include "daemon/server/audit.h"
#include <unistd.h>

#include "daemon/cluster/cluster.h"
#include "daemon/commands/changes.h"
#include "daemon/common/file_tasks.h"
#include "daemon/exec/accounts.h"
#include "daemon/exec/runner.h"
#include "daemon/guard.h"
#include "daemon/host.h"
#include "daemon/notify/alert.h"
#include "daemon/observe/log.h"
#include "daemon/observe/metrics.h"
#include "daemon/observe/pam_rules.h"
#include "daemon/observe/textfile.h"
#include "daemon/observe/watchers.h"
#include "daemon/persist/backup.h"
#include "daemon/persist/pruner.h"
#include "daemon/reload/cron_probe.h"
#include "daemon/signals.h"

static void on_settings(void *context, const struct event *event)
{
    struct daemon *daemon = context;

    (void)event;
    host_configure(&daemon->engine, &daemon->settings, daemon->instance->max_runs);
}

static void assemble_common(struct daemon *daemon, aeEventLoop *loop)
{
    settings_init(&daemon->settings);
    engine_init(&daemon->engine, loop, zones_new(), 0, &host_of_daemon, daemon);
    events_subscribe(&daemon->events, EVENT_BIT(EVENT_SETTINGS), on_settings, daemon);
    daemon->notices.events = &daemon->events;
    daemon->helpers.nofile = daemon->instance->original_nofile;
    daemon->owners = owners_new(&daemon->database.deferred, &daemon->events);
    owners_set_access(daemon->owners, &daemon->settings.access);
    daemon->sources = sources_new(&daemon->database.deferred, &daemon->events);
    daemon->file_tasks = file_tasks_new(loop, &daemon->helpers, &daemon->events);
}

static void assemble_persist(struct daemon *daemon, struct state_lock *lock)
{
    const char *state_dir = daemon->options->state_dir;

    daemon->database = (struct database){.state_dir = state_dir,
                                         .engine = &daemon->engine,
                                         .events = &daemon->events,
                                         .notices = &daemon->notices};
    store_process_init(&daemon->store_process, daemon->engine.loop, state_dir, &daemon->helpers);
    cover_init(&daemon->cover, &daemon->database, &daemon->store_process, lock);
    daemon->persist =
        (struct commit_parts){&daemon->database, &daemon->store_process, lock, &daemon->cover};
    daemon->commit = commit_new(&daemon->persist);
    daemon->pruner =
        pruner_new(&daemon->persist, daemon->commit, &daemon->settings, &daemon->events);
    daemon->backups = backups_new(&daemon->store_process, &daemon->database);
}

static void assemble_exec(struct daemon *daemon)
{
    run_files_init(&daemon->run_files, daemon->options->state_dir);
    daemon->launcher = launcher_new(&(struct launcher_parts){
        .persist = &daemon->persist,
        .files = &daemon->run_files,
        .owners = daemon->owners,
        .helpers = &daemon->helpers,
        .events = &daemon->events,
        .container = daemon->options->container,
    });
    daemon->outputs = outputs_new(&daemon->persist, daemon->commit, &daemon->events);
    daemon->runner = runner_new(&daemon->database, daemon->launcher, daemon->outputs,
                                daemon->options, &daemon->settings);
    daemon->lookups =
        lookups_new(daemon->engine.loop, daemon->launcher, daemon->owners, &daemon->events);
    daemon->accounts = accounts_new(&(struct accounts_parts){&daemon->database, daemon->owners,
                                                             daemon->sources, daemon->lookups},
                                    &daemon->events);
}

static void assemble_notify(struct daemon *daemon)
{
    daemon->delivery = delivery_new(&(struct delivery_parts){
        .engine = &daemon->engine,
        .settings = &daemon->settings,
        .events = &daemon->events,
        .owners = daemon->owners,
        .database = &daemon->database,
        .commit = daemon->commit,
        .launcher = daemon->launcher,
    });
    daemon->alerter = alerter_new(&(struct alerter_parts){
        .engine = &daemon->engine,
        .settings = &daemon->settings,
        .events = &daemon->events,
        .owners = daemon->owners,
        .sources = daemon->sources,
        .delivery = daemon->delivery,
    });
    daemon->cluster = cluster_new(&(struct cluster_parts){
        .engine = &daemon->engine,
        .settings = &daemon->settings,
        .events = &daemon->events,
        .notices = &daemon->notices,
        .helpers = &daemon->helpers,
        .state_dir = daemon->options->state_dir,
    });
}

static void assemble_reload(struct daemon *daemon)
{
    daemon->cron_probe = cron_probe_new(&daemon->database, &daemon->settings, daemon->sources,
                                        daemon->file_tasks, &daemon->events);
    daemon->reload = reload_new(&(struct reload_parts){
        .options = daemon->options,
        .settings = &daemon->settings,
        .engine = &daemon->engine,
        .database = &daemon->database,
        .commit = daemon->commit,
        .events = &daemon->events,
        .notices = &daemon->notices,
        .sources = daemon->sources,
        .owners = daemon->owners,
        .lookups = daemon->lookups,
        .file_tasks = daemon->file_tasks,
        .cron_probe = daemon->cron_probe,
    });
}

static struct health_parts health_parts_of(struct daemon *daemon)
{
    return (struct health_parts){
        .engine = &daemon->engine,
        .settings = &daemon->settings,
        .notices = &daemon->notices,
        .owners = daemon->owners,
        .commit = daemon->commit,
        .delivery = daemon->delivery,
        .sources = daemon->sources,
        .reload = daemon->reload,
        .cron_probe = daemon->cron_probe,
        .needs_pam_rules = pam_rules_apply(),
    };
}

/* Anybody may read the textfile, so it leaves out other users' jobs. */
static int64_t render_textfile(void *metrics, int64_t cursor, struct buf *out)
{
    return metrics_write(metrics, &(struct viewer){.owner = OWNER_ADMIN}, cursor, out);
}

static void assemble_observe(struct daemon *daemon)
{
    daemon->event_log =
        event_log_new(&daemon->events, daemon->owners, &daemon->database, daemon->commit);
    backlog_init(&daemon->backlog, &daemon->database, daemon->commit, &daemon->events);
    daemon->watchers = watchers_new(&daemon->backlog, daemon->owners);
    daemon->metrics = metrics_new(&(struct metrics_parts){
        .health = health_parts_of(daemon),
        .events = &daemon->events,
        .owners = daemon->owners,
        .database = &daemon->database,
        .commit = daemon->commit,
        .cluster = daemon->cluster,
        .started = engine_now(&daemon->engine),
    });
    daemon->textfile = textfile_new(&(struct textfile_parts){
        .loop = daemon->engine.loop,
        .settings = &daemon->settings,
        .events = &daemon->events,
        .notices = &daemon->notices,
        .file_tasks = daemon->file_tasks,
        .render = render_textfile,
        .context = daemon->metrics,
    });
}

static struct live_parts live_parts_of(struct daemon *daemon)
{
    return (struct live_parts){
        .options = daemon->options,
        .started = engine_now(&daemon->engine),
        .commit = daemon->commit,
        .accounts = daemon->accounts,
        .changes = daemon->changes,
        .backups = daemon->backups,
        .outputs = daemon->outputs,
        .alerter = daemon->alerter,
        .delivery = daemon->delivery,
        .cluster = daemon->cluster,
        .reload = daemon->reload,
        .cron_probe = daemon->cron_probe,
        .file_tasks = daemon->file_tasks,
        .metrics = daemon->metrics,
        .watchers = daemon->watchers,
        .health = health_parts_of(daemon),
    };
}

static void assemble_server(struct daemon *daemon)
{
    daemon->changes = changes_new(&(struct changes_parts){
        .engine = &daemon->engine,
        .settings = &daemon->settings,
        .events = &daemon->events,
        .owners = daemon->owners,
        .sources = daemon->sources,
        .database = &daemon->database,
        .commit = daemon->commit,
    });
    daemon->audit = audit_new(&daemon->database, daemon->owners, daemon->commit, &daemon->events);
    daemon->live_parts = live_parts_of(daemon);
    daemon->command_parts = (struct command_parts){
        .settings = &daemon->settings, .sources = daemon->sources, .live = &daemon->live_parts};
    daemon->dispatcher = (struct dispatcher){
        .handlers = command_handlers,
        .parts = &daemon->command_parts,
        .database = &daemon->database,
        .owners = daemon->owners,
        .commit = daemon->commit,
        .lookups = daemon->lookups,
        .audit = daemon->audit,
    };
    daemon->server = server_new(&daemon->dispatcher, &daemon->settings,
                                daemon->instance->max_clients, &daemon->events);
}

void daemon_assemble(struct daemon *daemon, aeEventLoop *loop, const struct options *options,
                     const struct instance *instance, struct state_lock *lock)
{
    *daemon = (struct daemon){.options = options, .instance = instance};
    assemble_common(daemon, loop);
    assemble_persist(daemon, lock);
    assemble_exec(daemon);
    assemble_notify(daemon);
    assemble_reload(daemon);
    assemble_observe(daemon);
    assemble_server(daemon);
    daemon->guard =
        guard_new(&(struct guard_parts){options, &daemon->persist, &daemon->events,
                                        &daemon->run_files, daemon->launcher, daemon->server});
    daemon->signals = signals_new(&(struct signals_parts){
        .engine = &daemon->engine,
        .settings = &daemon->settings,
        .helpers = &daemon->helpers,
        .reload = daemon->reload,
        .delivery = daemon->delivery,
        .drain_ms = options->drain_ms,
        .always_drains = options->container || getpid() == 1,
    });
}

void daemon_dismantle(struct daemon *daemon)
{
    struct zones *zones = daemon->engine.zones;

    events_destroy(&daemon->events);
    signals_free(daemon->signals);
    guard_free(daemon->guard);
    server_free(daemon->server);
    audit_free(daemon->audit);
    changes_free(daemon->changes);

    textfile_free(daemon->textfile);
    metrics_free(daemon->metrics);
    watchers_free(daemon->watchers);
    backlog_destroy(&daemon->backlog);
    event_log_free(daemon->event_log);

    reload_free(daemon->reload);
    cron_probe_free(daemon->cron_probe);
    cluster_free(daemon->cluster);
    alerter_free(daemon->alerter);
    delivery_free(daemon->delivery);

    accounts_free(daemon->accounts);
    lookups_free(daemon->lookups);
    runner_free(daemon->runner);
    outputs_free(daemon->outputs);
    launcher_free(daemon->launcher);
    run_files_destroy(&daemon->run_files);

    store_process_destroy(&daemon->store_process);
    backups_free(daemon->backups);
    pruner_free(daemon->pruner);
    database_destroy(&daemon->database);
    commit_free(daemon->commit);

    file_tasks_free(daemon->file_tasks);
    sources_free(daemon->sources);
    owners_free(daemon->owners);
    helpers_destroy(&daemon->helpers);
    notices_destroy(&daemon->notices);
    engine_destroy(&daemon->engine);
    zones_free(zones);
    settings_destroy(&daemon->settings);
}
