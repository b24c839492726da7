#include "engine/conditions.h"

#include "job/unit.h"
#include "job/value.h"

/* A slot that falls on not_after, or that jitter moves past it, has this long to start. */
#define LAST_SLOT_GRACE_MS SECOND_MS

static bool requires_probe(const struct job *job)
{
    return job->require.command || job->require.ac_power || job->require.max_load;
}

bool conditions_need_probe(const struct run *run)
{
    return requires_probe(&run->job) ||
           unit_yields_to_timer(&run->job, run->row.trigger, run->row.attempt);
}

bool conditions_exist(const struct job *job)
{
    return requires_probe(job) || job->require.hours || job->unit;
}

int64_t conditions_hours_wait(struct engine *engine, const struct job *job)
{
    struct error err;
    int from, until;

    if (!job->require.hours || !value_parse_hours(job->require.hours, &from, &until, &err))
        return 0;
    struct wall now = engine_now(engine);
    int64_t local_ms =
        now.ms + zone_offset(engine_zone(engine, job->timezone), now) * SECOND_MS + DAY_MS;
    int64_t hour = local_ms % DAY_MS / HOUR_MS;
    if (from < until ? hour >= from && hour < until : hour >= from || hour < until)
        return 0;
    return MINUTE_MS - local_ms % MINUTE_MS;
}

struct wall conditions_expiry(struct engine *engine, const struct run *run)
{
    struct view view;

    if (!run->job.not_after || trigger_traits[run->row.trigger].by_hand)
        return (struct wall){0};
    engine_view(engine, run->entry, &view);
    struct wall limit = view.schedule.not_after;
    if (limit.ms && run->row.trigger == TRIGGER_SCHEDULE && run->row.attempt == 1)
        limit = wall_latest(limit, wall_add(run->row.due, LAST_SLOT_GRACE_MS));
    return limit;
}

bool conditions_have_expired(struct engine *engine, const struct run *run)
{
    struct wall limit = conditions_expiry(engine, run);

    return limit.ms && engine_now(engine).ms > limit.ms;
}

struct wall conditions_next_slot(struct engine *engine, const struct run *run)
{
    struct view view;
    struct wall next;

    engine_view(engine, run->entry, &view);
    if (!view_slot_after(&view, wall_add(run->row.due, -view.jitter_ms), &next))
        return wall_add(run->row.due, DAY_MS);
    /* Leave time for a last probe, so that the next slot does not find this run in its way. */
    int64_t span_ms = next.ms + view.jitter_ms - run->row.due.ms;
    return wall_add(run->row.due, span_ms - MIN(span_ms / 2, CONDITIONS_RETRY_MS));
}

struct wall conditions_deadline(struct engine *engine, const struct run *run)
{
    return run->job.require.wait_ms >= 0 ? wall_add(run->row.due, run->job.require.wait_ms)
                                         : conditions_next_slot(engine, run);
}
