#include "engine/relative/relative.h"

#include "base/mem.h"
#include "schedule/timespec.h"

/* What a job's first repeat counts from. */
static struct wall first_repeat_from(const struct relative_job *job, struct wall last_end)
{
    struct wall elsewhere = {0};
    struct error ignored;

    if (job->job->last_run)
        timespec_parse_absolute(job->job->last_run, job->schedule->zone, &elsewhere, &ignored);
    last_end = wall_latest(last_end, elsewhere);
    return last_end.ms ? last_end : job->now;
}

bool relative_update(struct relative_state *state, const struct relative_job *job,
                     struct mono booted_at, struct wall last_end)
{
    struct relative_state old = *state;
    bool has_boot_run = job->job->after_boot_ms >= 0;
    bool is_wanted =
        state->boot_from.ms == RELATIVE_TAKEOVER ? relative_may_take_over(job->job) : has_boot_run;

    if (!job->job->enabled || !is_wanted)
        state->boot_from.ms = 0;
    if (job->job->enabled && has_boot_run && booted_at.ms &&
        job->uptime.ms < booted_at.ms + job->job->after_boot_ms)
        state->boot_from = booted_at;
    if (!job->job->enabled || !job->job->repeat_after_ms)
        state->repeat_from.ms = 0;
    else if (!state->repeat_from.ms)
        state->repeat_from = first_repeat_from(job, last_end);
    /* A clock that has been set back must not lengthen the wait. */
    state->repeat_from.ms = MIN(state->repeat_from.ms, job->now.ms);
    return old.boot_from.ms != state->boot_from.ms || old.repeat_from.ms != state->repeat_from.ms;
}

/* The first instant from `instant` on at which the job may start, or 0. */
static struct wall first_allowed(const struct schedule *schedule, struct wall instant)
{
    instant = schedule_skip_excepted(schedule, wall_latest(instant, schedule->not_before));
    return schedule->not_after.ms && instant.ms > schedule->not_after.ms ? (struct wall){0}
                                                                         : instant;
}

/* A boot's run is measured on the monotonic clock, which a step soon after the boot leaves alone.
 */
static struct wall boot_slot(const struct relative_state *state, const struct relative_job *job)
{
    return wall_add(job->now, state->boot_from.ms + job->job->after_boot_ms - job->uptime.ms);
}

/* A takeover stands for the last slot before the job's own, or else for the boot's. The present
 * would not do: a timer that is stopped a moment later would seem to owe that slot. It waits for
 * the job's other runs, which may leave it nothing to do. */
static struct relative_run takeover(const struct relative_state *state,
                                    const struct relative_job *job)
{
    struct relative_run run = {.trigger = TRIGGER_TAKEOVER};
    struct wall boot = wall_add(boot_slot(state, job), -RELATIVE_TAKEOVER);

    if (job->is_busy || job->is_paused)
        return run;
    run.due = first_allowed(job->schedule, wall_latest(boot, job->now));
    if (!schedule_last(job->schedule, (struct wall){0}, job->cursor, &run.slot))
        run.slot = boot;
    return run;
}

struct relative_run relative_next(const struct relative_state *state,
                                  const struct relative_job *job)
{
    struct relative_run run = {TRIGGER_BOOT, boot_slot(state, job), {0}};

    if (state->boot_from.ms == RELATIVE_TAKEOVER)
        return takeover(state, job);
    /* Until the boot's run, a repeat that is overdue would defeat the delay. */
    if (!state->boot_from.ms) {
        if (!state->repeat_from.ms || job->is_busy || job->is_paused)
            return run;
        run.trigger = TRIGGER_REPEAT;
        run.slot = wall_add(state->repeat_from, job->job->repeat_after_ms);
    }
    struct wall soonest = wall_latest(run.slot, wall_add(job->now, -job->jitter_ms));
    struct wall allowed = first_allowed(job->schedule, soonest);
    if (!allowed.ms)
        return run;
    if (allowed.ms > soonest.ms)
        run.slot = allowed;
    run.due = wall_add(run.slot, job->jitter_ms);
    return run;
}

void relative_take(struct relative_state *state, enum trigger trigger, struct wall now)
{
    state->boot_from.ms = 0;
    if (state->repeat_from.ms && trigger != TRIGGER_TAKEOVER)
        state->repeat_from = now;
}

bool relative_note_end(struct relative_state *state, const struct row *row, struct wall now)
{
    if (state->repeat_from.ms && (row->trigger != TRIGGER_TAKEOVER || row->started.ms))
        state->repeat_from =
            wall_latest(state->repeat_from, row->finished.ms ? row->finished : now);
    return state->repeat_from.ms || state->boot_from.ms == RELATIVE_TAKEOVER;
}

bool relative_counts_anew(const struct job *job, const struct row *row, struct wall unit_ran)
{
    return unit_ran.ms &&
           (row->trigger != TRIGGER_REPEAT || unit_ran.ms + job->repeat_after_ms > row->slot.ms);
}

bool relative_count_from(struct relative_state *state, struct wall unit_ran)
{
    if (state->repeat_from.ms)
        state->repeat_from = unit_ran;
    return state->repeat_from.ms;
}

/* The first slot after `after` in a series of repeats from `slot` on; or 0. A repeat that has
 * waited for an excepted date begins a new series. */
static struct wall repeat_beyond(const struct relative_job *job, struct wall slot,
                                 struct wall after)
{
    int64_t period_ms = job->job->repeat_after_ms + job->jitter_ms;

    while (slot.ms && slot.ms <= after.ms) {
        struct wall until = wall_earliest_set(after, schedule_eve_of_excepted(job->schedule, slot));
        slot.ms += (MAX(until.ms - slot.ms, 0) / period_ms + 1) * period_ms;
        slot = first_allowed(job->schedule, slot);
    }
    return slot;
}

struct wall relative_forecast(const struct relative_state *state, const struct relative_job *job,
                              struct wall after)
{
    struct relative_state idle_state = *state;
    struct relative_job idle = *job;
    int64_t jitter_ms = job->jitter_ms, interval_ms = job->job->repeat_after_ms;

    idle.is_busy = idle.is_paused = false;
    /* A takeover is likely to start only where it takes the place of the boot's run. */
    if (state->boot_from.ms == RELATIVE_TAKEOVER && job->uptime.ms >= job->job->after_boot_ms)
        idle_state.boot_from.ms = 0;
    if (job->is_busy && state->repeat_from.ms)
        idle_state.repeat_from = job->now;
    struct wall start = relative_next(&idle_state, &idle).due;
    if (!start.ms)
        return start;
    start = wall_latest(start, wall_add(job->now, 1));
    if (!interval_ms || after.ms >= CALENDAR_END_S * SECOND_MS)
        return start.ms > after.ms ? start : (struct wall){0};
    struct wall slot = wall_add(start, -jitter_ms), bound = wall_add(after, -jitter_ms), own;
    /* A run by the job's schedule begins a new series too, unless the boot's is still to come. */
    if (schedule_last(job->schedule, wall_add(job->now, -jitter_ms), bound, &own) &&
        (!idle_state.boot_from.ms || own.ms >= slot.ms))
        slot = first_allowed(job->schedule, wall_add(own, jitter_ms + interval_ms));
    slot = repeat_beyond(job, slot, bound);
    return slot.ms ? wall_add(slot, jitter_ms) : slot;
}
