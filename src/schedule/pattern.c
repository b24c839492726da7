/* Finding and counting the slots of expressions and intervals.
 *
 * A cron expression matches local times, and a zone is a series of spans that each have one
 * offset from UTC. Within a span, each match is one slot. At a seasonal change of offset, an
 * expression with a fixed time runs once: when the gap ends if its time was skipped, and the
 * first time if its time is repeated. Other expressions simply follow the local clock. */
#include "schedule/pattern.h"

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

static const struct zone *zone_of(const struct schedule *schedule, int index)
{
    return schedule->crons[index].zone ? schedule->crons[index].zone : schedule->zone;
}

static bool any_makes_up_for_gap(const struct schedule *schedule, uint64_t chosen,
                                 const struct zone_span *span)
{
    for (; chosen; chosen &= chosen - 1) {
        if (makes_up_for_gap(&schedule->crons[bits_first(chosen)], span))
            return true;
    }
    return false;
}

/* Count the slots from `from` up to but excluding `to`, both in Unix seconds, of a set of
 * expressions that have one zone. */
static int64_t crons_count(const struct schedule *schedule, uint64_t chosen, int64_t from,
                           int64_t to)
{
    uint64_t wildcards = 0;
    int64_t count = 0;
    struct match_tally tally;

    tally_init(&tally, schedule->crons, schedule->cron_count);
    for (int i = 0; i < schedule->cron_count; i++)
        wildcards |= schedule->crons[i].fixed_time ? 0 : bits_one(i);
    while (from < to) {
        struct zone_span span = zone_span(zone_of(schedule, bits_first(chosen)), from);
        if (from == span.start && any_makes_up_for_gap(schedule, chosen, &span)) {
            count++;
            from++;
            continue;
        }
        bool repeated = from < repeat_end(&span);
        int64_t stop = MIN(to, repeated ? MIN(repeat_end(&span), span.end) : span.end);
        count += tally_count(&tally, repeated ? wildcards & chosen : chosen, from + span.offset,
                             stop + span.offset);
        from = stop;
    }
    return count;
}

/* The first of the expression's fractions that is after `after_ms` of a minute; MINUTE_MS if there
 * is none. A fraction is rounded up to a millisecond, so that no run starts early. */
static int64_t fraction_next(const struct cron *cron, int64_t after_ms)
{
    int64_t first_ms = MINUTE_MS;

    for (int i = 0; i < cron->fraction_count && after_ms < MINUTE_MS - 1; i++) {
        const struct cron_series *series = &cron->fractions[i];
        int64_t steps = MAX(floor_div(after_ms * 1000 - series->first, series->step) + 1, 0);
        int64_t us = series->first + steps * series->step;
        if (us <= series->last)
            first_ms = MIN(first_ms, MIN((us + 999) / 1000, MINUTE_MS - 1));
    }
    return first_ms;
}

/* How many of the series' values have come by `until_ms` of a minute. */
static int64_t series_count(const struct cron_series *series, int64_t until_ms)
{
    int64_t until_us =
        until_ms >= MINUTE_MS - 1 ? series->last : MIN(until_ms * 1000, series->last);

    return MAX(floor_div(until_us - series->first, series->step) + 1, 0);
}

static int64_t fraction_count(const struct cron *cron, int64_t after_ms, int64_t until_ms)
{
    int64_t count = 0;

    for (int i = 0; i < cron->fraction_count; i++)
        count += series_count(&cron->fractions[i], until_ms) -
                 series_count(&cron->fractions[i], after_ms);
    return count;
}

/* The first slot of one expression after `after_ms`, in milliseconds. */
static int64_t expression_next(const struct schedule *schedule, int index, int64_t after_ms)
{
    const struct cron *cron = &schedule->crons[index];
    int64_t from = after_ms / SECOND_MS + 1 - (cron->fraction_count ? MINUTE_S : 0);

    for (;; from++) {
        from = MIN(cron_next(cron, zone_of(schedule, index), from), CALENDAR_END_S);
        if (!cron->fraction_count || from == CALENDAR_END_S)
            return from * SECOND_MS;
        int64_t fraction_ms = fraction_next(cron, MAX(after_ms - from * SECOND_MS, -1));
        if (fraction_ms < MINUTE_MS)
            return from * SECOND_MS + fraction_ms;
    }
}

/* The minutes that lie wholly in the range are alike, so only those at its ends are visited. */
static int64_t fractional_count(const struct schedule *schedule, int index, int64_t after_ms,
                                int64_t until_ms)
{
    const struct cron *cron = &schedule->crons[index];
    const struct zone *zone = zone_of(schedule, index);
    int64_t from = after_ms / SECOND_MS + 1, to = MAX(from, until_ms / SECOND_MS - MINUTE_S);
    int64_t count =
        crons_count(schedule, bits_one(index), from, to) * fraction_count(cron, -1, MINUTE_MS);

    for (int64_t minute = from - MINUTE_S;
         (minute = cron_next(cron, zone, minute)) <= until_ms / SECOND_MS; minute++) {
        int64_t start_ms = minute * SECOND_MS;
        if (minute >= from && minute < to)
            minute = to - 1;
        else
            count += fraction_count(cron, MAX(after_ms - start_ms, -1), until_ms - start_ms);
    }
    return count;
}

