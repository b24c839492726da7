/* A job is stuck when a run, going or waiting, has cost it ten slots, or one slot and five minutes,
 * and has also lasted twice as long as the job's longest recent success.
 *
 * The slots are worked out from the schedule, not counted as they are skipped. The rule thus needs
 * no state of its own, holds across restarts, and treats a slot alike whether it is skipped, queued
 * or left in a backlog. It gives an instant, for which the job's one timer is set. */
#include "engine/faults.h"

#include <assert.h>
#include <inttypes.h>

#include "engine/presence.h"
#include "engine/run.h"
#include "job/except.h"

#define STUCK_SLOTS 10
#define STUCK_MS (5 * MINUTE_MS)

static_assert(STUCK_SLOTS <= RECENT_MAX, "replaced runs are counted in `recent`");

static const struct run *run_after(const struct run *run)
{
    return list_item(run->job_link.next, offsetof(struct run, job_link));
}

/* The first run from `run` on that is not over, or NULL. A wait for parents costs no slot. */
static const struct run *first_unfinished(const struct run *run)
{
    while (run &&
           (!result_is_open(run->row.result) || run_has_ended(run) || run->stage == STAGE_PARENTS))
        run = run_after(run);
    return run;
}

static const struct run *oldest_run(const struct entry *entry)
{
    if (!entry->activity)
        return NULL;
    return first_unfinished(LIST_FIRST_ITEM(&entry->activity->runs, struct run, job_link));
}

/* When the run began to be in the way. Retries count from the first attempt. A suspend, a step of
 * the clock, the daemon's downtime or a wait in a pause does not count. */
static struct wall busy_since(const struct run *run, const struct view *view)
{
    const struct gap *gap = &engine_of(run->entry)->gap;
    struct wall since = run->row.due;

    if (run->stage == STAGE_PAUSED)
        return engine_now(engine_of(run->entry));
    if (run->row.attempt > 1 && run->row.trigger != TRIGGER_CATCHUP && !row_is_planned(&run->row))
        since.ms = MIN(since.ms, run->row.slot.ms + view->jitter_ms);
    if (gap->kind != GAP_NONE && since.ms < gap->until.ms)
        since.ms += gap->until.ms - MAX(gap->from.ms, since.ms);
    return wall_latest(since, run->released_at);
}

static int64_t usual_duration_ms(const struct record *record)
{
    /* A record from schema 1, or one learnt from a cluster, has only the latest duration. */
    if (!record->longest_success_ms && record->last_success.ms && !record->failures)
        return record->last_duration_ms;
    return record->longest_success_ms;
}

/* When a run that has been there from `since` has cost enough slots; 0 if it never will. */
static struct wall costly_at(const struct run *run, const struct view *view, struct wall since)
{
    struct wall slot = wall_add(since, -view->jitter_ms), limit = wall_add(since, STUCK_MS);

    /* The count of lost triggers is not stored, and starts again with the daemon. */
    if (job_only_follows(&view->job) && run->lost_triggers > 0)
        return run->lost_triggers >= STUCK_SLOTS ? since : limit;
    for (int slots = 0; slots < STUCK_SLOTS; slots++) {
        if (!view_slot_after(view, slot, &slot))
            return slots ? limit : (struct wall){0};
        if (slot.ms + view->jitter_ms >= limit.ms)
            return slots ? limit : wall_add(slot, view->jitter_ms);
    }
    return wall_add(slot, view->jitter_ms);
}

/* With overlap: allow no slot is lost, so each run behind the oldest stands for one. The time
 * counts from the second run, or one hung run would make every healthy run after it a pile. */
static struct wall piled_up_at(const struct run *oldest, const struct view *view)
{
    const struct run *second = first_unfinished(run_after(oldest)), *last = second;

    if (!second)
        return (struct wall){0};
    for (int count = 1; last && count < STUCK_SLOTS; count++)
        last = first_unfinished(run_after(last));
    int64_t usual_ms = usual_duration_ms(entry_record(oldest->entry));
    return wall_add(busy_since(second, view), MAX(last ? 0 : STUCK_MS, 2 * usual_ms));
}

/* With overlap: replace no run outlives the next slot, so a hang shows as a series of kills. */
static bool is_always_replaced(const struct record *record, const struct job *job)
{
    for (int age = 0; age < STUCK_SLOTS; age++) {
        if (record_result(record, age) != RESULT_KILLED)
            return false;
    }
    return job->overlap == OVERLAP_REPLACE;
}

