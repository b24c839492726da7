/* registry.h - every job in memory, by owner and name. An entry never moves.
 *
 * Most of the daemon's memory is here. A job is a 48-byte entry, a cell of the index, and its text
 * in a slab: the name, then the definition. The keys that follow the command are much the same
 * throughout a crontab or a file, and are often half of the text. That part, the tail, is kept once
 * for all the jobs that have it. */
#pragma once

#include "ae/ae.h"
#include "base/index.h"
#include "base/list.h"
#include "base/slab.h"
#include "engine/relative/relative.h"
#include "job/def.h"
#include "job/result.h"

#define SOURCE_API 0
#define RECENT_MAX 10
#define RECENT_BITS 6

enum alerted {
    ALERTED_FAILURE = 1 << 0,
    ALERTED_STALE = 1 << 1,
    ALERTED_MISSED = 1 << 2,
    ALERTED_STUCK = 1 << 3,
    ALERTED_NO_PARENT = 1 << 4,
    ALERTED_NO_ZONE = 1 << 5,
    ALERTED_STALE_HELD = 1 << 6,     /* a timed pause holds back `stale` */
    ALERTED_STALE_DEFERRED = 1 << 7, /* one has done so since the last success */
    ALERTED_NO_CALENDAR = 1 << 12,
    ALERTED_HOLIDAYS_OVER = 1 << 13, /* shown in `health`, but no alert */
    ALERTED_BLOCKED = 1 << 14,       /* by a parent, whose own alert tells of it */
};

/* A job's stored state besides its cursor. It is kept when the job is changed or removed. */
struct record {
    struct wall last_run, last_success;
    struct wall watched_since; /* when it first had expect_success_within */
    struct wall gone_at;
    int64_t recent; /* results, the newest in the lowest bits */
    int64_t last_duration_ms;
    int64_t longest_success_ms; /* of recent ones; see alerts.c */
    int64_t failures;           /* consecutive slots that failed */
    int64_t alerted;

    /* For `after`. A tick is a row id: unlike times, row ids never go back. */
    int64_t ended_tick, triggered_tick;
    int64_t variables_id; /* its latest final entry, if that has values; or 0 */
    bool has_had_variables;
    char *former_parents; /* see pipeline/former.h; or NULL */

    struct relative_state relative;

    struct wall paused_at, paused_until;
    char *pause_reason;
    bool paused_by_admin;
    uint32_t paused_by;   /* a user other than the admin; 0 stands for the owner */
    int64_t resumed_tick; /* windows that opened before this tick do not cover the job */
};

/* The rest of a job's state. It is made on first need, so a job that has never run has none. */
struct activity {
    struct record record;
    struct list runs;              /* decided and not over, oldest first */
    struct list claims;            /* made ahead of their slots, in order */
    struct list changes;           /* its rows that are unsaved or being saved */
    struct parent_links *parents;  /* or NULL if it has no `after` */
    struct wall back_at;           /* when it last came back to a file with its times unchanged */
    uint32_t turns;                /* runs that are past the overlap rule */
    uint32_t totals[RESULT_COUNT]; /* by result, since the daemon started */
};

struct entry {
    uint32_t text, tail; /* blocks of the slab; `tail` is 0 if the whole definition is in `text` */
    struct activity *activity;
    aeTimeEventId
        timer; /* for a dormant job, minus the instant at which it needs one; see slots.h */
    struct wall cursor; /* slots up to this one are accounted for */
    uint32_t id;
    uint32_t owner;
    uint32_t source;
    unsigned line : 24;
    bool inherits : 1;    /* the settings' defaults apply */
    bool done : 1;        /* a one-shot that has had its slot */
    bool gone : 1;        /* removed, but kept until its runs are over and it is saved */
    bool backlog : 1;     /* it has slots left to catch up */
    bool admitted : 1;    /* its timer has already waited for its owner's quota */
    bool unsaved : 1;     /* the next commit saves its state */
    bool unsaved_def : 1; /* and its definition */
};

struct registry {
    struct registry_chunk **chunks;
    size_t chunk_count;
    uint32_t end; /* of the positions that have ever been used */
    uint32_t *vacant;
    size_t vacant_count;
    struct index by_name;
    struct slab texts;
    struct index tails; /* blocks of `texts`, by their content */
    struct buf joined;  /* see entry_def() */
};

void registry_destroy(struct registry *registry);

/* Takes `named`. The rest of the entry is zero. */
struct entry *registry_add(struct registry *registry, uint32_t owner, char *named);

/* Takes `named`, which has the same name. */
void registry_redefine(struct registry *registry, struct entry *entry, char *named);

/* The owner has no job of that name. */
void registry_rename(struct registry *registry, struct entry *entry, const char *name);
void registry_remove(struct registry *registry, struct entry *entry);

/* These two find gone entries too. A position that is not in use gives NULL. */
struct entry *registry_find(const struct registry *registry, uint32_t owner, const char *name);
struct entry *registry_at(const struct registry *registry, uint32_t position);

/* The first job that is not gone at or after `*position`, which is moved past it; NULL at the end.
 * Jobs may come and go between calls. */
struct entry *registry_next(const struct registry *registry, uint32_t *position);

/* The same, but it finds gone jobs too. */
struct entry *registry_next_any(const struct registry *registry, uint32_t *position);

uint32_t registry_position(const struct entry *entry);
struct registry *registry_of(const struct entry *entry);
uint64_t registry_hash(uint32_t owner, const char *name);

/* The name is valid until the job changes. */
const char *entry_name(const struct entry *entry) NEVER_NULL;

/* Of all files, only crontabs and anacrontabs get no defaults. */
static inline bool entry_is_from_crontab(const struct entry *entry)
{
    return entry->source != SOURCE_API && !entry->inherits;
}

/* The job's own definition, without defaults. It is valid until entry_def() is called for another
 * job. That of a job with `after` is valid until the job changes. */
const char *entry_def(const struct entry *entry);

/* The same, but a definition that has to be joined is put in `room`. */
const char *entry_def_in(const struct entry *entry, struct buf *room);

struct activity *entry_activity(struct entry *entry) NEVER_NULL;

/* For reading; all zero if the job has none. */
const struct record *entry_record(const struct entry *entry) NEVER_NULL;

/* To ask whether the job is paused at all, use entry_is_paused(). */
static inline bool entry_has_own_pause(const struct entry *entry)
{
    return entry->activity && entry->activity->record.paused_at.ms;
}

static inline void record_add_result(struct record *record, enum result result)
{
    int64_t kept = record->recent & ((INT64_C(1) << RECENT_BITS * (RECENT_MAX - 1)) - 1);

    record->recent = kept << RECENT_BITS | result;
}

/* The result of the `age`th latest row, from 0; RESULT_NONE if there is none. */
static inline enum result record_result(const struct record *record, int age)
{
    return (enum result)(record->recent >> (age * RECENT_BITS) & ((1 << RECENT_BITS) - 1));
}
