#include "engine/conditions.h"

#include "engine/results.h"
#include "engine/runs.h"
#include "job/value.h"

bool conditions_need_probe(const struct job *job)
{
    return job->require.command || job->require.ac_power || job->require.max_load;
}

bool conditions_exist(const struct job *job)
{
    return conditions_need_probe(job) || job->require.hours;
}

bool conditions_check_hours(struct engine *engine, struct run *run)
{
    struct error err;
    int from, until;

    if (!run->job.require.hours || !value_parse_hours(run->job.require.hours, &from, &until, &err))
        return true;
    struct wall now = engine_now(engine);
    int64_t local_ms =
        now.ms + zone_offset(engine_zone(engine, run->job.timezone), now) * SECOND_MS + DAY_MS;
    int64_t hour = local_ms % DAY_MS / HOUR_MS;
    if (from < until ? hour >= from && hour < until : hour >= from || hour < until)
        return true;
    error_format(&err, 0, "it is outside require.hours %s", run->job.require.hours);
    conditions_unmet(engine, run, err.text, MINUTE_MS - local_ms % MINUTE_MS);
    return false;
}

static struct wall deadline(struct engine *engine, const struct run *run)
{
    struct view view;
    struct wall next;

    if (run->job.require.wait_ms >= 0)
        return wall_add(run->row.due, run->job.require.wait_ms);
    engine_view(engine, run->entry, &view);
    if (!schedule_next(&view.schedule, wall_add(run->row.due, -view.jitter_ms), &next))
        return wall_add(run->row.due, DAY_MS);
    /* Leave time for a last probe, so that the next slot does not find this run in its way. */
    int64_t span_ms = next.ms + view.jitter_ms - run->row.due.ms;
    return wall_add(run->row.due, span_ms - MIN(span_ms / 2, CONDITIONS_RETRY_MS));
}

void conditions_unmet(struct engine *engine, struct run *run, const char *why, int64_t retry_ms)
{
    int64_t left_ms = deadline(engine, run).ms - engine_now(engine).ms;

    if (left_ms <= 0) {
        results_abandon(engine, run, RESULT_SKIPPED,
                        mem_printf("its conditions were not met in time: %s", why));
        return;
    }
    runs_delay(engine, run, MIN(left_ms, retry_ms));
    run_set_reason(run, mem_strdup(why));
}
