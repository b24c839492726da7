/* schedule.h - when is a job next due?
 * No clock and no environment, so tests can ask about any year. */
#pragma once

#include "base/buf.h"
#include "schedule/cron.h"
#include "schedule/zone.h"

#define SCHEDULE_MAX_EXPRESSIONS 16
#define SCHEDULE_MIN_EVERY_MS 10

enum schedule_kind {
    SCHEDULE_MANUAL, /* no slots */
    SCHEDULE_BOOT,   /* no slots */
    SCHEDULE_CRON,
    SCHEDULE_EVERY,
    SCHEDULE_ONCE,
};

/* A schedule owns no memory, and needs no destructor. */
struct schedule {
    enum schedule_kind kind;
    const struct zone *zone;
    struct wall not_before, not_after; /* both are included; 0 for none */
    int64_t every_ms;                  /* slots are multiples of it since not_before */
    struct wall at;
    bool closed; /* it holds a macro that allows no other expression */
    int cron_count;
    struct cron crons[SCHEDULE_MAX_EXPRESSIONS]; /* last, as schedule_init() leaves it alone */
};

/* Start with no slots and no bounds. */
void schedule_init(struct schedule *schedule, const struct zone *zone);

/* Add the slots of a cron expression or a macro. @reboot, @manual and @every stand alone.
 * `seed` decides H and ~. A reversed range is accepted, and matches nothing. */
bool schedule_add(struct schedule *schedule, const char *expression, uint64_t seed,
                  struct error *err);

/* Find the first slot strictly after `after`; false if there is none. Slots lie after the epoch
 * and end with CALENDAR_LAST_YEAR. */
bool schedule_next(const struct schedule *schedule, struct wall after, struct wall *next);

/* The last slot, and the number of slots, strictly after `after` and up to `until`. Both are
 * quick even across a century of slots. */
bool schedule_last(const struct schedule *schedule, struct wall after, struct wall until,
                   struct wall *last);
int64_t schedule_count(const struct schedule *schedule, struct wall after, struct wall until);

/* Does the schedule consist of cron expressions that all name their hour and minute? */
bool schedule_is_fixed_time(const struct schedule *schedule);
