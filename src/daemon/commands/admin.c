/* Commands that work on the daemon as a whole. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/cluster/cluster.h"
#include "daemon/commands/commands.h"
#include "daemon/common/catalog.h"
#include "daemon/common/reply_map.h"
#include "daemon/observe/metrics.h"
#include "daemon/persist/backup.h"
#include "daemon/reload/reload.h"

static void write_change(struct call *call, const struct job_change *change)
{
    struct reply_map map = {0};
    size_t count = 0;

    owners_reference(call->owners, call->client->owner, change->owner, change->name,
                     &map.reference);
    reply_map_text(&map, "job", map.reference.text);
    reply_map_text(&map, "change", change_names[change->kind]);
    reply_map_text(&map, "source", change->path);
    reply_map_write(&map, 1, call->out);
    resp_text(call->out, "keys");
    size_t start = call->out->buf.len;
    for (enum field_id id = FIELD_NONE; (id = field_set_next(&change->keys, id)); count++)
        resp_text(call->out, field_written_key(id));
    resp_array_at(call->out, start, count);
}

static enum answer report_reload(struct call *call, enum reload_kind kind)
{
    struct reload *reload = call->parts->live->reload;
    int64_t *ticket = &call->client->continuation.ticket;
    struct reply_map map = {0};
    struct buf text = {0};

    if (!*ticket)
        *ticket = reload_request(reload, kind);
    const struct reload_report *report = reload_report(reload, kind, *ticket);
    if (!report)
        return ANSWER_LATER;
    for (int i = 0; i < CHANGE_KINDS; i++)
        reply_map_number(&map, change_names[i], report->counts[i], true);
    reply_map_write(&map, 3, call->out);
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

static void release_backup(void *backup)
{
    backup_free(backup);
}

/* The copy begins after a commit, so that it has all that the history shows by now. */
enum answer cmd_backup(struct call *call)
{
    const struct live_parts *live = call->parts->live;
    struct continuation *continuation = &call->client->continuation;

    if (!continuation->commit)
        continuation->commit = commit_need(live->commit, LEDGER_NOW);
    if (!continuation->work.data && commit_is_over(live->commit, continuation->commit))
        continuation->work = (struct attachment){backup_begin(live->backups), release_backup};
    const struct backup *backup = continuation->work.data;
    if (!backup || backup->state == BACKUP_COPYING)
        return ANSWER_LATER;
    if (backup->state == BACKUP_FAILED)
        return call_fail(call, "STORE", "%s", backup->failure.text);
    resp_text(call->out, backup->path);
    return ANSWER_GIVEN;
}

enum answer cmd_cluster_reset(struct call *call)
{
    struct cluster *cluster = call->parts->live->cluster;
    int64_t *ticket = &call->client->continuation.ticket;
    struct error failure;

    call->name = call->args[0];
    if (!*ticket && cluster_state(cluster) == CLUSTER_NONE)
        return call_fail(call, "DISABLED", "the settings name no cluster");
    if (!*ticket && !catalog_find(call->engine, OWNER_ADMIN, call->name))
        return call_no_such_job(call);
    if (!*ticket)
        *ticket = cluster_reset(cluster, call->name);
    if (!cluster_reset_is_over(cluster, *ticket, &failure))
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
    cursor = metrics_write(call->parts->live->metrics, &call->viewer, cursor, &text);
    snprintf(next, sizeof(next), "%" PRId64, cursor);
    page_write_cursor(call, next);
    resp_bulk(call->out, buf_str(&text), text.len);
    buf_destroy(&text);
    return ANSWER_GIVEN;
}
