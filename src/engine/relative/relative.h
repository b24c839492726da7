/* relative.h - after_boot and repeat_after, the triggers that count from an event.
 *
 * Their runs are not slots of the job's schedule: they have no cursor and no claim, and cannot be
 * missed. The job's record holds the event from which each counts. That changes in the same commit
 * as the entry of the run, so a restart neither loses a run nor repeats one.
 *
 * A new job with `timer` has missed the boot and its earlier slots, for which that timer may still
 * owe a run. So in place of the boot's run the job gets a takeover: a run whose probe lets it start
 * only if the timer was stopped with such a run pending (unit/timer.c). While the timer makes the
 * runs, each probe also says when it last did, and repeat_after counts from that. */
#pragma once

#include "job/job.h"
#include "job/result.h"

/* A `boot_from` that stands for the kernel's start, and marks the run as a takeover. */
#define RELATIVE_TAKEOVER 1

/* Stored with the job. */
struct relative_state {
    struct mono boot_from;   /* the boot for which the job has yet to run, or 0 */
    struct wall repeat_from; /* the end of its previous run; 0 if it has no repeat_after */
};

/* A job as it is just now. */
struct relative_job {
    const struct job *job;
    const struct schedule *schedule;
    int64_t jitter_ms;
    struct wall now;
    struct mono uptime;
    struct wall cursor; /* the later slots are the job's own */
    bool is_busy;       /* it has a run that is not over */
    bool is_paused;
};

static inline bool relative_is_counting(const struct relative_state *state)
{
    return state->boot_from.ms || state->repeat_from.ms;
}

/* A run that is shared with other hosts, or that waits for parents, cannot be a timer's. */
static inline bool relative_may_take_over(const struct job *job)
{
    return job->unit && job->timer && !job->at && !job->cluster && !job->after.count;
}

/* Bring the state into line with the job's keys and with the clocks; true if it changed.
 * `booted_at` is 0 unless this daemon saw the boot, and `last_end` if the job never ran. */
bool relative_update(struct relative_state *state, const struct relative_job *job,
                     struct mono booted_at, struct wall last_end);

struct relative_run {
    enum trigger trigger;
    struct wall slot;
    struct wall due; /* with jitter, and perhaps past; 0 if no run is to come as things stand */
};

struct relative_run relative_next(const struct relative_state *state,
                                  const struct relative_job *job);

/* The run from relative_next() has been made. */
void relative_take(struct relative_state *state, enum trigger trigger, struct wall now);

/* A run of the job is over, whatever started it. True if another run may have waited for that. */
bool relative_note_end(struct relative_state *state, const struct row *row, struct wall now);

/* The run has been left to a timer, which last ran the unit at `unit_ran`. Does the next repeat
 * count from that? Not if it would be this same repeat again. */
bool relative_counts_anew(const struct job *job, const struct row *row, struct wall unit_ran);

/* True if the state has changed. */
bool relative_count_from(struct relative_state *state, struct wall unit_ran);

/* The first start after `after`, supposing that runs take no time; 0 if there is none. */
struct wall relative_forecast(const struct relative_state *state, const struct relative_job *job,
                              struct wall after);
