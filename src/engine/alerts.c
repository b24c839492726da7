#include "engine/alerts.h"

#include "engine/faults.h"
#include "engine/presence.h"
#include "engine/unsaved.h"
#include "job/except.h"

/* Jobs arrive one by one, so a parent may be absent for this long before that is an alert. */
#define PARENT_GRACE_MS (10 * SECOND_MS)

/* Each week, the longest success shrinks by this part of itself. A run that is slow once a month is
 * thus never stuck, and a single slow run is forgotten in the end. */
#define LONGEST_DECAY 8
#define LONGEST_DECAY_MS (7 * DAY_MS)

/* The alerts that a success ends. */
#define ALERTED_UNTIL_SUCCESS (ALERTED_FAILURE | ALERTED_STALE | ALERTED_STUCK)

/* `missed` is left out, because every line of every crontab would raise it after a downtime. */
bool alerts_is_for_crontabs(const struct engine *engine, const struct entry *entry,
                            enum alert_kind event)
{
    return engine->limits.crontab_alerts && entry_is_from_crontab(entry) &&
           (event == ALERT_FAILURE || event == ALERT_RECOVERY || event == ALERT_STUCK ||
            event == ALERT_STALE);
}

static bool is_wanted(const struct engine *engine, const struct entry *entry, const struct job *job,
                      enum alert_kind event)
{
    return job_notifies_on(job, event) || alerts_is_for_crontabs(engine, entry, event);
}

static void raise_event(struct engine *engine, const struct entry *entry, const struct job *job,
                        enum alert_kind event, const struct row *row)
{
    if (engine->host->overdue && (event == ALERT_STALE || event == ALERT_STUCK))
        engine->host->overdue(engine->context, entry, event);
    if (engine->host->alert && is_wanted(engine, entry, job, event))
        engine->host->alert(engine->context, entry, job, event, row);
}

/* False if the flag was so already. */
static bool set_flag(struct engine *engine, struct entry *entry, enum alerted flag, bool value)
{
    if (((entry_record(entry)->alerted & flag) != 0) == value)
        return false;
    entry_activity(entry)->record.alerted ^= flag;
    unsaved_job(engine, entry);
    return true;
}

/* Raise the alert, unless `flag` says that it has been raised and has not cleared since. */
static void raise_once(struct engine *engine, struct entry *entry, const struct job *job,
                       enum alert_kind event, enum alerted flag, const struct row *row)
{
    if (set_flag(engine, entry, flag, true))
        raise_event(engine, entry, job, event, row);
}

void alerts_run_started(struct entry *entry)
{
    entry->activity->record.alerted &= ~(ALERTED_MISSED | ALERTED_BLOCKED);
}

static void note_duration(struct record *record, const struct row *row)
{
    if (row->finished.ms / LONGEST_DECAY_MS != record->last_success.ms / LONGEST_DECAY_MS)
        record->longest_success_ms -= record->longest_success_ms / LONGEST_DECAY;
    record->longest_success_ms = MAX(record->longest_success_ms, MAX(row->duration_ms, 1));
}

/* Where overlap is allowed, one run may succeed while the pile of the others remains. */
static bool stays_stuck(struct engine *engine, const struct entry *entry, const struct job *job)
{
    struct view view;

    if (!(entry_record(entry)->alerted & ALERTED_STUCK) || job->overlap != OVERLAP_ALLOW)
        return false;
    engine_view(engine, entry, &view);
    struct wall at = faults_stuck_at(entry, &view);
    return at.ms && at.ms <= engine_now(engine).ms;
}

/* A job that leaves out `stuck` must not recover from something that nobody was told. */
static void raise_recovery(struct engine *engine, const struct entry *entry, const struct job *job,
                           int64_t ended, const struct row *row)
{
    if (ended & ~(is_wanted(engine, entry, job, ALERT_STUCK) ? 0 : ALERTED_STUCK))
        raise_event(engine, entry, job, ALERT_RECOVERY, row);
}

static void note_success(struct engine *engine, struct entry *entry, const struct job *job,
                         const struct row *row)
{
    struct record *record = &entry->activity->record;

    note_duration(record, row);
    int64_t ended = record->alerted & ALERTED_UNTIL_SUCCESS;
    if (stays_stuck(engine, entry, job))
        ended &= ~ALERTED_STUCK;
    raise_recovery(engine, entry, job, ended, row);
    record->last_success = row->finished;
    record->failures = 0;
    record->alerted &= ~(ended | ALERTED_STALE_HELD | ALERTED_STALE_DEFERRED);
    raise_event(engine, entry, job, ALERT_SUCCESS, row);
}

