/* field.h - the one table of a job's keys. It drives YAML, aectl's flags, the protocol, JSON, help,
 * completions and the JSON Schema. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/units.h"

#define FIELD_COMMAND_MAX (64 * KIB)
#define FIELD_OUTPUT_MAX (64 * MIB)
#define JOB_NAME_MAX 128

/* How many values a list may have, unless its field says otherwise. */
#define FIELD_LIST_MAX 256

/* What stands for a FIELD_SECRET value wherever it must not be seen. */
#define FIELD_HIDDEN "(hidden)"

/* The numbers are stored in the database and in run files: add at the end only. */
enum field_id {
    FIELD_NONE,
    FIELD_DESCRIPTION,
    FIELD_SCHEDULE,
    FIELD_EVERY,
    FIELD_AT,
    FIELD_AFTER,
    FIELD_TIMEZONE,
    FIELD_NOT_BEFORE,
    FIELD_NOT_AFTER,
    FIELD_ENABLED,
    FIELD_JITTER,
    FIELD_CATCHUP,
    FIELD_CATCHUP_WITHIN,
    FIELD_USER,
    FIELD_COMMAND,
    FIELD_ARGV,
    FIELD_SHELL,
    FIELD_STDIN,
    FIELD_WORKDIR,
    FIELD_UMASK,
    FIELD_ENV,
    FIELD_ENV_FILE,
    FIELD_OVERLAP,
    FIELD_LOCK,
    FIELD_REQUIRE_COMMAND,
    FIELD_REQUIRE_AC_POWER,
    FIELD_REQUIRE_MAX_LOAD,
    FIELD_REQUIRE_HOURS,
    FIELD_REQUIRE_WAIT,
    FIELD_TIMEOUT,
    FIELD_KILL_GRACE,
    FIELD_RETRY_ATTEMPTS,
    FIELD_RETRY_DELAY,
    FIELD_RETRY_BACKOFF,
    FIELD_RETRY_MAX_DELAY,
    FIELD_SUCCESS_CODES,
    FIELD_NICE,
    FIELD_IONICE,
    FIELD_LIMITS_MEMORY,
    FIELD_LIMITS_CPU_TIME,
    FIELD_LIMITS_NOFILE,
    FIELD_MAX_OUTPUT,
    FIELD_NOTIFY_TO,
    FIELD_NOTIFY_MAIL,
    FIELD_NOTIFY_COMMAND,
    FIELD_NOTIFY_WEBHOOK,
    FIELD_NOTIFY_PING,
    FIELD_NOTIFY_WHEN,
    FIELD_NOTIFY_AFTER_FAILURES,
    FIELD_NOTIFY_MAIL_FROM,
    FIELD_NOTIFY_CONTENT_TYPE,
    FIELD_EXPECT_SUCCESS_WITHIN,
    FIELD_QUIET,
    FIELD_QUEUE,
    FIELD_CLUSTER,
    FIELD_DEFAULT_PATH,
    FIELD_TAGS,
    FIELD_RETRY_CODES,
    FIELD_UNIT,
    FIELD_TIMER,
    FIELD_LAST_RUN,
    FIELD_PRIORITY,
    FIELD_ON_CALENDAR,
    FIELD_REPEAT_AFTER,
    FIELD_AFTER_BOOT,
    FIELD_EVERY_NTH,
    FIELD_EXCEPT,
    FIELD_EXCEPT_MOVE,
    FIELD_CALENDARS,
    FIELD_RUN_IF,
    FIELD_LIMITS_CPU,
    FIELD_LIMITS_TASKS,
    FIELD_SANDBOX,
    FIELD_SANDBOX_WRITABLE,
    FIELD_SANDBOX_HIDDEN,
    FIELD_SANDBOX_NETWORK,
    FIELD_NOTIFY_OUTPUT,
    FIELD_COUNT,
};

/* A zeroed set is empty. Its size follows FIELD_COUNT. */
struct field_set {
    uint64_t words[(FIELD_COUNT + 63) / 64];
};

