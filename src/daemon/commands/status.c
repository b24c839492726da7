/* Commands that sum the daemon up. */
#include <unistd.h>

#include "daemon/cluster/cluster.h"
#include "daemon/commands/commands.h"
#include "daemon/common/reply_map.h"
#include "daemon/observe/health.h"
#include "daemon/persist/commit.h"

static void gather(struct call *call, struct reply_map *facts)
{
    struct daemon *daemon = call->daemon;
    struct census census = health_census(daemon, call->client->owner, true);
    const struct zone *zone = daemon_host_zone(daemon);

    facts->count = 0;
    reply_map_text(facts, "version", PACKAGE_VERSION);
    reply_map_number(facts, "pid", getpid(), true);
    reply_map_time(facts, "started", zone, daemon->started);
    reply_map_text(facts, "timezone", zone_name(zone));
    reply_map_text(facts, "socket", daemon->options.socket);
    reply_map_text(facts, "state_dir", daemon->options.state_dir);
    reply_map_text(facts, "store", commit_failure(daemon) ? "unwritable" : "ok");
    reply_map_number(facts, "store_bytes", store_used_bytes(daemon->store),
                     call->client->owner == OWNER_ADMIN);
    reply_map_text(facts, "cluster", daemon->settings.cluster.name);
    reply_map_text(facts, "cluster_state", cluster_state(daemon));
    reply_map_number(facts, "jobs", census.jobs, true);
    reply_map_number(facts, "running", census.running, true);
    reply_map_number(facts, "waiting", census.waiting, true);
    reply_map_number(facts, "paused", census.paused, true);
    reply_map_number(facts, "failing", census.failing, true);
    reply_map_number(facts, "stale", census.stale, true);
    reply_map_number(facts, "undelivered", census.undelivered, true);
}

enum answer cmd_status(struct call *call)
{
    struct reply_map facts;

    gather(call, &facts);
    reply_map_write_map(&facts, 1, call->out);
    resp_text(call->out, "problems");
    health_write(call->daemon, call->client->owner, false, call->out);
    return ANSWER_GIVEN;
}

enum answer cmd_info(struct call *call)
{
    struct buf text = {0};
    struct reply_map facts;

    gather(call, &facts);
    buf_add_str(&text, "# aecron\r\n");
    reply_map_write_lines(&facts, &text);
    resp_bulk(call->out, text.data, text.len);
    buf_destroy(&text);
    return ANSWER_GIVEN;
}

enum answer cmd_health(struct call *call)
{
    static const char *const names[] = {
        [SEVERITY_OK] = "ok", [SEVERITY_WARNING] = "warning", [SEVERITY_CRITICAL] = "critical"};

    resp_map(call->out, 3);
    resp_text(call->out, "problems");
    enum severity severity = health_write(call->daemon, call->client->owner, true, call->out);
    resp_text(call->out, "status");
    resp_text(call->out, names[severity]);
    resp_text(call->out, "jobs");
    resp_int(call->out, health_census(call->daemon, call->client->owner, true).jobs);
    return ANSWER_GIVEN;
}
