#include "daemon/host.h"

#include <stdio.h>

#include "daemon/cluster/cluster.h"
#include "daemon/common/window_text.h"
#include "daemon/daemon.h"
#include "daemon/exec/runner.h"
#include "daemon/reload/cron_probe.h"
#include "store/history.h"

static void prepare(void *context, struct run *run)
{
    struct daemon *daemon = context;
    char *cluster = run->job.cluster ? cluster_request_text(daemon->cluster, run) : NULL;

    runner_prepare(daemon->runner, run, cluster);
    free(cluster);
}

static void start(void *context, struct run *run)
{
    if (!run->process)
        prepare(context, run);
    runner_start(run);
}

static void probe(void *context, struct run *run)
{
    runner_probe(((struct daemon *)context)->runner, run);
}

static void call_off(void *context, struct run *run)
{
    (void)context;
    runner_call_off(run);
}

static void stop(void *context, struct run *run)
{
    (void)context;
    runner_stop(run);
}

static void kill_at_once(void *context, struct run *run)
{
    (void)context;
    runner_kill(run);
}

static bool has_ended(void *context, const struct run *run)
{
    (void)context;
    return runner_has_ended(run);
}

static bool was_started(void *context, const struct entry *entry, struct wall slot)
{
    struct daemon *daemon = context;

    return history_was_started(daemon->database.store, entry->id, daemon->engine.marks.era, slot);
}

static void find_result(void *context, const struct entry *entry, struct wall from,
                        struct wall until, struct slot_result *found)
{
    struct daemon *daemon = context;

    history_find_result(daemon->database.store, entry->id, daemon->engine.marks.era, from, until,
                        found);
}

struct spent_search {
    struct slot_result result;
    uint32_t job_id;
};

static void take_spent_result(void *context, const struct saved_job *job)
{
    struct spent_search *search = context;

    search->result = jobs_spent_result(job->def, job->done, job->record);
    search->job_id = job->id;
}

static struct slot_result spent_result(void *context, uint32_t owner, const char *name)
{
    struct daemon *daemon = context;
    struct spent_search search = {0};
    struct slot_result latest = {0};

    state_find_job(daemon->database.store, owner, name, take_spent_result, &search);
    if (search.result.result == RESULT_SKIPPED)
        history_find_result(daemon->database.store, search.job_id, daemon->engine.marks.era,
                            (struct wall){0}, (struct wall){INT64_MAX}, &latest);
    snprintf(search.result.reason, sizeof(search.result.reason), "%s", latest.reason);
    return search.result;
}

static char *read_variables(void *context, int64_t id)
{
    return history_read_variables(((struct daemon *)context)->database.store, id);
}

struct previous_search {
    bool only_trouble;
    struct wall *slot;
};

static bool note_previous(void *context, const struct row *row, const char *job_name)
{
    const struct previous_search *search = context;

    (void)job_name;
    if (result_is_open(row->result) || (search->only_trouble && !row_is_trouble_or_killed(row)))
        return true;
    *search->slot = row->last_slot;
    return false;
}

static bool find_previous(void *context, const struct entry *entry, struct wall before,
                          bool only_trouble, struct wall *slot)
{
    struct daemon *daemon = context;
    struct history_query query = history_everything(daemon->engine.marks.era);

    query.job_id = entry->id;
    query.trouble = only_trouble;
    query.until = wall_add(before, -1);
    return !history_each(daemon->database.store, &query, note_previous,
                         &(struct previous_search){only_trouble, slot});
}

static const char *veto(void *context, const struct entry *entry)
{
    return cron_probe_veto(((struct daemon *)context)->cron_probe, entry);
}

static int run_file_of(const struct daemon *daemon, const struct row *row)
{
    return row ? runner_ending_file(daemon->runner, row->id) : -1;
}

static void report(void *context, const struct entry *entry, const struct job *job,
                   const struct row *row)
{
    struct daemon *daemon = context;

    events_raise(&daemon->events, &(struct event){.kind = EVENT_RUN,
                                                  .entry = entry,
                                                  .job = job,
                                                  .row = row,
                                                  .run_file = run_file_of(daemon, row)});
}

static void alert(void *context, const struct entry *entry, const struct job *job,
                  enum alert_kind kind, const struct row *row)
{
    struct daemon *daemon = context;
    struct event event = {.kind = EVENT_ALERT_DUE,
                          .entry = entry,
                          .job = job,
                          .alert = kind,
                          .row = row,
                          .run_file = run_file_of(daemon, row)};

    if (!cluster_takes_alert(daemon->cluster, &event))
        events_raise(&daemon->events, &event);
}

static int64_t lock_capacity(void *context, const char *name)
{
    return settings_lock_capacity(&((struct daemon *)context)->settings, name);
}

static void overdue(void *context, const struct entry *entry, enum alert_kind kind)
{
    struct daemon *daemon = context;

    events_raise(
        &daemon->events,
        &(struct event){.kind = EVENT_OVERDUE, .entry = entry, .name = job_alert_name(kind)});
}

static void window_changed(void *context, const struct window *window)
{
    struct daemon *daemon = context;

    window_text_announce(&daemon->events, daemon->owners, engine_zone(&daemon->engine, NULL),
                         window);
    events_raise_bare(&daemon->events, EVENT_STATUS);
}

const struct engine_host host_of_daemon = {
    .prepare = prepare,
    .start = start,
    .probe = probe,
    .call_off = call_off,
    .stop = stop,
    .kill = kill_at_once,
    .has_ended = has_ended,
    .was_started = was_started,
    .find_result = find_result,
    .spent_result = spent_result,
    .read_variables = read_variables,
    .find_previous = find_previous,
    .veto = veto,
    .report = report,
    .alert = alert,
    .overdue = overdue,
    .window_changed = window_changed,
    .lock_capacity = lock_capacity,
};

void host_configure(struct engine *engine, const struct settings *settings, int64_t max_runs)
{
    engine_configure(engine, settings->defaults,
                     (struct engine_limits){.max_runs = MIN(settings->max_runs, max_runs),
                                            .max_user_runs = settings->users.max_runs,
                                            .max_user_jobs = settings->users.max_jobs,
                                            .max_user_connections = settings->users.max_connections,
                                            .history_bytes = settings->history.max_size,
                                            .crontab_alerts = settings->crontab_alerts.count > 0,
                                            .cluster = settings->cluster.name});
}
