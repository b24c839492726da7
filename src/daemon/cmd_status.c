/* Commands that sum the daemon up. */
#include <unistd.h>

#include "daemon/cluster.h"
#include "daemon/commands.h"
#include "daemon/commit.h"
#include "daemon/facts.h"
#include "daemon/troubles.h"

static void gather(struct call *call, struct facts *facts)
{
    struct daemon *daemon = call->daemon;
    struct census census = troubles_census(daemon, call->client->owner, true);
    const struct zone *zone = daemon_host_zone(daemon);

    facts->count = 0;
    facts_text(facts, "version", PACKAGE_VERSION);
    facts_number(facts, "pid", getpid(), true);
    facts_time(facts, "started", zone, daemon->started);
    facts_text(facts, "timezone", zone_name(zone));
    facts_text(facts, "socket", daemon->options.socket);
    facts_text(facts, "state_dir", daemon->options.state_dir);
    facts_text(facts, "store", commit_failure(daemon) ? "unwritable" : "ok");
    facts_number(facts, "store_bytes", store_used_bytes(daemon->store),
                 call->client->owner == OWNER_ADMIN);
    facts_text(facts, "cluster", daemon->settings.cluster.name);
    facts_text(facts, "cluster_state", cluster_state(daemon));
    facts_number(facts, "jobs", census.jobs, true);
    facts_number(facts, "running", census.running, true);
    facts_number(facts, "waiting", census.waiting, true);
    facts_number(facts, "paused", census.paused, true);
    facts_number(facts, "failing", census.failing, true);
    facts_number(facts, "stale", census.stale, true);
    facts_number(facts, "undelivered", census.undelivered, true);
}

enum answer cmd_status(struct call *call)
{
    struct facts facts;

    gather(call, &facts);
    facts_write_map(&facts, 1, call->out);
    resp_text(call->out, "problems");
    troubles_write(call->daemon, call->client->owner, false, call->out);
    return ANSWER_GIVEN;
}

enum answer cmd_info(struct call *call)
{
    struct buf text = {0};
    struct facts facts;

    gather(call, &facts);
    buf_add_str(&text, "# aecron\r\n");
    facts_write_lines(&facts, &text);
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
    enum severity severity = troubles_write(call->daemon, call->client->owner, true, call->out);
    resp_text(call->out, "status");
    resp_text(call->out, names[severity]);
    resp_text(call->out, "jobs");
    resp_int(call->out, troubles_census(call->daemon, call->client->owner, true).jobs);
    return ANSWER_GIVEN;
}