struct wall faults_stuck_at(const struct entry *entry, const struct view *view)
{
    const struct record *record = entry_record(entry);
    const struct run *run = oldest_run(entry);

    if (!run)
        return (struct wall){0};
    if (view->job.overlap == OVERLAP_ALLOW && !view->job.repeat_after_ms)
        return piled_up_at(run, view);
    if (is_always_replaced(record, &view->job))
        return WAKE_AT_ONCE;
    struct wall since = busy_since(run, view);
    /* A queued run is not to blame for the time that the success before it took. */
    if (record->last_success.ms <= engine_now(engine_of(entry)).ms)
        since = wall_latest(since, record->last_success);
    struct wall at = costly_at(run, view, since);
    return at.ms ? wall_latest(at, wall_add(since, 2 * usual_duration_ms(record))) : at;
}

const char *faults_missing_parent(const struct entry *entry)
{
    if (!entry->activity || !entry->activity->parents || !entry->activity->parents->missing)
        return NULL;
    /* The parents of a job of at(1) go as they succeed. One that never ran blocks the job. */
    if (def_get(entry_def(entry), FIELD_QUEUE))
        return NULL;
    for (const char *name = def_get(entry_def(entry), FIELD_AFTER); name;
         name = values_next(name)) {
        const struct entry *parent = registry_find(registry_of(entry), entry->owner, name);
        if (!parent || parent->gone)
            return name;
    }
    return NULL;
}

static void describe_no_parent(struct buf *out, const struct entry *entry, const struct job *job)
{
    const char *name = faults_missing_parent(entry);

    (void)job;
    buf_printf(out, "cannot run: its `after` names %s, and there is no such job", name);
}

static void describe_broken(struct buf *out, const struct entry *entry, const struct job *job)
{
    struct schedule schedule;
    enum field_id culprit;
    struct error err = {"its zone or its calendar was missing"};

    job_schedule(job, engine_of(entry)->zones, 0, &schedule, &culprit, &err);
    buf_printf(out, "cannot run: %s", err.text);
}

static void describe_holidays_over(struct buf *out, const struct entry *entry,
                                   const struct job *job)
{
    struct schedule schedule;
    enum field_id culprit;
    struct error err;

    buf_add_str(out, "may run on holidays");
    if (!job_schedule(job, engine_of(entry)->zones, 0, &schedule, &culprit, &err))
        return;
    buf_add_str(out, ", as ");
    except_describe_end(out, except_holidays_end(job, &schedule), schedule.zone);
}

static void describe_no_zone(struct buf *out, const struct entry *entry, const struct job *job)
{
    if (!job->timezone || job->on_calendar.count || job->except.count)
        describe_broken(out, entry, job);
    else
        buf_printf(out, "cannot run: its zone %s is no longer on this host", job->timezone);
}

static void describe_stuck(struct buf *out, const struct entry *entry, const struct job *job)
{
    const struct run *run = oldest_run(entry);

    if (!run) {
        buf_add_str(out, "was stuck, and has had no success since");
    } else if (is_always_replaced(entry_record(entry), job)) {
        buf_add_str(out, "is stuck: each run is replaced before it can end");
    } else if (run->row.attempt > 1 && run->row.due.ms > engine_now(engine_of(entry)).ms) {
        buf_printf(out, "is stuck: run %" PRId64 " is a retry that is not due for another %s",
                   run->row.id,
                   duration_rough(run->row.due.ms - engine_now(engine_of(entry)).ms).text);
    } else {
        bool running = run->stage == STAGE_RUNNING;
        struct wall from = running ? run->row.started : run->row.due;
        buf_printf(out, "is stuck: run %" PRId64 " has been %s for %s", run->row.id,
                   running ? "running" : "waiting",
                   duration_rough(MAX(engine_now(engine_of(entry)).ms - from.ms, 0)).text);
        if (job->overlap == OVERLAP_ALLOW)
            buf_printf(out, ", and %zu runs have piled up", entry->activity->runs.count);
    }
}

static void describe_failing(struct buf *out, const struct entry *entry, const struct job *job)
{
    (void)job;
    buf_printf(out, "is failing (%" PRId64 " in a row)", entry_record(entry)->failures);
}

static void describe_blocked(struct buf *out, const struct entry *entry, const struct job *job)
{
    (void)entry, (void)job;
    buf_add_str(out, "is blocked: its latest slot had no run, because of a job that it follows");
}