/* The command's guard was false. A guard can stay false for ever, as after a package is removed, so
 * earlier failures must not wait for a success to end them. */
static void forget_failures(struct engine *engine, struct entry *entry, const struct job *job,
                            const struct row *row)
{
    struct record *record = &entry->activity->record;

    /* A stale job has not recovered yet: its next success will say so. */
    if (!(record->alerted & ALERTED_STALE))
        raise_recovery(engine, entry, job, record->alerted & ALERTED_UNTIL_SUCCESS, row);
    record->failures = 0;
    record->alerted &= ~(ALERTED_FAILURE | ALERTED_STUCK);
}

void alerts_slot_failed(struct engine *engine, struct entry *entry, const struct job *job,
                        const struct row *row)
{
    /* A one-shot has no further slot that could reach notify.after_failures. */
    int64_t failures_to_alert = job->at ? 1 : job->notify.after_failures;
    struct record *record = &entry->activity->record;

    if (++record->failures < failures_to_alert)
        return;
    /* The `missed` alert of a one-shot that never ran has said all that there is to say. */
    if (row->result == RESULT_MISSED && row->attempt == 1 && job_notifies_on(job, ALERT_MISSED))
        set_flag(engine, entry, ALERTED_FAILURE, true);
    else
        raise_once(engine, entry, job, ALERT_FAILURE, ALERTED_FAILURE, row);
}

bool alerts_run_ended(struct engine *engine, struct entry *entry, const struct job *job,
                      const struct row *row)
{
    struct record *record = &entry->activity->record;
    bool failed = result_is_failure(row->result);
    int64_t before = record->alerted;

    if (row->result == RESULT_OK)
        note_success(engine, entry, job, row);
    else if (row->result == RESULT_SKIPPED && row->started.ms)
        forget_failures(engine, entry, job, row);
    else if (failed)
        alerts_slot_failed(engine, entry, job, row);
    /* Under cron it is the shell that says why a command could not start, and that is mailed. */
    if (row->output_bytes > 0 || row->result == RESULT_ERROR) {
        bool only_failed = failed && !job_notifies_on(job, ALERT_OUTPUT);
        raise_event(engine, entry, job, only_failed ? ALERT_FAILED_OUTPUT : ALERT_OUTPUT, row);
    }
    /* While an alert stands, the timer is not set for it. */
    return before & ~record->alerted;
}

void alerts_missed(struct engine *engine, struct entry *entry, const struct job *job,
                   const struct row *row)
{
    /* A one-shot's slot is an incident of its own, whatever the job missed before an edit. */
    if (job->at)
        set_flag(engine, entry, ALERTED_MISSED, false);
    raise_once(engine, entry, job, ALERT_MISSED, ALERTED_MISSED, row);
}

static struct wall stale_at(const struct record *record, const struct job *job, struct wall now)
{
    /* A success dated in the future, by a clock that was wrong, must not silence the alert. */
    bool succeeded = record->last_success.ms && record->last_success.ms <= now.ms + STEP_LIMIT_MS;

    return wall_add(
        wall_latest(succeeded ? record->last_success : (struct wall){0}, record->watched_since),
        job->expect_success_within_ms);
}

/* A job whose time runs out during a timed pause gets the whole time again from the pause's end.
 * It gets that once between successes, or a nightly pause could hide a dead job for ever. */
static struct wall watch_stale(struct engine *engine, struct entry *entry, const struct job *job)
{
    if (!job->expect_success_within_ms || !job->enabled) {
        if (entry_record(entry)->watched_since.ms) {
            struct record *record = &entry_activity(entry)->record;
            record->watched_since.ms = 0;
            record->alerted &= ~(ALERTED_STALE | ALERTED_STALE_HELD | ALERTED_STALE_DEFERRED);
            unsaved_job(engine, entry);
        }
        return (struct wall){0};
    }
    struct record *record = &entry_activity(entry)->record;
    struct wall now = engine_now(engine);
    bool holds = entry_paused_until(entry).ms;
    bool defers = !holds && set_flag(engine, entry, ALERTED_STALE_HELD, false) &&
                  set_flag(engine, entry, ALERTED_STALE_DEFERRED, true);
    if (defers || !record->watched_since.ms || record->watched_since.ms > now.ms) {
        record->watched_since = now;
        unsaved_job(engine, entry);
    }
    struct wall due = stale_at(record, job, now);
    if (due.ms > now.ms)
        return due;
    if (holds)
        set_flag(engine, entry, ALERTED_STALE_HELD, true);
    else
        raise_once(engine, entry, job, ALERT_STALE, ALERTED_STALE, NULL);
    return (struct wall){0};
}

