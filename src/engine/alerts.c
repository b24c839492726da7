#include "engine/alerts.h"

#include "engine/unsaved.h"

static void raise_event(struct engine *engine, const struct entry *entry, const struct job *job,
                        enum alert_kind event, const struct row *row)
{
    if (engine->host->alert && job_notifies_on(job, event))
        engine->host->alert(engine->context, entry, job, event, row);
}

/* Raise the alert, unless `flag` says that it has been raised and has not cleared since. */
static void raise_once(struct engine *engine, struct entry *entry, const struct job *job,
                       enum alert_kind event, enum alerted flag, const struct row *row)
{
    struct record *record = &entry_activity(entry)->record;

    if (record->alerted & flag)
        return;
    record->alerted |= flag;
    unsaved_job(engine, entry);
    raise_event(engine, entry, job, event, row);
}

void alerts_run_started(struct entry *entry)
{
    entry->activity->record.alerted &= ~ALERTED_MISSED;
}

static void note_success(struct engine *engine, struct entry *entry, const struct job *job,
                         const struct row *row)
{
    struct record *record = &entry->activity->record;

    if (record->alerted & (ALERTED_FAILURE | ALERTED_STALE))
        raise_event(engine, entry, job, ALERT_RECOVERY, row);
    record->last_success = row->finished;
    record->failures = 0;
    record->alerted &= ~(ALERTED_FAILURE | ALERTED_STALE);
    raise_event(engine, entry, job, ALERT_SUCCESS, row);
}

/* The command's guard was false. A guard can stay false for ever, as after a package is removed, so
 * earlier failures must not wait for a success to end them. */
static void forget_failures(struct record *record)
{
    record->failures = 0;
    record->alerted &= ~ALERTED_FAILURE;
}

void alerts_run_ended(struct engine *engine, struct entry *entry, const struct job *job,
                      const struct row *row)
{
    bool failed = result_is_failure(row->result);

    if (row->result == RESULT_OK)
        note_success(engine, entry, job, row);
    else if (row->result == RESULT_SKIPPED && row->started.ms)
        forget_failures(&entry->activity->record);
    else if (failed && ++entry->activity->record.failures >= job->notify.after_failures)
        raise_once(engine, entry, job, ALERT_FAILURE, ALERTED_FAILURE, row);
    /* Under cron it is the shell that says why a command could not start, and that is mailed. */
    if (row->output_bytes == 0 && row->result != RESULT_ERROR)
        return;
    bool only_failed = failed && !job_notifies_on(job, ALERT_OUTPUT);
    raise_event(engine, entry, job, only_failed ? ALERT_FAILED_OUTPUT : ALERT_OUTPUT, row);
}

void alerts_missed(struct engine *engine, struct entry *entry, const struct job *job,
                   const struct row *row)
{
    raise_once(engine, entry, job, ALERT_MISSED, ALERTED_MISSED, row);
}

struct wall alerts_watch(struct engine *engine, struct entry *entry, const struct job *job)
{
    if (!job->expect_success_within_ms || !job->enabled) {
        if (entry_record(entry)->watched_since.ms) {
            entry->activity->record.watched_since.ms = 0;
            entry->activity->record.alerted &= ~ALERTED_STALE;
            unsaved_job(engine, entry);
        }
        return (struct wall){0};
    }
    struct record *record = &entry_activity(entry)->record;
    struct wall now = engine_now(engine);
    /* A success dated in the future, by a clock that was wrong, must not silence the alert. */
    bool succeeded = record->last_success.ms && record->last_success.ms <= now.ms + STEP_LIMIT_MS;
    if (!record->watched_since.ms || record->watched_since.ms > now.ms) {
        record->watched_since = now;
        unsaved_job(engine, entry);
    }
    struct wall due = wall_add(
        wall_latest(succeeded ? record->last_success : (struct wall){0}, record->watched_since),
        job->expect_success_within_ms);
    if (due.ms <= now.ms)
        raise_once(engine, entry, job, ALERT_STALE, ALERTED_STALE, NULL);
    return due.ms <= now.ms ? (struct wall){0} : due;
}
