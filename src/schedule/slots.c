/* A schedule's slots come from its pattern in three steps: every_nth keeps some, the excepted dates
 * lose theirs, and except_move gives those to a working day, at the same local time. In that order,
 * a holiday never shifts the rhythm of every_nth. Slots that land on one instant are one slot.
 *
 * No step visits each slot of a long range. The searches leap over whole spans of dates, and a
 * slot moves by at most SCHEDULE_MAX_MOVE_DAYS. */
#include "base/mem.h"
#include "schedule/pattern.h"

/* Where adding up could count an instant twice, up to this many slots are counted one by one. */
#define WALKED_MAX 100

#define SATURDAY 6
#define NO_DAY INT64_MIN

static int64_t local_ms(const struct schedule *schedule, struct wall instant)
{
    return instant.ms + zone_offset(schedule->zone, instant) * SECOND_MS;
}

static int64_t day_of(const struct schedule *schedule, struct wall instant)
{
    return floor_div(local_ms(schedule, instant), DAY_MS);
}

/* The last instant before a day. */
static struct wall eve_of(const struct schedule *schedule, int64_t day)
{
    return wall_add(zone_instant(schedule->zone, day * DAY_MS), -1);
}

/* The same local time on another day. */
static struct wall on_day(const struct schedule *schedule, struct wall instant, int64_t day)
{
    return zone_instant(schedule->zone,
                        day * DAY_MS + floor_mod(local_ms(schedule, instant), DAY_MS));
}

/* How many slots the pattern has had by `until`. Counting from not_before takes longer with each
 * year, so the latest answer is kept. That changes nothing that a caller can see. */
static int64_t ordinal_at(const struct schedule *schedule, struct wall until)
{
    struct schedule_ordinal *known = (struct schedule_ordinal *)&schedule->known;

    known->count +=
        pattern_count(schedule, known->until, until) - pattern_count(schedule, until, known->until);
    known->until = until;
    return known->count;
}

static bool nth_next(const struct schedule *schedule, struct wall after, struct wall *next)
{
    int64_t skipped =
        schedule->nth > 1 ? floor_mod(-ordinal_at(schedule, after), schedule->nth) : 0;

    for (; skipped > 0; skipped--) {
        if (!pattern_next(schedule, after, &after))
            return false;
    }
    return pattern_next(schedule, after, next);
}

static int64_t nth_count(const struct schedule *schedule, struct wall after, struct wall until)
{
    if (schedule->nth <= 1 || until.ms <= after.ms)
        return pattern_count(schedule, after, until);
    int64_t before = floor_div(ordinal_at(schedule, after) - 1, schedule->nth);
    return floor_div(ordinal_at(schedule, until) - 1, schedule->nth) - before;
}

struct wall schedule_skip_excepted(const struct schedule *schedule, struct wall instant)
{
    if (!schedule->excepted.count)
        return instant;
    int64_t day = day_of(schedule, instant);
    const struct day_span *span = dayset_from(&schedule->excepted, day);
    if (!span || span->first > day)
        return instant;
    return wall_add(wall_latest(instant, eve_of(schedule, span->last + 1)), 1);
}

struct wall schedule_eve_of_excepted(const struct schedule *schedule, struct wall instant)
{
    const struct day_span *span = dayset_from(&schedule->excepted, day_of(schedule, instant));

    return span ? eve_of(schedule, span->first) : (struct wall){0};
}

/* The first slot that stays on its own date. */
static bool unmoved_next(const struct schedule *schedule, struct wall after, struct wall *next)
{
    for (struct wall slot; nth_next(schedule, after, &slot);) {
        struct wall allowed = schedule_skip_excepted(schedule, slot);
        if (allowed.ms == slot.ms) {
            *next = slot;
            return true;
        }
        after = wall_add(allowed, -1);
    }
    return false;
}

static int64_t unmoved_count(const struct schedule *schedule, struct wall after, struct wall until)
{
    const struct dayset *excepted = &schedule->excepted;
    int64_t count = 0;

    for (int i = 0; i < excepted->count && excepted->spans[i].first <= day_of(schedule, until);
         i++) {
        if (excepted->spans[i].last < day_of(schedule, after))
            continue;
        count += nth_count(schedule, after, eve_of(schedule, excepted->spans[i].first));
        after = wall_latest(after, eve_of(schedule, excepted->spans[i].last + 1));
    }
    return count + nth_count(schedule, after, until);
}

/* The working day that takes the slots of an excepted day, or NO_DAY if that is too far. */
static int64_t move_target(const struct schedule *schedule, int64_t day)
{
    for (int64_t target = day; llabs(target - day) <= SCHEDULE_MAX_MOVE_DAYS;
         target += schedule->move) {
        const struct day_span *span = dayset_from(&schedule->excepted, target);
        if (span && span->first <= target)
            target = schedule->move > 0 ? span->last : span->first;
        else if (calendar_weekday(target) % SATURDAY != 0)
            return target;
    }
    return NO_DAY;
}

bool schedule_is_brought_forward(const struct schedule *schedule, struct wall slot,
                                 struct wall instant)
{
    struct wall own;