static inline void field_set_add(struct field_set *set, enum field_id id)
{
    set->words[id / 64] |= UINT64_C(1) << id % 64;
}

static inline bool field_set_has(const struct field_set *set, enum field_id id)
{
    return set->words[id / 64] >> id % 64 & 1;
}

/* The least member above `id`, or FIELD_NONE. Start from FIELD_NONE. */
enum field_id field_set_next(const struct field_set *set, enum field_id id);

/* TEXT is a `const char *` in struct job, and the others are int64_t. */
enum field_type {
    TYPE_TEXT,
    TYPE_INSTANT, /* text too: it is read in the job's zone */
    TYPE_NUMBER,
    TYPE_DECIMAL, /* in thousandths */
    TYPE_OCTAL,
    TYPE_BOOLEAN,
    TYPE_DURATION,
    TYPE_SIZE,
    TYPE_CHOICE, /* the index in `choices` */
};

enum field_flag {
    FIELD_LIST = 1 << 0,      /* may repeat, and is a `struct values` in struct job */
    FIELD_COMMAS = 1 << 1,    /* one value may hold several, with commas between */
    FIELD_PAIRS = 1 << 2,     /* NAME=VALUE items; a mapping in YAML and JSON */
    FIELD_TRIGGER = 1 << 3,   /* a job has one of these, or several; see fields_clash() */
    FIELD_PROGRAM = 1 << 4,   /* and exactly one of these */
    FIELD_TIMING = 1 << 5,    /* a change to it gives the job a fresh start, with no missed past */
    FIELD_SECRET = 1 << 6,    /* shown only in its owner's export */
    FIELD_ADMIN = 1 << 7,     /* only root or the daemon's own user may set it */
    FIELD_MULTILINE = 1 << 8, /* may hold control characters */
};

struct field {
    const char *key;     /* "retry.attempts" is `attempts` under `retry` in YAML */
    const char *flag;    /* for aectl, where it is not the key with "-" for "." and "_" */
    const char *example; /* a valid value */
    const char *help;
    enum field_type type;
    unsigned flags;
    int64_t low, high;          /* of the number; for text, `high` is its greatest length */
    size_t most_values;         /* of a list; 0 for FIELD_LIST_MAX */
    const char *const *choices; /* ended by NULL */
    bool (*check)(const char *value, struct error *err);
    size_t offset; /* in struct job */
};

/* By id. FIELD_ARGV is the list form of `command`: YAML and JSON spell both "command". */
extern const struct field fields[FIELD_COUNT];

/* By key, or FIELD_NONE with a message that guesses what was meant. */
enum field_id field_find(const char *key, struct error *err);

/* The field's key in YAML, in JSON and in messages. */
static inline const char *field_written_key(enum field_id id)
{
    return fields[id == FIELD_ARGV ? FIELD_COMMAND : id].key;
}

static inline size_t field_most_values(enum field_id id)
{
    return fields[id].most_values ? fields[id].most_values : FIELD_LIST_MAX;
}

/* Is it an error for one job to have both of these different keys? */
bool fields_clash(enum field_id a, enum field_id b);

/* FIELD_SANDBOX is the switch of its group: `sandbox: true` is short for it, and the group's other
 * keys imply it. */
static inline bool field_implies_sandbox(enum field_id id)
{
    return id > FIELD_SANDBOX && id <= FIELD_SANDBOX_NETWORK;
}

/* The name of the field's aectl flag, without the dashes. */
struct phrase field_flag(enum field_id id);

/* Check one value, and give its number if it has one. The message does not name the key. */
bool field_parse(enum field_id id, const char *value, int64_t *number, struct error *err);

/* The number in a value that is known to be good. */
int64_t field_number(enum field_id id, const char *value);

/* What applies if the key is absent, spelt as a value; empty if that is nothing or is in `help`. */
struct phrase field_default(enum field_id id);