/* The expressions that can be counted together with the one at `index`. */
static uint64_t group_of(const struct schedule *schedule, int index)
{
    uint64_t group = bits_one(index);

    for (int i = 0; i < schedule->cron_count && !schedule->crons[index].fraction_count; i++) {
        if (!schedule->crons[i].fraction_count && zone_of(schedule, i) == zone_of(schedule, index))
            group |= bits_one(i);
    }
    return group;
}

bool pattern_is_uniform(const struct schedule *schedule)
{
    return schedule->cron_count == 0 || (!schedule->crons[0].fraction_count &&
                                         bits_count(group_of(schedule, 0)) == schedule->cron_count);
}

/* Keeping within the calendar here means that no later sum can overflow. */
struct wall pattern_bound_after(const struct schedule *schedule, struct wall after)
{
    int64_t least = MAX(schedule->not_before.ms, 1) - 1;

    return (struct wall){MIN(MAX(after.ms, least), CALENDAR_END_S * SECOND_MS)};
}

struct wall pattern_bound_until(const struct schedule *schedule, struct wall until)
{
    if (schedule->not_after.ms)
        until.ms = MIN(until.ms, schedule->not_after.ms);
    return (struct wall){MIN(until.ms, CALENDAR_END_S * SECOND_MS - 1)};
}

static int64_t intervals_until(const struct schedule *schedule, int64_t ms)
{
    return floor_div(ms - schedule->not_before.ms, schedule->every_ms);
}

bool pattern_next(const struct schedule *schedule, struct wall after, struct wall *next)
{
    int64_t from = pattern_bound_after(schedule, after).ms, slot = 0;

    if (schedule->kind == SCHEDULE_CRON) {
        slot = INT64_MAX;
        for (int i = 0; i < schedule->cron_count; i++) {
            int64_t candidate = expression_next(schedule, i, from);
            slot = MIN(slot, candidate);
        }
    } else if (schedule->kind == SCHEDULE_EVERY) {
        slot = schedule->not_before.ms + (intervals_until(schedule, from) + 1) * schedule->every_ms;
    } else if (schedule->kind == SCHEDULE_ONCE) {
        slot = schedule->at.ms;
    }
    if (slot <= from || slot > pattern_bound_until(schedule, (struct wall){INT64_MAX}).ms)
        return false;
    next->ms = slot;
    return true;
}

int64_t pattern_count(const struct schedule *schedule, struct wall after, struct wall until)
{
    int64_t low = pattern_bound_after(schedule, after).ms, count = 0;
    int64_t high = pattern_bound_until(schedule, until).ms;

    if (high <= low)
        return 0;
    if (schedule->kind == SCHEDULE_EVERY)
        return intervals_until(schedule, high) - intervals_until(schedule, low);
    if (schedule->kind == SCHEDULE_ONCE)
        return schedule->at.ms > low && schedule->at.ms <= high;
    for (uint64_t left = bits_one(schedule->cron_count) - 1; left;) {
        int index = bits_first(left);
        uint64_t group = group_of(schedule, index);
        count += schedule->crons[index].fraction_count
                     ? fractional_count(schedule, index, low, high)
                     : crons_count(schedule, group, low / SECOND_MS + 1, high / SECOND_MS + 1);
        left &= ~group;
    }
    return count;
}

int64_t pattern_next_local(const struct schedule *schedule, struct wall slot, int64_t after_ms)
{
    struct zone_span span = zone_span(schedule->zone, slot.ms / SECOND_MS);
    int64_t shown_ms = slot.ms + span.offset * SECOND_MS, first_ms = INT64_MAX;

    if (shown_ms <= after_ms)
        return INT64_MAX;
    if (schedule->kind != SCHEDULE_CRON || slot.ms / SECOND_MS != span.start || span.shift <= 0)
        return shown_ms;
    int64_t gap_end = span.start + span.offset;
    int64_t gap_start = MAX(gap_end - span.shift, gap_end - floor_mod(gap_end, DAY_S));
    for (int i = 0; i < schedule->cron_count; i++) {
        const struct cron *cron = &schedule->crons[i];
        if (expression_next(schedule, i, slot.ms - 1) != slot.ms)
            continue;
        int64_t second = gap_end;
        if (zone_of(schedule, i) == schedule->zone && !cron->fraction_count &&
            makes_up_for_gap(cron, &span) && match_next(cron, gap_start) < gap_end)
            second = match_next(cron, MAX(gap_start, floor_div(after_ms, SECOND_MS) + 1));
        if (second <= gap_end)
            first_ms = MIN(first_ms, shown_ms - (gap_end - second) * SECOND_MS);
    }
    return first_ms;
}