    if (unmoved_next(schedule, wall_add(slot, -1), &own) && own.ms == slot.ms)
        return false;
    return nth_next(schedule, instant, &own) && schedule_skip_excepted(schedule, own).ms > own.ms &&
           move_target(schedule, day_of(schedule, own)) == day_of(schedule, slot);
}

/* A walk over the excepted days whose slots move. `to` never goes back. */
struct day_move {
    int64_t from, to;
};

/* Go on to the next day whose slots move to a day from `first` to `last`. */
static bool next_move(const struct schedule *schedule, struct day_move *move, int64_t first,
                      int64_t last)
{
    int64_t day = MAX(move->from + 1, first - (schedule->move > 0 ? SCHEDULE_MAX_MOVE_DAYS : 0));
    const struct day_span *span;
    struct wall slot;

    while ((span = dayset_from(&schedule->excepted, day)) &&
           (day = MAX(day, span->first)) <= last + SCHEDULE_MAX_MOVE_DAYS) {
        *move = (struct day_move){day, move_target(schedule, day)};
        if (move->to == NO_DAY) {
            day = schedule->move > 0 ? MAX(day + 1, span->last - SCHEDULE_MAX_MOVE_DAYS)
                                     : span->last + 1;
        } else if (move->to < first) {
            day++;
        } else if (move->to > last || !nth_next(schedule, eve_of(schedule, day), &slot)) {
            return false;
        } else if (day_of(schedule, slot) <= day) {
            return true;
        } else {
            day = day_of(schedule, slot);
        }
    }
    return false;
}

/* Find the first instant after `after` that a slot moves to. A slot that a gap has put off goes
 * back to its own time of day, or it would run beside the working day's slot. */
static bool move_slot(const struct schedule *schedule, struct wall slot, int64_t day,
                      struct wall after, struct wall *moved)
{
    for (int64_t local = -DAY_MS;
         (local = pattern_next_local(schedule, slot, local)) < INT64_MAX;) {
        *moved = zone_instant(schedule->zone, day * DAY_MS + floor_mod(local, DAY_MS));
        if (moved->ms > after.ms)
            return true;
    }
    return false;
}

/* Bring `best` forward to the first moved slot after `after`, if that is earlier. */
static void prefer_moved(const struct schedule *schedule, struct wall after, struct wall *best)
{
    int64_t today = day_of(schedule, after);

    for (struct day_move move = {NO_DAY, NO_DAY};
         next_move(schedule, &move, today, day_of(schedule, *best));) {
        struct wall slot = move.to == today ? wall_add(on_day(schedule, after, move.from), -1)
                                            : eve_of(schedule, move.from);
        while (nth_next(schedule, slot, &slot) && day_of(schedule, slot) <= move.from) {
            struct wall moved;
            if (move_slot(schedule, slot, move.to, after, &moved)) {
                best->ms = MIN(best->ms, moved.ms);
                break;
            }
        }
    }
}

/* The slots that `day` has at the local times that lie in the range on the day `target`. */
static int64_t count_as_on(const struct schedule *schedule, int64_t day, int64_t target,
                           struct wall after, struct wall until)
{
    return nth_count(schedule,
                     day_of(schedule, after) == target ? on_day(schedule, after, day)
                                                       : eve_of(schedule, day),
                     day_of(schedule, until) == target ? on_day(schedule, until, day)
                                                       : eve_of(schedule, day + 1));
}

/* What moves add to a range. A working day is taken to have as many slots as the fullest of the
 * days that it stands for, which is right where the times of day are the same on all. */
static int64_t moved_count(const struct schedule *schedule, struct wall after, struct wall until)
{
    int64_t added = 0, target = NO_DAY, most = 0;

    for (struct day_move move = {NO_DAY, NO_DAY};
         next_move(schedule, &move, day_of(schedule, after), day_of(schedule, until));) {
        if (move.to != target) {
            target = move.to;
            most = count_as_on(schedule, target, target, after, until);
        }
        int64_t count = count_as_on(schedule, move.from, target, after, until);
        added += MAX(count - most, 0);
        most = MAX(most, count);
    }
    return added;
}

static bool has_moves(const struct schedule *schedule)
{
    return schedule->move && schedule->excepted.count;
}

bool schedule_next(const struct schedule *schedule, struct wall after, struct wall *next)
{
    if (schedule->kind == SCHEDULE_ONCE || (schedule->nth <= 1 && !schedule->excepted.count))
        return pattern_next(schedule, after, next);
    struct wall end = pattern_bound_until(schedule, (struct wall){INT64_MAX});
    struct wall best = wall_add(end, 1);

    after = pattern_bound_after(schedule, after);
    unmoved_next(schedule, after, &best);
    if (has_moves(schedule))
        prefer_moved(schedule, after, &best);
    if (best.ms > end.ms)
        return false;
    *next = best;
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
    int64_t high = pattern_bound_until(schedule, until).ms;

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
    /* Most ranges hold one slot or none. */
    int64_t most = has_moves(schedule) || !pattern_is_uniform(schedule) ? WALKED_MAX : 2;

    until = pattern_bound_until(schedule, until);
    for (int64_t count = 0; count < most; count++) {
        if (!first_between(schedule, after, until.ms, &after))
            return count;
    }
    return most + unmoved_count(schedule, after, until) +
           (has_moves(schedule) ? moved_count(schedule, after, until) : 0);
}
