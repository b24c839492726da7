/* Commands that work on the daemon as a whole. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/cluster/cluster.h"
#include "daemon/commands/backup.h"
#include "daemon/commands/commands.h"
#include "daemon/common/reply_map.h"
#include "daemon/observe/health.h"
#include "daemon/observe/metrics.h"
#include "daemon/reload/reload.h"
#include "daemon/server/server.h"

static void write_change(struct call *call, const struct job_change *change)
{
    struct reply_map facts = {0};
    size_t count = 0;

    owners_reference(call->daemon, call->client->owner, change->owner, change->name,
                     &facts.reference);
    reply_map_text(&facts, "job", facts.reference.text);
    reply_map_text(&facts, "change", change_names[change->kind]);
    reply_map_text(&facts, "source", change->path);
    reply_map_write_map(&facts, 1, call->out);
    resp_text(call->out, "keys");
    size_t start = call->out->buf.len;
    for (enum field_id id = 1; id < FIELD_COUNT; id++) {
        if (field_set_has(&change->keys, id)) {
            resp_text(call->out, field_written_key(id));
            count++;
        }
    }
    resp_array_at(call->out, start, count);
}

static enum answer report_reload(struct call *call, enum reload_kind kind)
{
    struct client *client = call->client;
    struct reply_map facts = {0};
    struct buf text = {0};

    if (!client->ticket)
        client->ticket = reload_request(call->daemon, kind);
    const struct reload_report *report = reload_report(call->daemon, kind, client->ticket);
    if (!report)
        return ANSWER_LATER;
    for (int i = 0; i < CHANGE_KINDS; i++)
        reply_map_number(&facts, change_names[i], report->counts[i], true);
    reply_map_write_map(&facts, 3, call->out);
    resp_text(call->out, "settings");
    resp_bool(call->out, report->settings_changed);
    resp_text(call->out, "changes");
    resp_array(call->out, report->change_count);
    for (size_t i = 0; i < report->change_count; i++)
        write_change(call, &report->changes[i]);
    resp_text(call->out, "problems");
    resp_array(call->out, report->problems.count);
    for (size_t i = 0; i < report->problems.count; i++) {
        buf_clear(&text);
        problem_text(&text, &report->problems.items[i]);
        health_write_one(call->out, "file", report->problems.items[i].is_error, text.data);
    }
    buf_destroy(&text);
    return ANSWER_GIVEN;
}

enum answer cmd_reload(struct call *call)
{
    return report_reload(call, RELOAD_ASKED);
}

enum answer cmd_diff(struct call *call)
{
    return report_reload(call, RELOAD_DIFF);
}

enum answer cmd_backup(struct call *call)
{
    struct error err;
    char *path;

    switch (backup_work(call->daemon, call->client, &path, &err)) {
    case BACKUP_GOING:
        server_wake_within(call->daemon, 1);
        return ANSWER_LATER;
    case BACKUP_FAILED:
        return call_fail(call, "STORE", "%s", err.text);
    default:
        resp_text(call->out, path);
        free(path);
        return ANSWER_GIVEN;
    }
}

enum answer cmd_cluster_reset(struct call *call)
{
    struct client *client = call->client;
    struct error failure;

    call->name = call->args[0];
    if (!client->ticket && !cluster_state(call->daemon))
        return call_fail(call, "DISABLED", "the settings name no cluster");
    if (!client->ticket && !daemon_find_job(call->daemon, OWNER_ADMIN, call->name))
        return call_no_such_job(call);
    if (!client->ticket)
        client->ticket = cluster_reset(call->daemon, call->name);
    if (!cluster_reset_is_over(call->daemon, client->ticket, &failure))
        return ANSWER_LATER;
    return failure.text[0] ? call_fail(call, "BUSY", "the cluster gave no answer: %s", failure.text)
                           : call_ok(call);
}

enum answer cmd_metrics(struct call *call)
{
    struct call_options options;
    struct buf text = {0};
    char next[24];
    int64_t cursor;

    if (!call_read_options(call, OPTION(CURSOR), &options) ||
        !call_read_cursor(call, &options, INT64_MAX, &cursor))
        return ANSWER_GIVEN;
    cursor = metrics_write(call->daemon, call->client->owner, true, cursor, &text);
    snprintf(next, sizeof(next), "%" PRId64, cursor);
    page_write_cursor(call, next);
    resp_bulk(call->out, buf_str(&text), text.len);
    buf_destroy(&text);
    return ANSWER_GIVEN;
}
