/* Commands that sum up the daemon. */
#include <unistd.h>

#include "daemon/cluster/cluster.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/pause.h"
#include "daemon/common/reply_map.h"
#include "daemon/exec/accounts.h"

static void gather(struct call *call, const struct health_summary *health, struct reply_map *map)
{
    const struct live_parts *live = call->parts->live;
    struct census census = census_take(&live->health, &call->viewer);
    const struct zone *zone = engine_zone(call->engine, NULL);

    map->count = 0;
    reply_map_text(map, "version", PACKAGE_VERSION);
    reply_map_number(map, "pid", getpid(), true);
    reply_map_time(map, "started", zone, live->started);
    reply_map_text(map, "timezone", zone_name(zone));
    reply_map_text(map, "socket", live->options->socket);
    reply_map_text(map, "state_dir", live->options->state_dir);
    reply_map_text(map, "store", commit_failure(live->commit) ? "unwritable" : "ok");
    reply_map_number(map, "store_bytes", store_total_bytes(call->database->store),
                     call_sees(call, OWNER_ADMIN));
    reply_map_text(map, "cluster", cluster_name(live->cluster));
    reply_map_text(map, "cluster_state", cluster_state_name(live->cluster));
    reply_map_number(map, "jobs", census.jobs, true);
    reply_map_number(map, "running", census.running, true);
    reply_map_number(map, "waiting", census.waiting, true);
    reply_map_number(map, "paused", census.paused, true);
    reply_map_number(map, "failing", health->jobs_with[FAULT_FAILING], true);
    reply_map_number(map, "stale", health->jobs_with[FAULT_STALE], true);
    reply_map_number(map, "stuck", health->jobs_with[FAULT_STUCK], true);
    reply_map_number(map, "undelivered", census.undelivered, true);
}

static struct health_summary survey(const struct call *call, struct resp *out)
{
    accounts_review(call->parts->live->accounts);
    return health_survey(&call->parts->live->health, &call->viewer, out);
}

enum answer cmd_status(struct call *call)
{
    struct resp problems = *call->out;
    struct reply_map map;

    problems.buf = (struct buf){0};
    struct health_summary health = survey(call, &problems);
    gather(call, &health, &map);
    reply_map_write(&map, 2, call->out);
    resp_text(call->out, "windows");
    pause_write_windows(call);
    resp_text(call->out, "problems");
    buf_add(&call->out->buf, problems.buf.data, problems.buf.len);
    buf_destroy(&problems.buf);
    return ANSWER_GIVEN;
}

enum answer cmd_info(struct call *call)
{
    struct health_summary health = survey(call, NULL);
    struct buf text = {0};
    struct reply_map map;

    gather(call, &health, &map);
    buf_add_str(&text, "# aecron\r\n");
    reply_map_write_lines(&map, &text);
    resp_bulk(call->out, text.data, text.len);
    buf_destroy(&text);
    return ANSWER_GIVEN;
}

enum answer cmd_health(struct call *call)
{
    static const char *const names[] = {
        [SEVERITY_OK] = "ok", [SEVERITY_WARNING] = "warning", [SEVERITY_CRITICAL] = "critical"};
    const struct viewer *viewer = &call->viewer;
    const struct health_parts *parts = &call->parts->live->health;
    struct call_options options;

    if (!call_read_options(call, SELECTOR_OPTIONS, &options))
        return ANSWER_GIVEN;
    bool selects = options.selector.count > 0;
    resp_map(call->out, 4);
    resp_text(call->out, "problems");
    struct health_summary health =
        selects ? health_survey_selected(parts, viewer, &options.selector, call->out)
                : survey(call, call->out);
    int64_t jobs = selects ? health.jobs : census_take(parts, viewer).jobs;
    /* A monitoring account sees none of the jobs that it is meant to watch, or a tag is misspelt.
     */
    bool is_blind = jobs == 0 && (selects || !call_sees(call, OWNER_ADMIN)) &&
                    health.severity != SEVERITY_CRITICAL;
    resp_text(call->out, "status");
    resp_text(call->out, is_blind ? "unknown" : names[health.severity]);
    resp_text(call->out, "reason");
    resp_text(call->out, !is_blind ? NULL
                         : selects ? "no job matches"
                                   : "this user has no jobs, and cannot see those of other users; "
                                     "run the check as root, or see access in aecron.yaml(5)");
    resp_text(call->out, "jobs");
    resp_int(call->out, jobs);
    return ANSWER_GIVEN;
}