static struct wall watch_stuck(struct engine *engine, struct entry *entry, const struct view *view)
{
    if (entry_record(entry)->alerted & ALERTED_STUCK || !view->job.enabled ||
        entry_is_paused(entry))
        return (struct wall){0};
    struct wall at = faults_stuck_at(entry, view);
    if (!at.ms || at.ms > engine_now(engine).ms)
        return at;
    raise_once(engine, entry, &view->job, ALERT_STUCK, ALERTED_STUCK, NULL);
    return (struct wall){0};
}

/* Note whether something keeps the job from running at all. No run will tell of that, so it is
 * raised as a failure here, and as a recovery once it is mended. */
static void note_obstacle(struct engine *engine, struct entry *entry, const struct job *job,
                          enum alerted flag, bool present)
{
    if (present && (!job->enabled || entry_is_paused(entry)))
        return;
    if (set_flag(engine, entry, flag, present))
        raise_event(engine, entry, job, present ? ALERT_FAILURE : ALERT_RECOVERY, NULL);
}

static int64_t on_parent_grace_over(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct entry *entry = data;
    struct engine *engine = engine_of(entry);
    struct job job;

    (void)loop, (void)id;
    entry->activity->parents->grace = 0;
    job_unpack(&job, engine_def(engine, entry));
    if (engine->phase == ENGINE_ACTIVE)
        note_obstacle(engine, entry, &job, ALERTED_NO_PARENT, faults_missing_parent(entry) != NULL);
    return AE_NOMORE;
}

void alerts_parents_changed(struct engine *engine, struct entry *entry)
{
    struct parent_links *parents = entry->activity->parents;
    bool alerted = entry->activity->record.alerted & ALERTED_NO_PARENT;

    if ((parents->missing != 0) == alerted || engine->phase != ENGINE_ACTIVE) {
        aeDeleteTimeEvent(engine->loop, parents->grace);
        parents->grace = 0;
    } else if (!parents->grace) {
        parents->grace =
            aeCreateTimeEvent(engine->loop, PARENT_GRACE_MS, on_parent_grace_over, entry, NULL);
    }
}

static struct wall watch_holidays(struct engine *engine, struct entry *entry,
                                  const struct view *view)
{
    struct wall end = except_holidays_end(&view->job, &view->schedule).at;
    bool is_over = end.ms && end.ms <= engine_now(engine).ms;

    set_flag(engine, entry, ALERTED_HOLIDAYS_OVER, is_over);
    return is_over ? (struct wall){0} : end;
}

struct wall alerts_watch(struct engine *engine, struct entry *entry, const struct view *view)
{
    bool lacks_dates = view->broken == FIELD_CALENDARS || view->broken == FIELD_EXCEPT ||
                       view->broken == FIELD_EVERY_NTH;

    if (entry->activity && entry->activity->parents)
        alerts_parents_changed(engine, entry);
    else
        note_obstacle(engine, entry, &view->job, ALERTED_NO_PARENT, false);
    note_obstacle(engine, entry, &view->job, ALERTED_NO_ZONE, view->broken && !lacks_dates);
    note_obstacle(engine, entry, &view->job, ALERTED_NO_CALENDAR, lacks_dates);
    struct wall stuck = watch_stuck(engine, entry, view);
    struct wall stale = watch_stale(engine, entry, &view->job);
    return wall_earliest_set(wall_earliest_set(stuck, stale), watch_holidays(engine, entry, view));
}

void alerts_job_lost(struct engine *engine, const struct entry *entry)
{
    struct job job;

    job_unpack(&job, engine_def(engine, entry));
    if (job.enabled && !entry->done)
        raise_event(engine, entry, &job, ALERT_STALE, NULL);
}

void alerts_file_vanished(struct engine *engine, const struct entry *entry)
{
    if (entry_record(entry)->watched_since.ms)
        alerts_job_lost(engine, entry);
}
