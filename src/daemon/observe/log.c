#include "daemon/observe/log.h"

#include <inttypes.h>

#include "base/log.h"
#include "engine/why.h"
#include "store/history.h"

struct event_log {
    struct owners *owners;
    struct database *database;
    struct commit *commit;
};

void event_log_describe_run(struct buf *out, const struct row *row)
{
    if (row->count > 1 || result_is_idle(row->result))
        buf_printf(out, "%" PRId64 " slot%s ", row->count, row->count > 1 ? "s" : "");
    else
        buf_printf(out, "run %" PRId64 " ", row->id);
    if (result_is_open(row->result))
        buf_add_str(out, "started");
    else
        why_result(out, row);
}

static void write_for_job(const struct event_log *log, struct log_entry line,
                          const struct entry *entry, const char *text)
{
    struct reference reference;

    owners_reference(log->owners, OWNER_ADMIN, entry->owner, entry_name(entry), &reference);
    line.job = reference.text;
    log_write_entry(&line, text);
}

static struct log_entry line_of_run(const struct row *row)
{
    struct log_entry line = {.level = result_is_trouble(row->result) ? LOG_LEVEL_WARNING
                                                                     : LOG_LEVEL_INFO};

    log_entry_add_number(&line, "run", row->id);
    log_entry_add_text(&line, "result", result_name(row->result));
    if (row->started.ms && row->exit_code >= 0)
        log_entry_add_number(&line, "exit_code", row->exit_code);
    if (row->signal)
        log_entry_add_number(&line, "signal", row->signal);
    if (row->started.ms && row->result != RESULT_LOST)
        log_entry_add_number(&line, "duration_ms", row->duration_ms);
    return line;
}

static bool deserves_line(const struct event *event)
{
    enum result result = event->row->result;

    if (result_is_open(result) || (result == RESULT_OK && event->job->quiet))
        return false;
    /* In a cluster, a host skips every slot that another host wins. */
    if (result == RESULT_SKIPPED && event->job->cluster)
        return false;
    /* A series of skipped or missed slots gets one line. The record has yet to count this entry. */
    return !result_is_idle(result) || record_result(entry_record(event->entry), 0) != result;
}

static void on_run(void *context, const struct event *event)
{
    struct buf text = {0};

    if (!deserves_line(event))
        return;
    event_log_describe_run(&text, event->row);
    write_for_job(context, line_of_run(event->row), event->entry, text.data);
    buf_destroy(&text);
}

static void on_alert_queued(void *context, const struct event *event)
{
    write_for_job(context, (struct log_entry){.level = LOG_LEVEL_INFO}, event->entry, event->text);
}

static void on_daemon_event(void *context, const struct event *event)
{
    struct event_log *log = context;

    log_write(strcmp(event->name, "store") == 0 ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, NULL, "%s",
              event->text);
    history_put_event(&log->database->deferred, engine_now(log->database->engine), event->name,
                      event->text);
    commit_need(log->commit, LEDGER_NOW);
}

struct event_log *event_log_new(struct events *events, struct owners *owners,
                                struct database *database, struct commit *commit)
{
    struct event_log *log = mem_zalloc(sizeof(*log));

    *log = (struct event_log){.owners = owners, .database = database, .commit = commit};
    events_subscribe(events, EVENT_BIT(EVENT_RUN), on_run, log);
    events_subscribe(events, EVENT_BIT(EVENT_ALERT_QUEUED), on_alert_queued, log);
    events_subscribe(events, EVENT_BIT(EVENT_DAEMON), on_daemon_event, log);
    return log;
}

void event_log_free(struct event_log *log)
{
    free(log);
}
