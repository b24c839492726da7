/* pattern.h - the slots of a schedule's expressions or interval, within not_before and not_after,
 * but before every_nth and the excepted dates apply. Others ask schedule.h. */
#pragma once

#include "schedule/schedule.h"

/* As schedule_next(). */
bool pattern_next(const struct schedule *schedule, struct wall after, struct wall *next);

/* As schedule_count(). Unless the pattern is uniform, an instant may be counted more than once. */
int64_t pattern_count(const struct schedule *schedule, struct wall after, struct wall until);

/* The first local time after `after_ms` that `slot` stands for, or INT64_MAX. Local times are as
 * for zone_instant(). A slot at the end of a gap stands for each time of its day that was skipped;
 * any other, for the time that the clocks show. */
int64_t pattern_next_local(const struct schedule *schedule, struct wall slot, int64_t after_ms);

/* Are all expressions in one zone and on whole seconds? */
bool pattern_is_uniform(const struct schedule *schedule);

/* Bring the ends of a range within the schedule's bounds, and within the calendar's years. */
struct wall pattern_bound_after(const struct schedule *schedule, struct wall after);
struct wall pattern_bound_until(const struct schedule *schedule, struct wall until);
