/* RUN.LIST: the runs that are going or waiting now. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/commands/commands.h"
#include "daemon/common/reply_map.h"
#include "daemon/exec/runner.h"
#include "engine/why.h"
#include "store/history.h"

#define USUAL_SUCCESSES 5
#define USUAL_LOOKED_AT 50
#define JOBS_PER_CLOCK_READ 256

/* The durations of a job's latest successes, in ascending order. */
struct latest_successes {
    int64_t ms[USUAL_SUCCESSES];
    size_t count, looked_at;
};

static bool note_duration(void *context, const struct row *row, const char *job_name)
{
    struct latest_successes *durations = context;

    (void)job_name;
    if (row->result == RESULT_OK && row->finished.ms) {
        size_t at = durations->count++;
        for (; at > 0 && durations->ms[at - 1] > row->duration_ms; at--)
            durations->ms[at] = durations->ms[at - 1];
        durations->ms[at] = row->duration_ms;
    }
    return durations->count < USUAL_SUCCESSES && ++durations->looked_at < USUAL_LOOKED_AT;
}

/* The median of the job's latest successes, or 0. If the history has none within reach, the
 * longest that the job's record remembers stands in. */
static int64_t usual_ms(const struct call *call, const struct entry *entry)
{
    struct history_query query = history_everything(call->engine->marks.era);
    const struct record *record = entry_record(entry);
    struct latest_successes durations = {0};

    query.job_id = entry->id;
    if (record->last_success.ms)
        history_each(call->database->store, &query, note_duration, &durations);
    return durations.count ? MAX(durations.ms[durations.count / 2], 1) : record->longest_success_ms;
}

static void write_run(struct call *call, const struct run *run, int64_t usual)
{
    const struct entry *entry = run->entry;
    const struct zone *zone = engine_zone(call->engine, run->job.timezone);
    bool is_running = run->stage == STAGE_RUNNING;
    pid_t supervisor = runner_supervisor(run);
    struct buf wait = {0};
    struct reply_map map;

    map.count = 0;
    owners_reference(call->owners, call->client->owner, entry->owner, entry_name(entry),
                     &map.reference);
    if (!is_running)
        why_wait(&wait, run, zone);
    reply_map_number(&map, "id", run->row.id, true);
    reply_map_text(&map, "job", map.reference.text);
    reply_map_text(&map, "state", is_running ? "running" : "waiting");
    reply_map_number(&map, "attempt", run->row.attempt, true);
    reply_map_time(&map, "slot", zone, run->row.slot);
    reply_map_time(&map, "started", zone, is_running ? run->row.started : (struct wall){0});
    reply_map_number(&map, "usual_ms", usual, usual > 0);
    reply_map_number(&map, "supervisor", supervisor, supervisor > 0);
    reply_map_text(&map, "waiting_for", wait.data);
    reply_map_text(&map, "stopping", run_is_stopping(run) ? run->reason : NULL);
    reply_map_write(&map, 0, call->out);
    buf_destroy(&wait);
}

/* A job that has been deleted is visited too, since its runs go on. */
enum answer cmd_run_list(struct call *call)
{
    struct call_options options;
    const struct entry *entry;
    int64_t cursor;
    char next[16];

    if (!call_read_options(call, OPTION(CURSOR) | OPTION(COUNT) | SELECTOR_OPTIONS, &options) ||
        !call_read_cursor(call, &options, UINT32_MAX, &cursor))
        return ANSWER_GIVEN;
    struct page page = page_begin(call, &options);
    for (uint32_t at = (uint32_t)cursor; (entry = registry_next_any(&call->engine->jobs, &at));) {
        bool has_runs = entry->activity && entry->activity->runs.count;
        if (has_runs && viewer_sees_job(&call->viewer, entry) &&
            selector_has_job(&options.selector, entry)) {
            int64_t usual = usual_ms(call, entry);
            LIST_EACH (run, &entry->activity->runs, struct run, job_link)
                write_run(call, run, usual);
            page.count += (int64_t)entry->activity->runs.count;
        }
        if ((has_runs || at % JOBS_PER_CLOCK_READ == 0) && page_is_full(call, &page)) {
            snprintf(next, sizeof(next), "%" PRIu32, at);
            return page_end(call, &page, next);
        }
    }
    return page_end(call, &page, NULL);
}
