/* result.h - an entry of the history: a run, or some slots that had none. */
#pragma once

#include <stdbool.h>

#include "base/instant.h"

/* The numbers of both enumerations are stored in the database, so add at the end only. Their order
 * means nothing: what a result or a trigger implies is in its row of the tables below. */
enum result {
    RESULT_NONE,
    RESULT_CLAIMED, /* free to start at its slot, and may have; never shown */
    RESULT_WAITING, /* has certainly not started, unless the entry is claimed */
    RESULT_RUNNING,
    RESULT_OK,
    RESULT_KILLED,
    RESULT_SKIPPED,
    RESULT_MISSED,
    RESULT_FAILED,
    RESULT_TIMEOUT,
    RESULT_INTERRUPTED,
    RESULT_ERROR,
    RESULT_LOST,
    RESULT_BLOCKED,
    RESULT_COUNT,
};

enum trigger {
    TRIGGER_SCHEDULE,
    TRIGGER_CATCHUP,
    TRIGGER_MANUAL,
    TRIGGER_AFTER,
    TRIGGER_BOOT,
    TRIGGER_REPEAT,
    TRIGGER_RERUN,
    TRIGGER_BACKFILL,
    TRIGGER_TAKEOVER,
    TRIGGER_COUNT,
};

/* How a user asked for a run. These numbers are stored too. */
enum asked {
    ASKED_NOT,
    ASKED_PLAIN, /* the job's children follow, as after any run */
    ASKED_ONLY,  /* they do not */
    ASKED_NAMED, /* it is part of a plan (engine/pipeline/plan.h), and the user named its job */
    ASKED_STEP,  /* it is another part of a plan */
};

struct row {
    int64_t id;
    int64_t fence;    /* in a cluster: the token of its claim, or 0 */
    int64_t retry_id; /* of the next attempt, or 0 */
    uint32_t job_id, owner;
    uint32_t era; /* how often the clock had been set far back */
    enum trigger trigger;
    enum result result;
    int attempt;          /* since the slot was last asked for; see row_attempt_number() */
    int earlier_attempts; /* at the slot, before that */
    enum asked asked;
    uint32_t caller; /* who asked */
    int64_t replay;  /* see engine/pipeline/replays.h; or 0 */
    int lane;
    bool is_claimed; /* although it is waiting; see engine/ahead.h */
    int64_t count;   /* of slots, from `slot` to `last_slot` */
    struct wall slot, last_slot;
    struct wall due; /* the earliest start, with jitter or a retry's delay */
    struct wall started, finished;
    const char *reason; /* or NULL */
    int exit_code;      /* or -1 */
    int signal;         /* or 0 */
    int64_t duration_ms, cpu_ms, max_rss_kb;
    int64_t output_bytes, dropped_bytes;
    int64_t variables_bytes; /* see variables.h */
};

/* Of the entries for one slot of a job, the one that counts: the latest that started or was part of
 * a plan, or that a host of a cluster won, if there is one. Fences say which is the latest. */
struct slot_result {
    enum result result; /* RESULT_NONE if there is no entry */
    enum trigger trigger;
    int64_t id, fence;
    struct wall slot;
    bool has_started, is_decisive, has_variables;
    bool is_off_schedule; /* some entry took the time at which it came about for its slot */
    int attempts;         /* the highest number of any that started */
    char reason[400];     /* of a blocked or skipped entry */
};

/* Take the entry if it is final, and counts for more than what `found` has. */
void slot_result_offer(struct slot_result *found, const struct row *row);

/* Follows the name of the host that has won the claim for a slot. */
#define TOOK_THIS_SLOT " took this slot"

/* Why a step with `run_if: failure` is skipped, and what the steps that it blocks say of it. */
#define REASON_NEEDLESS "its parents succeeded, and this job has run_if: failure"
#define WAS_NEEDLESS "was skipped, as nothing had failed"

/* Does the reason, which may be NULL, tell of such a step, or of one that follows it? */
bool reason_is_needless(const char *reason);

#define REASON_REPLACED "a newer run replaced it: this job has overlap: replace"

/* Might `rerun` be looking for this entry? A run that was replaced has had its work taken over. */
bool row_is_trouble_or_killed(const struct row *row);

/* Is it trouble that another run could mend? A step that only follows a failure step is blocked in
 * every good slot. `reason` may be NULL. */
bool result_needs_mending(enum result result, const char *reason);

struct result_traits {
    const char *name;
    char letter;  /* in a timeline */
    bool open;    /* the run is not over */
    bool idle;    /* the slot had no run */
    bool failure; /* it counts against the job, and towards an alert */
    bool trouble; /* an operator would want to find it: a failure, or a missed slot */
    bool retried; /* a further attempt may follow */
};

struct trigger_traits {
    const char *name;
    bool scheduled; /* the run stands for a slot of the job's schedule, and moves its cursor */
    bool by_hand;   /* a user asked for the run, so a pause does not hold it back */
    bool recurring; /* another such run will come, so it may start while the database is unwritable
                     */
    bool shared;    /* in a cluster, the hosts compete for its slot */
};

extern const struct result_traits result_traits[RESULT_COUNT];
extern const struct trigger_traits trigger_traits[TRIGGER_COUNT];

/* Does this open entry allow for its run to have started? */
static inline bool row_covers_start(const struct row *row)
{
    return row->result != RESULT_WAITING || row->is_claimed;
}

/* The number that users and the job see. */
static inline int row_attempt_number(const struct row *row)
{
    return row->earlier_attempts + row->attempt;
}

static inline bool row_is_planned(const struct row *row)
{
    return row->asked == ASKED_NAMED || row->asked == ASKED_STEP;
}

/* Did a user ask for this very job to run, so that neither a pause nor `enabled: false` holds it
 * back? */
bool row_overrides_pause(const struct row *row);

/* RESULT_NONE for an unknown name. */
enum result result_find(const char *name);

static inline const char *result_name(enum result result)
{
    return result_traits[result].name;
}

static inline char result_letter(enum result result)
{
    return result_traits[result].letter;
}

static inline bool result_is_open(enum result result)
{
    return result_traits[result].open;
}

static inline bool result_is_idle(enum result result)
{
    return result_traits[result].idle;
}

static inline bool result_is_failure(enum result result)
{
    return result_traits[result].failure;
}

static inline bool result_is_trouble(enum result result)
{
    return result_traits[result].trouble;
}

static inline bool result_is_retried(enum result result)
{
    return result_traits[result].retried;
}

static inline const char *trigger_name(enum trigger trigger)
{
    return trigger_traits[trigger].name;
}

static inline bool trigger_is_scheduled(enum trigger trigger)
{
    return trigger_traits[trigger].scheduled;
}
