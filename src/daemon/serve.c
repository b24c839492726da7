#include "daemon/serve.h"

#include <inttypes.h>
#include <poll.h>

#include "daemon/daemon.h"
#include "daemon/exec/accounts.h"
#include "daemon/exec/runner.h"
#include "daemon/guard.h"
#include "daemon/observe/watchers.h"
#include "daemon/persist/copies.h"
#include "daemon/persist/pruner.h"
#include "daemon/persist/restore.h"
#include "daemon/reload/cron_probe.h"
#include "daemon/signals.h"
#include "engine/recovery.h"

/* How long a stopping daemon waits for the supervisors of runs that it has just released. */
#define LAST_STARTS_MS SECOND_MS

/* Each of these does at least one step however late it is, so none can starve. Starts come first,
 * and the commit after all that makes changes. */
static void before_sleep(aeEventLoop *loop, void *data)
{
    struct daemon *daemon = data;

    (void)loop;
    launcher_work(daemon->launcher);
    outputs_work(daemon->outputs);
    reload_work(daemon->reload);
    server_work(daemon->server);
    commit_work(daemon->commit);
    delivery_work(daemon->delivery);
    launcher_work(daemon->launcher);
    watchers_work(daemon->watchers);
    server_send_replies(daemon->server);
    guard_work(daemon->guard);
    signals_work(daemon->signals);
}

static void on_clock_jump(aeEventLoop *loop, aeClockJump jump, void *data)
{
    struct daemon *daemon = data;

    (void)loop;
    engine_clock_jumped(&daemon->engine, jump);
    if (jump.suspendMs > 0)
        events_announce(&daemon->events, "suspend", "the host was suspended for %s",
                        duration_rough(jump.suspendMs).text);
    if (jump.stepMs != 0)
        events_announce(&daemon->events, "step", "the clock was stepped %s by %s",
                        jump.stepMs > 0 ? "forward" : "back",
                        duration_rough(imaxabs(jump.stepMs)).text);
}

struct takeover {
    struct runner *runner;
    struct orphans *orphans;
};

static bool adopt(void *context, struct entry *entry, const struct row *row)
{
    const struct takeover *takeover = context;

    return runner_adopt(takeover->runner, takeover->orphans, entry, row);
}

/* The files are read before any run is judged or started, so that no job runs as it no longer is.
 * Runs that ended while no daemon was there are reported before the engine starts, so that they do
 * not stand in the way of late slots. */
static bool take_over(struct daemon *daemon, struct orphans *orphans, struct error *err)
{
    struct database *database = &daemon->database;

    recovery_reserve_ids(&daemon->engine, orphans_highest_id(orphans));
    owners_load(daemon->owners, database->store);
    restore_jobs(database, daemon->sources);
    delivery_load(daemon->delivery);
    restore_open_runs(database, adopt, &(struct takeover){daemon->runner, orphans});
    if (!store_check(database->store, err) && !store_is_damaged(database->store))
        return false;
    runner_adopt_unrecorded(daemon->runner, orphans);
    if (!restore_repair(database, daemon->sources, err))
        return false;
    reload_first_files(daemon->reload);
    /* If the database had lost a job, that job is back only now. */
    runner_adopt_unrecorded(daemon->runner, orphans);
    runner_sweep(daemon->runner, orphans);
    launcher_report_gone(daemon->launcher);
    return true;
}

static void announce_start(const struct daemon *daemon)
{
    static const char *const before[] = {
        [GAP_NONE] = "",
        [GAP_STOPPED] = "",
        [GAP_CRASHED] = "; the previous one was killed or crashed",
        [GAP_REBOOTED] = "; the host has restarted",
    };
    const struct engine *engine = &daemon->engine;

    events_announce(&daemon->events, "start",
                    "aecrond " PACKAGE_VERSION " started with %zu job%s, on %s%s",
                    engine->job_count, engine->job_count == 1 ? "" : "s", daemon->options->socket,
                    before[engine->gap.kind]);
}

/* A step forward while no daemon ran looks the same as downtime, so only a large one is noted. */
static void announce_unseen_step(const struct daemon *daemon)
{
    const struct gap *gap = &daemon->engine.gap;
    int64_t passed_ms = gap->until.ms - gap->from.ms;

    if (passed_ms < -SECOND_MS)
        events_announce(&daemon->events, "step",
                        "the clock was stepped back by at least %s while aecrond was not running",
                        duration_rough(-passed_ms).text);
    else if (passed_ms > SUSPECT_LEAP_MS)
        events_announce(&daemon->events, "step",
                        "the clock is %s ahead of when aecrond last ran; unless aecrond was down "
                        "for that long, the clock was stepped forward",
                        duration_rough(passed_ms).text);
}

