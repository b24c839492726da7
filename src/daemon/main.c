/* aecrond: put the parts together, run the loop, and take them apart. */
#include <inttypes.h>

#include "base/log.h"
#include "daemon/cluster/cluster.h"
#include "daemon/commands/changes.h"
#include "daemon/common/events.h"
#include "daemon/common/owners.h"
#include "daemon/common/sources.h"
#include "daemon/exec/launcher.h"
#include "daemon/exec/orphans.h"
#include "daemon/exec/runner.h"
#include "daemon/instance.h"
#include "daemon/notify/delivery.h"
#include "daemon/observe/metrics.h"
#include "daemon/observe/textfile.h"
#include "daemon/persist/commit.h"
#include "daemon/persist/housekeeping.h"
#include "daemon/persist/restore.h"
#include "daemon/persist/stamp.h"
#include "daemon/reload/other_cron.h"
#include "daemon/reload/reload.h"
#include "daemon/reload/settings_file.h"
#include "daemon/reload/watcher.h"
#include "daemon/server/server.h"
#include "daemon/signals.h"

/* Each of these does at least one step however late it is, so none can starve. Starts come first,
 * and replies after the commit. */
static void before_sleep(aeEventLoop *loop, void *data)
{
    struct daemon *daemon = data;

    (void)loop;
    launcher_work(daemon, false);
    runner_work(daemon);
    reload_work(daemon);

    server_work(daemon);
    commit_work(daemon);
    delivery_work(daemon);
    launcher_work(daemon, false);
    server_send_replies(daemon);
    signals_work(daemon);
}

static void before_sleep_inspecting(aeEventLoop *loop, void *data)
{
    (void)loop;
    server_work(data);
    server_send_replies(data);
}

static void on_clock_jump(aeEventLoop *loop, aeClockJump jump, void *data)
{
    struct daemon *daemon = data;

    (void)loop;
    engine_clock_jumped(&daemon->engine, jump);
    if (jump.suspendMs > 0)
        feed_daemon(daemon, "suspend", "the host was suspended for %s",
                    duration_rough(jump.suspendMs).text);
    if (jump.stepMs != 0)
        feed_daemon(daemon, "step", "the clock was stepped %s by %s",
                    jump.stepMs > 0 ? "forward" : "back",
                    duration_rough(imaxabs(jump.stepMs)).text);
}

static void assemble(struct daemon *daemon)
{
    daemon->zones = zones_new();
    daemon->started = aeWallNow(daemon->loop);
    config_init(daemon);
    engine_init(&daemon->engine, daemon->loop, daemon->zones, 0, &runner_host, daemon);
    changes_init(daemon);
    commit_init(daemon);
    cluster_init(daemon);
    delivery_init(daemon);
    housekeeping_init(daemon);
    metrics_init(daemon);
    reload_init(daemon);
    runner_init(daemon);
    server_init(daemon);
    sources_init(daemon);
    textfile_init(daemon);
    owners_init(daemon);
    watcher_init(daemon);
}

static void dismantle(struct daemon *daemon)
{
    server_destroy(daemon);
    orphans_destroy(daemon);
    launcher_destroy(daemon);
    watcher_destroy(daemon);
    reload_destroy(daemon);
    sources_destroy(daemon);
    runner_destroy(daemon);
    textfile_destroy(daemon);
    metrics_destroy(daemon);
    housekeeping_destroy(daemon);
    cluster_destroy(daemon);
    delivery_destroy(daemon);
    owners_destroy(daemon);
    changes_destroy(daemon);
    commit_destroy(daemon);
    marker_close(daemon);
    signals_destroy(daemon);
    store_close(daemon->store);
    free(daemon->set_aside);
    engine_destroy(&daemon->engine);
    config_destroy(daemon);
    zones_free(daemon->zones);
}

static bool inspect(struct daemon *daemon, struct error *err)
{
    bool booted;

    if (!launcher_start(daemon, err) || !restore_open(daemon, &booted, err) ||
        !config_load(daemon, err) || !restore_load(daemon, err) || !server_serve_stdin(daemon, err))
        return false;
    aeSetBeforeSleepProc(daemon->loop, before_sleep_inspecting, daemon);
    aeMain(daemon->loop);
    return true;
}

static void announce_start(struct daemon *daemon)
{
    static const char *const before[] = {
        [GAP_NONE] = "",
        [GAP_STOPPED] = "",
        [GAP_CRASHED] = "; the previous one was killed or crashed",
        [GAP_REBOOTED] = "; the host has restarted",
    };

    feed_daemon(daemon, "start", "aecrond " PACKAGE_VERSION " started with %zu job%s, on %s%s",
                daemon->engine.job_count, daemon->engine.job_count == 1 ? "" : "s",
                daemon->options.socket, before[daemon->engine.gap.kind]);
}

static void stop(struct daemon *daemon)
{
    engine_stop(&daemon->engine);
    commit_force(daemon);
    launcher_work(daemon, true);
    if (daemon->engine.running > 0)
        feed_daemon(daemon, "stop",
                    "aecrond stopped, and left %" PRId64 " running for the next one",
                    daemon->engine.running);
    else
        feed_daemon(daemon, "stop", "aecrond stopped");
    daemon->state.stopped = true;
    commit_force(daemon);
    server_send_replies(daemon);
}

/* The files are read before the engine starts, so that no job runs as it no longer is. */
static bool serve(struct daemon *daemon, struct error *err)
{
    bool booted;

    if (!reload_check_places(daemon, err) || !signals_start(daemon, err) ||
        !restore_open(daemon, &booted, err) || !config_load(daemon, err) ||
        !server_listen(daemon, err) || !launcher_start(daemon, err) || !restore_load(daemon, err))
        return false;
    runner_collect_ended(daemon);
    reload_first_files(daemon);
    restore_finish(daemon);
    runner_report_ended(daemon);
    if (booted)
        other_cron_settle_boot(daemon);
    engine_start(&daemon->engine, booted);
    announce_start(daemon);
    commit_force(daemon);
    store_shed_memory(daemon->store);
    mem_trim();
    instance_ready(daemon);
    aeSetClockJumpProc(daemon->loop, on_clock_jump, daemon);
    aeSetBeforeSleepProc(daemon->loop, before_sleep, daemon);
    aeMain(daemon->loop);
    stop(daemon);
    return true;
}

static bool run(struct daemon *daemon, struct error *err)
{
    if (!daemon->options.inspect && !instance_claim(daemon, err))
        return false;
    daemon->loop = aeCreateEventLoop(64);
    if (!daemon->loop)
        return error_errno(err, "cannot make the event loop");
    assemble(daemon);
    bool ok = (daemon->options.inspect ? inspect : serve)(daemon, err);
    dismantle(daemon);
    aeDeleteEventLoop(daemon->loop);
    return ok;
}

int main(int argc, char **argv)
{
    struct daemon daemon = {0};
    struct error err;

    instance_prepare(&daemon);
    options_parse(&daemon.options, argc, argv);
    log_open(daemon.options.json_log, false);
    bool ok = run(&daemon, &err);
    if (!ok)
        log_error("%s", err.text);
    instance_release(&daemon);
    options_destroy(&daemon.options);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
