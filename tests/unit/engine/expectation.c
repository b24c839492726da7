/* The rules of aecron.yaml(5) are written here a second time, in their simplest form. Each time
 * limit counts only from the latest disturbance, so the engine may find a fault sooner than this
 * check demands, but never later. */
#include "unit/engine/expectation.h"

#include "engine/faults.h"

#define BIT(fault) (1U << (fault))

/* For a user's job that waits for its share of the loop. */
#define SLACK_MS SECOND_MS

void expectation_disturb(struct expectation *expectation, struct wall instant)
{
    expectation->calm_since = wall_latest(expectation->calm_since, instant);
}

void expectation_unwatch(struct expectation *expectation)
{
    expectation->told &= ~BIT(FAULT_STALE);
    expectation->standing &= ~BIT(FAULT_STALE);
}

void expectation_crash(struct expectation *expectation, const struct record *stored)
{
    expectation->failing = stored->failures > 0;
    expectation->told = (stored->alerted & ALERTED_FAILURE ? BIT(FAULT_FAILING) : 0) |
                        (stored->alerted & ALERTED_STALE ? BIT(FAULT_STALE) : 0) |
                        (stored->alerted & ALERTED_STUCK ? BIT(FAULT_STUCK) : 0) |
                        (stored->alerted & ALERTED_NO_PARENT ? BIT(FAULT_NO_PARENT) : 0);
    expectation->standing = expectation->told;
}

void expectation_row(struct expectation *expectation, const struct entry *entry,
                     const struct job *job, const struct row *row)
{
    /* A slot that is lost may well have done its work. */
    expectation->failing |=
        result_is_failure(row->result) && row->result != RESULT_LOST && !row->retry_id;
    /* A retry that never starts leaves the failure before it as the slot's outcome. */
    expectation->failing |= row->attempt > 1 && !row->started.ms && !entry->gone &&
                            (result_is_idle(row->result) || row->result == RESULT_KILLED);
    expectation->missed_one_shot = job->at && row->result == RESULT_MISSED && row->attempt == 1;
    if (row->result != RESULT_OK)
        return;
    expectation->failing = false;
    expectation->last_success = wall_latest(expectation->last_success, row->finished);
    expectation->longest_ms = MAX(expectation->longest_ms, row->duration_ms);
    expectation->standing &= BIT(FAULT_NO_PARENT);
    /* A pile of runs may outlast a success. */
    expectation->told &=
        BIT(FAULT_NO_PARENT) | (job->overlap == OVERLAP_ALLOW ? BIT(FAULT_STUCK) : 0);
}

const char *expectation_alert(struct expectation *expectation, const struct entry *entry,
                              enum alert_kind event, const struct row *row)
{
    enum fault fault = event == ALERT_STUCK   ? FAULT_STUCK
                       : event == ALERT_STALE ? FAULT_STALE
                       : row                  ? FAULT_FAILING
                                              : FAULT_NO_PARENT;

    if (event == ALERT_RECOVERY && !row) {
        expectation->told &= ~BIT(fault);
        expectation->standing &= ~BIT(fault);
    }
    if (event == ALERT_MISSED && expectation->missed_one_shot)
        expectation->told |= BIT(FAULT_FAILING);
    if (event != ALERT_FAILURE && event != ALERT_STUCK && event != ALERT_STALE)
        return NULL;
    bool repeats = expectation->standing & BIT(fault);
    expectation->told |= BIT(fault);
    expectation->standing |= BIT(fault);
    if (fault == FAULT_STUCK && entry_is_paused(entry))
        return "false_alarm";
    return repeats ? "repeated_alert" : NULL;
}

static bool is_stuck(const struct expectation *expectation, const struct entry *entry,
                     const struct job *job, int64_t every_ms, struct wall now)
{
    struct wall since = wall_latest(expectation->calm_since, expectation->last_success);
    int64_t runs = 0;

    if (!entry->activity || !every_ms)
        return false;
    bool piles = job->overlap == OVERLAP_ALLOW;
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        if (!run_has_ended(run) && runs++ <= piles)
            since = wall_latest(since, run->row.due);
    }
    int64_t lasted_ms = now.ms - since.ms - SLACK_MS;
    /* The timer that finds a pile comes with the next slot. */
    if (piles)
        lasted_ms -= every_ms;
    int64_t lost = piles ? runs - 2 : runs > 0 ? lasted_ms / every_ms : 0;
    return (lost >= 10 || (lost >= 1 && lasted_ms >= 5 * MINUTE_MS)) &&
           lasted_ms >= 2 * expectation->longest_ms + 2;
}

static bool lacks_parent(const struct entry *entry, const struct job *job)
{
    VALUES_EACH (name, job->after) {
        const struct entry *parent = registry_find(registry_of(entry), entry->owner, name);
        if (!parent || parent->gone)
            return true;
    }
    return false;
}

const char *expectation_check(struct expectation *expectation, const struct entry *entry,
                              int64_t every_ms)
{
    struct engine *engine = engine_of(entry);
    struct diagnosis diagnosis = faults_diagnose(engine, entry);
    struct wall now = engine_now(engine);
    int64_t calm_ms = now.ms - expectation->calm_since.ms - SLACK_MS;
    int64_t idle_ms = MIN(calm_ms, now.ms - expectation->last_success.ms - SLACK_MS);
    struct job job;

    job_unpack(&job, entry_def(entry));
    if (entry_is_paused(entry))
        return diagnosis.severity == SEVERITY_CRITICAL ? "false_alarm" : NULL;
    bool orphan = lacks_parent(entry, &job);
    bool stale = job.expect_success_within_ms && idle_ms >= job.expect_success_within_ms;
    unsigned due = (expectation->failing ? BIT(FAULT_FAILING) : 0) |
                   (stale ? BIT(FAULT_STALE) : 0) |
                   (orphan && calm_ms >= 10 * SECOND_MS ? BIT(FAULT_NO_PARENT) : 0) |
                   (is_stuck(expectation, entry, &job, every_ms, now) ? BIT(FAULT_STUCK) : 0);
    if (due && (due & ~diagnosis.faults || diagnosis.severity != SEVERITY_CRITICAL))
        return "green";
    if (due & ~expectation->told)
        return "no_alert";
    return diagnosis.faults &
                   ~(expectation->told | BIT(FAULT_BLOCKED) | (orphan ? BIT(FAULT_NO_PARENT) : 0))
               ? "false_alarm"
               : NULL;
}
