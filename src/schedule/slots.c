/* Finding and counting slots.
 *
 * A cron expression matches local times, and a zone is a series of spans that each have one
 * offset from UTC. Within a span, each match is one slot. At a seasonal change of offset, an
 * expression with a fixed time runs once: when the gap ends if its time was skipped, and the
 * first time if its time is repeated. Other expressions simply follow the local clock. */
#include "schedule/schedule.h"

#include "base/mem.h"
#include "schedule/bits.h"
#include "schedule/match.h"
#include "schedule/tally.h"

/* Cron takes a larger change for a correction of the clock, and makes no allowance for it. */
#define SEASONAL_SHIFT_S (3 * HOUR_S)

/* A search takes about two passes for each match that falls in a gap. This many passes cover the
 * 40 years in which every possible calendar occurs, so after them all later matches must fall in
 * gaps too. */
#define PASSES_MAX 128

/* Does a fixed-time expression run as the span starts, for a local time that was just skipped? */
static bool makes_up_for_gap(const struct cron *cron, const struct zone_span *span)
{
    int64_t gap_end = span->start + span->offset;

    return cron->fixed_time && span->shift > 0 && span->shift < SEASONAL_SHIFT_S &&
           match_next(cron, gap_end - span->shift) < gap_end;
}

/* The end of the part of the span that repeats local times, for which fixed-time expressions
 * have already run. */
static int64_t repeat_end(const struct zone_span *span)
{
    return span->shift < 0 && -span->shift <= SEASONAL_SHIFT_S ? span->start - span->shift
                                                               : span->start;
}

/* The first slot of an expression at `from` or later, in Unix seconds. */
static int64_t cron_next(const struct cron *cron, const struct zone *zone, int64_t from)
{
    for (int pass = 0; pass < PASSES_MAX && from < CALENDAR_END_S; pass++) {
        struct zone_span span = zone_span(zone, from);
        if (from == span.start && makes_up_for_gap(cron, &span))
            return from;
        if (cron->fixed_time)
            from = MAX(from, repeat_end(&span));
        int64_t slot = match_next(cron, from + span.offset) - span.offset;
        if (slot < span.end)
            return slot;
        /* Skip the spans up to the match, unless the next may turn the clock back past `from`. */
        bool may_return = span.end - from < ZONE_SHIFT_MAX_S;
        from = may_return ? span.end : MAX(span.end, slot - ZONE_SHIFT_MAX_S);
    }
    return MATCH_NONE;
}

static bool any_makes_up_for_gap(const struct schedule *schedule, const struct zone_span *span)
{
    for (int i = 0; i < schedule->cron_count; i++) {
        if (makes_up_for_gap(&schedule->crons[i], span))
            return true;
    }
    return false;
}

/* Count the slots from `from` up to but excluding `to`, both in Unix seconds. */
static int64_t crons_count(const struct schedule *schedule, int64_t from, int64_t to)
{
    uint64_t all = bits_one(schedule->cron_count) - 1, wildcards = 0;
    int64_t count = 0;
    struct match_tally tally;

    tally_init(&tally, schedule->crons, schedule->cron_count);
    for (int i = 0; i < schedule->cron_count; i++)
        wildcards |= schedule->crons[i].fixed_time ? 0 : bits_one(i);
    while (from < to) {
        struct zone_span span = zone_span(schedule->zone, from);
        if (from == span.start && any_makes_up_for_gap(schedule, &span)) {
            count++;
            from++;
            continue;
        }
        bool repeated = from < repeat_end(&span);
        int64_t stop = MIN(to, repeated ? MIN(repeat_end(&span), span.end) : span.end);
        count +=
            tally_count(&tally, repeated ? wildcards : all, from + span.offset, stop + span.offset);
        from = stop;
    }
    return count;
}

/* Keeping within the calendar here means that no later sum can overflow. */
static int64_t bounded_after(const struct schedule *schedule, struct wall after)
{
    int64_t least = MAX(schedule->not_before.ms, 1) - 1;

    return MIN(MAX(after.ms, least), CALENDAR_END_S * SECOND_MS);
}

static int64_t bounded_until(const struct schedule *schedule, int64_t until_ms)
{
    if (schedule->not_after.ms)
        until_ms = MIN(until_ms, schedule->not_after.ms);
    return MIN(until_ms, CALENDAR_END_S * SECOND_MS - 1);
}

static int64_t intervals_until(const struct schedule *schedule, int64_t ms)
{
    return floor_div(ms - schedule->not_before.ms, schedule->every_ms);
}

bool schedule_next(const struct schedule *schedule, struct wall after, struct wall *next)
{
    int64_t from = bounded_after(schedule, after), slot = 0;

    if (schedule->kind == SCHEDULE_CRON) {
        int64_t first = CALENDAR_END_S;
        for (int i = 0; i < schedule->cron_count; i++) {
            int64_t second = cron_next(&schedule->crons[i], schedule->zone, from / SECOND_MS + 1);
            first = MIN(first, second);
        }
        slot = first * SECOND_MS;
    } else if (schedule->kind == SCHEDULE_EVERY) {
        slot = schedule->not_before.ms + (intervals_until(schedule, from) + 1) * schedule->every_ms;
    } else if (schedule->kind == SCHEDULE_ONCE) {
        slot = schedule->at.ms;
    }
    if (slot <= from || slot > bounded_until(schedule, INT64_MAX))
        return false;
    next->ms = slot;
    return true;
}

/* Move `slot` to the first one in the range, if there is one. */
static bool first_between(const struct schedule *schedule, struct wall after, int64_t until_ms,
                          struct wall *slot)
{
    struct wall next;

    if (!schedule_next(schedule, after, &next) || next.ms > until_ms)
        return false;
    *slot = next;
    return true;
}

bool schedule_last(const struct schedule *schedule, struct wall after, struct wall until,
                   struct wall *last)
{
    int64_t high = bounded_until(schedule, until.ms);

    if (!first_between(schedule, after, high, last))
        return false;
    while (first_between(schedule, *last, high, last)) {
        struct wall middle = wall_add(*last, (high - last->ms) / 2);
        if (!first_between(schedule, middle, high, last))
            high = middle.ms;
    }
    return true;
}

int64_t schedule_count(const struct schedule *schedule, struct wall after, struct wall until)
{
    int64_t high = bounded_until(schedule, until.ms);
    struct wall slot;

    /* Most ranges hold one slot or none. */
    if (!first_between(schedule, after, high, &slot))
        return 0;
    if (!first_between(schedule, slot, high, &slot))
        return 1;
    if (schedule->kind == SCHEDULE_EVERY)
        return 2 + (high - slot.ms) / schedule->every_ms;
    return 1 + crons_count(schedule, slot.ms / SECOND_MS, high / SECOND_MS + 1);
}