static void describe_stale(struct buf *out, const struct entry *entry, const struct job *job)
{
    (void)entry;
    buf_printf(out, "is stale: it has had no success for %s",
               duration_text(job->expect_success_within_ms).text);
}

static const struct {
    const char *name;
    enum alerted flag; /* or 0 if the record does not decide */
    enum severity while_paused;
    void (*describe)(struct buf *out, const struct entry *entry, const struct job *job);
    bool only_warns;
} fault_traits[FAULT_COUNT] = {
    [FAULT_NO_PARENT] = {"no_parent", 0, SEVERITY_OK, .describe = describe_no_parent},
    [FAULT_NO_ZONE] = {"no_zone", ALERTED_NO_ZONE, SEVERITY_OK, .describe = describe_no_zone},
    [FAULT_NO_CALENDAR] = {"no_calendar", ALERTED_NO_CALENDAR, SEVERITY_OK,
                           .describe = describe_broken},
    [FAULT_STUCK] = {"stuck", ALERTED_STUCK, SEVERITY_OK, .describe = describe_stuck},
    [FAULT_FAILING] = {"failing", ALERTED_FAILURE, SEVERITY_OK, .describe = describe_failing},
    [FAULT_BLOCKED] = {"blocked", ALERTED_BLOCKED, SEVERITY_OK, .describe = describe_blocked},
    /* This is how a pause that somebody forgot comes to light. */
    [FAULT_STALE] = {"stale", ALERTED_STALE, SEVERITY_WARNING, .describe = describe_stale},
    [FAULT_HOLIDAYS_OVER] = {"holidays_over", ALERTED_HOLIDAYS_OVER, SEVERITY_OK,
                             .describe = describe_holidays_over, .only_warns = true},
};

/* The `notify.when` of a crontab's line only mimics cron's mail: nobody chose to leave stuck out.
 */
static bool reports_stuck(const struct entry *entry, const struct job *job)
{
    return job_notifies_on(job, ALERT_STUCK) || entry_is_from_crontab(entry);
}

struct diagnosis faults_diagnose(struct engine *engine, const struct entry *entry)
{
    struct diagnosis found = {0};
    struct job job;

    if (!entry->activity || entry->gone)
        return found;
    unsigned faults = faults_missing_parent(entry) ? 1U << FAULT_NO_PARENT : 0;
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        faults |= entry->activity->record.alerted & fault_traits[fault].flag ? 1U << fault : 0;
    if (!faults)
        return found;
    job_unpack(&job, engine_def(engine, entry));
    if (!reports_stuck(entry, &job))
        faults &= ~(1U << FAULT_STUCK);
    /* A disabled job has no run that could clear a fault. */
    found.faults = job.enabled ? faults : 0;
    for (enum fault fault = FAULT_COUNT; fault-- > 0;) {
        if (!diagnosis_has(found, fault))
            continue;
        enum severity severity = entry_is_paused(entry)           ? fault_traits[fault].while_paused
                                 : fault_traits[fault].only_warns ? SEVERITY_WARNING
                                                                  : SEVERITY_CRITICAL;
        /* The parent is what needs mending. */
        if (fault == FAULT_BLOCKED)
            severity = MIN(severity, SEVERITY_WARNING);
        found.first = fault;
        found.severity = MAX(found.severity, severity);
    }
    return found;
}

const char *fault_name(enum fault fault)
{
    return fault_traits[fault].name;
}

void faults_explain(struct buf *out, const struct entry *entry, const char *reference,
                    enum fault fault)
{
    struct job job;

    job_unpack(&job, engine_def(engine_of(entry), entry));
    buf_printf(out, "%s%s ", reference, entry_is_paused(entry) ? PAUSED_CLAUSE : "");
    fault_traits[fault].describe(out, entry, &job);
    if (job.queue && entry->done)
        buf_printf(out, "; to dismiss it: aectl delete %s", reference);
}

void faults_describe_alert(struct buf *out, const struct entry *entry, const struct job *job,
                           enum alert_kind event)
{
    if (entry->gone)
        buf_add_str(out, "is no longer run or watched: its file has vanished or is empty");
    else if (event == ALERT_RECOVERY)
        buf_add_str(out, "can run again");
    else if (event == ALERT_STUCK)
        describe_stuck(out, entry, job);
    else if (event == ALERT_STALE)
        describe_stale(out, entry, job);
    else if (faults_missing_parent(entry))
        describe_no_parent(out, entry, job);
    else
        describe_no_zone(out, entry, job);
}
