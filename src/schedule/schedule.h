/* schedule.h - when is a job next due?
 * No clock and no environment, so tests can ask about any year. */
#pragma once

#include "base/buf.h"
#include "schedule/cron.h"
#include "schedule/dayset.h"
#include "schedule/zone.h"

#define SCHEDULE_MAX_EXPRESSIONS 16
#define SCHEDULE_MIN_EVERY_MS 10
#define SCHEDULE_MAX_MOVE_DAYS 60

/* These bound the work of finding a slot with every_nth. */
#define SCHEDULE_MAX_NTH 100
#define SCHEDULE_MAX_NTH_EXPRESSIONS 4
#define SCHEDULE_MAX_NTH_MOVED_TIMES 4 /* of day */
#define SCHEDULE_MAX_NTH_YEARS 100     /* from not_before to the last excepted date */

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
    int move;    /* for the slots of excepted dates: -1 earlier, 1 later, 0 dropped */
    int nth;     /* see schedule_keep_nth() */
    struct schedule_ordinal {
        struct wall until;
        int64_t count;
    } known; /* a cache for `nth` */
    int cron_count;

    /* These come last, as schedule_init() does not clear their arrays. */
    struct cron crons[SCHEDULE_MAX_EXPRESSIONS];
    struct dayset excepted; /* dates of `zone`; a one-shot ignores them */
};

/* Start with no slots and no bounds. */
void schedule_init(struct schedule *schedule, const struct zone *zone);

/* Add the slots of a cron expression or a macro. @reboot, @manual and @every stand alone.
 * `seed` decides H and ~. A reversed range is accepted, and matches nothing. */
bool schedule_add(struct schedule *schedule, const char *expression, uint64_t seed,
                  struct error *err);

/* Add the slots of a calendar event of systemd.time(7). `zones` is as for oncalendar_parse(). */
bool schedule_add_event(struct schedule *schedule, const char *expression, struct zones *zones,
                        struct error *err);

/* If all of the expressions name one zone, make that the schedule's. */
void schedule_adopt_zone(struct schedule *schedule);

/* Keep only every Nth slot, counted from the first at or after not_before. This comes last. */
bool schedule_keep_nth(struct schedule *schedule, int nth, struct error *err);

/* `instant`, or if its date is excepted, the start of the next date that is not. */
struct wall schedule_skip_excepted(const struct schedule *schedule, struct wall instant);

/* The last instant before the first excepted date from `instant`'s on; or 0. */
struct wall schedule_eve_of_excepted(const struct schedule *schedule, struct wall instant);

/* Is `slot` one only because except_move has brought it forward from after `instant`? */
bool schedule_is_brought_forward(const struct schedule *schedule, struct wall slot,
                                 struct wall instant);

/* The functions below all apply every_nth, the excepted dates and their moves. */

/* Find the first slot strictly after `after`; false if there is none. Slots lie after the epoch
 * and end with CALENDAR_LAST_YEAR. */
bool schedule_next(const struct schedule *schedule, struct wall after, struct wall *next);

/* The last slot, and the number of slots, strictly after `after` and up to `until`. Both are
 * quick even across a century of slots. A count above 100 is an estimate if the expressions differ
 * in their zones or have fractions, or if slots move between days with different times. */
bool schedule_last(const struct schedule *schedule, struct wall after, struct wall until,
                   struct wall *last);
int64_t schedule_count(const struct schedule *schedule, struct wall after, struct wall until);

/* Does the schedule consist of cron expressions that all name their hour and minute? */
bool schedule_is_fixed_time(const struct schedule *schedule);
