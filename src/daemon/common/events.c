#include "daemon/common/events.h"

#include <inttypes.h>

#include "base/log.h"
#include "daemon/cluster/cluster.h"
#include "daemon/common/reply_map.h"
#include "daemon/observe/metrics.h"
#include "daemon/observe/textfile.h"
#include "daemon/server/server.h"
#include "engine/why.h"
#include "store/history.h"

struct news {
    const char *event;
    const struct entry *entry; /* NULL for the daemon's own */
    const struct row *row;     /* or NULL */
    const char *text;
};

static char *render(struct daemon *daemon, uint32_t viewer, const struct news *news)
{
    const struct entry *entry = news->entry;
    struct reply_map facts = {0}, run;

    if (entry)
        owners_reference(daemon, viewer, entry->owner, entry_name(entry), &facts.reference);
    reply_map_time(&facts, "time", daemon_host_zone(daemon), aeWallNow(daemon->loop));
    reply_map_text(&facts, "event", news->event);
    reply_map_text(&facts, "job", entry ? facts.reference.text : NULL);
    reply_map_text(&facts, "text", news->text);
    if (entry && news->row)
        reply_map_of_row(&run, daemon, viewer, news->row, entry_name(entry));
    json_t *object = reply_map_json(&facts);
    json_object_set_new(object, "run", entry && news->row ? reply_map_json(&run) : json_null());
    char *text = json_dumps(object, JSON_COMPACT);
    json_decref(object);
    return text;
}

static void publish(struct daemon *daemon, const struct news *news)
{
    uint32_t owner = news->entry ? news->entry->owner : OWNER_ADMIN;
    char *rendered[2] = {NULL, NULL}; /* for the admin, and for another owner */

    textfile_outdated(daemon);
    LIST_EACH (client, server_subscribers(daemon), struct client, subscriber_link) {
        char **text = &rendered[client->owner != OWNER_ADMIN];
        if ((client->owner != OWNER_ADMIN && client->owner != owner) || client->closing)
            continue;
        *text = *text ? *text : render(daemon, client->owner, news);
        server_push(client, *text);
    }
    free(rendered[0]);
    free(rendered[1]);
}

static void log_for(struct daemon *daemon, enum log_level level, const struct entry *entry,
                    const char *text)
{
    struct reference reference;

    owners_reference(daemon, OWNER_ADMIN, entry->owner, entry_name(entry), &reference);
    log_write(level, reference.text, "%s", text);
}

void feed_row(struct daemon *daemon, const struct entry *entry, const struct job *job,
              const struct row *row)
{
    bool idle = row->result == RESULT_SKIPPED || row->result == RESULT_MISSED;
    bool repeated = idle && (record_result(entry_record(entry), 0) == row->result ||
                             (job->cluster && row->result == RESULT_SKIPPED));
    struct news news = {idle ? result_name(row->result) : "finished", entry, row, NULL};
    struct buf text = {0};

    if (row->result == RESULT_RUNNING) {
        textfile_outdated(daemon);
        if (!server_subscribers(daemon)->count)
            return;
        news.event = "started";
        buf_printf(&text, "run %" PRId64 " started", row->id);
    } else {
        metrics_count_row(daemon, row);
        if (row->count > 1 || idle)
            buf_printf(&text, "%" PRId64 " slot%s ", row->count, row->count > 1 ? "s" : "");
        else
            buf_printf(&text, "run %" PRId64 " ", row->id);
        why_result(&text, row);
        if (!repeated && !(job->quiet && row->result == RESULT_OK))
            log_for(daemon, row->result >= RESULT_MISSED ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                    entry, text.data);
    }
    news.text = text.data;
    publish(daemon, &news);
    buf_destroy(&text);
}

void feed_job(struct daemon *daemon, const struct entry *entry, const char *event)
{
    cluster_job_changed(daemon, entry);
    publish(daemon, &(struct news){event, entry, NULL, event});
}

void feed_alert(struct daemon *daemon, const struct entry *entry, const char *text)
{
    log_for(daemon, LOG_LEVEL_INFO, entry, text);
    publish(daemon, &(struct news){"alert", entry, NULL, text});
}

void feed_daemon(struct daemon *daemon, const char *kind, const char *format, ...)
{
    struct buf text = {0};
    va_list args;

    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    log_write(strcmp(kind, "store") == 0 ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, NULL, "%s",
              text.data);
    history_put_event(daemon->store, aeWallNow(daemon->loop), kind, text.data);
    publish(daemon, &(struct news){"daemon", NULL, NULL, text.data});
    buf_destroy(&text);
}