static bool start(struct daemon *daemon, struct error *err)
{
    const struct options *options = daemon->options;
    struct error ignored;

    /* A container's host name changes at each start, and must not move its jitter. */
    if (!zones_check_host(daemon->engine.zones, err) || !signals_start(daemon->signals, err) ||
        !reload_check_places(options, daemon->file_tasks, err) ||
        !database_open(&daemon->database, options->container, err))
        return false;
    bool booted = restore_begin(&daemon->database, daemon->run_files.identity.inode != 0) ||
                  options->container;
    if (!reload_load_settings(daemon->reload, err) || !guard_listen(daemon->guard, err) ||
        !launcher_start(daemon->launcher, err))
        return false;
    /* A daemon that had to go on without records may have left run files with no name. */
    struct orphans *orphans = orphans_find(&daemon->run_files, daemon->engine.unrecorded_until.ms);
    bool ok = take_over(daemon, orphans, err);
    orphans_free(orphans);
    if (!ok)
        return false;
    if (booted)
        cron_probe_settle_boot(daemon->cron_probe);
    engine_start(&daemon->engine, booted);
    announce_start(daemon);
    announce_unseen_step(daemon);
    commit_at_once(daemon->commit);
    if (!commit_failure(daemon->commit))
        copies_clear(options->state_dir);
    /* Not before that commit, which records what a missing directory has put in doubt. Without the
     * directory, run files are kept in memory. */
    run_files_make_directory(&daemon->run_files, &ignored);
    guard_start(daemon->guard);
    accounts_review(daemon->accounts);
    store_shed_memory(daemon->database.store);
    mem_trim();
    return true;
}

/* Any that are left over start under the next daemon. */
static void finish_starts(struct daemon *daemon)
{
    aeEventLoop *loop = daemon->engine.loop;
    int64_t deadline_ms = aeMonoNow(loop).ms + LAST_STARTS_MS;

    while (launcher_is_starting(daemon->launcher) && aeMonoNow(loop).ms < deadline_ms) {
        launcher_work(daemon->launcher);
        poll(NULL, 0, 1);
        aeProcessEvents(loop, AE_FILE_EVENTS | AE_DONT_WAIT);
    }
}

static void stop(struct daemon *daemon)
{
    engine_stop(&daemon->engine);
    guard_finish(daemon->guard);
    database_find_removal(&daemon->database);
    commit_at_once(daemon->commit);
    finish_starts(daemon);
    if (daemon->engine.running > 0)
        events_announce(&daemon->events, "stop",
                        "aecrond stopped, and left %" PRId64 " running for the next one",
                        daemon->engine.running);
    else
        events_announce(&daemon->events, "stop", "aecrond stopped");
    daemon->database.state.stopped = true;
    commit_at_once(daemon->commit);
    if (!commit_failure(daemon->commit))
        copies_note_stop(daemon->options->state_dir, daemon->database.state.commits);
    watchers_work(daemon->watchers);
    server_send_replies(daemon->server);
}

static bool run_loop(struct daemon *daemon, struct error *err)
{
    aeEventLoop *loop = daemon->engine.loop;

    aeSetClockJumpProc(loop, on_clock_jump, daemon);
    aeSetBeforeSleepProc(loop, before_sleep, daemon);
    aeMain(loop);
    if (guard_defeat(daemon->guard))
        return error_set(err, "%s", guard_defeat(daemon->guard));
    stop(daemon);
    return true;
}

static bool serve_locked(const struct options *options, struct instance *instance,
                         struct service *service, struct state_lock *lock, struct error *err)
{
    aeEventLoop *loop = aeCreateEventLoop(64);
    struct daemon daemon;

    if (!loop)
        return error_errno(err, "cannot make the event loop");
    daemon_assemble(&daemon, loop, options, instance, lock);
    bool ok = start(&daemon, err);
    if (ok) {
        service_ready(service, loop);
        instance_ready(instance, options);
        ok = run_loop(&daemon, err);
    }
    daemon_dismantle(&daemon);
    aeDeleteEventLoop(loop);
    return ok;
}

bool serve(const struct options *options, struct instance *instance, struct service *service,
           struct error *err)
{
    struct state_lock lock;

    state_lock_init(&lock, options->state_dir);
    bool ok = instance_claim(instance, options, &lock, err) &&
              serve_locked(options, instance, service, &lock, err);
    instance_release(instance, options);
    state_lock_destroy(&lock);
    return ok;
}
