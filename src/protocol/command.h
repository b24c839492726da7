/* command.h - the one table of commands. It drives dispatch, permissions and help. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* AT.ADD names a job with this and its number. */
#define AT_PREFIX "at-"

#define TIMELINE_MAX_CELLS 500
#define PIPELINE_MAX_SLOTS 100

enum command_id {
    COMMAND_PING,
    COMMAND_ECHO,
    COMMAND_HELLO,
    COMMAND_CLIENT,
    COMMAND_QUIT,
    COMMAND_COMMAND,
    COMMAND_UNSUBSCRIBE,
    COMMAND_SUBSCRIBE, /* a connection that follows events may use only those up to here */
    COMMAND_MULTI,
    COMMAND_EXEC,
    COMMAND_DISCARD,
    COMMAND_INFO,
    COMMAND_STATUS,
    COMMAND_HEALTH,
    COMMAND_METRICS,
    COMMAND_SHARES,
    COMMAND_EVENTS,
    COMMAND_RELOAD,
    COMMAND_DIFF,
    COMMAND_BACKUP,
    COMMAND_HISTORY,
    COMMAND_TIMELINE,
    COMMAND_JOB_ADD,
    COMMAND_JOB_REPLACE,
    COMMAND_JOB_STAGE,
    COMMAND_JOB_COMMIT,
    COMMAND_JOB_DEL,
    COMMAND_JOB_UNDELETE,
    COMMAND_JOB_DELETED,
    COMMAND_JOB_LIST,
    COMMAND_JOB_SOONEST,
    COMMAND_JOB_SHOW,
    COMMAND_JOB_EXPORT,
    COMMAND_JOB_NEXT,
    COMMAND_JOB_HISTORY,
    COMMAND_JOB_WHY,
    COMMAND_JOB_SLOTS,
    COMMAND_JOB_STEP,
    COMMAND_JOB_PROGRESS,
    COMMAND_JOB_RUN,
    COMMAND_JOB_RERUN,
    COMMAND_BACKFILL_ADD,
    COMMAND_BACKFILL_SLOTS,
    COMMAND_BACKFILL_SHOW,
    COMMAND_BACKFILL_CANCEL,
    COMMAND_JOB_PAUSE,
    COMMAND_JOB_RESUME,
    COMMAND_JOB_KILL,
    COMMAND_JOB_NOTIFY,
    COMMAND_WINDOW_ADD,
    COMMAND_WINDOW_END,
    COMMAND_LOCK_SET,
    COMMAND_LOCK_GET,
    COMMAND_LOCK_LIST,
    COMMAND_LOCK_QUEUE,
    COMMAND_CLUSTER_RESET,
    COMMAND_RUN_LIST,
    COMMAND_RUN_INFO,
    COMMAND_RUN_OUTPUT,
    COMMAND_AT_ADD,
    COMMAND_AT_STAGE,
    COMMAND_AT_COMMIT,
    COMMAND_AT_LIST,
    COMMAND_OWNER_ADOPT,
    COMMAND_OWNER_PURGE,
    COMMAND_CRONTAB_GET,
    COMMAND_CRONTAB_SET,
    COMMAND_CRONTAB_DEL,
    COMMAND_COUNT,
};

/* What the first argument names. The dispatcher finds it, and checks that it is the caller's.
 * The first value is the strictest, so a row that says nothing gives nothing away. */
enum command_target {
    TARGET_DAEMON,   /* nothing; only for root and the daemon's own user */
    TARGET_CALLER,   /* nothing; the reply covers the caller's jobs */
    TARGET_OWNER,    /* a user, or "" for the caller */
    TARGET_NAME,     /* a job that need not exist, or a lock */
    TARGET_PAST_JOB, /* a job that exists or once did */
    TARGET_JOB,
    TARGET_RUN,
};

/* A command with COMMAND_CHANGES or COMMAND_SETTLES is in the audit trail. */
enum command_flag {
    COMMAND_CHANGES = 1 << 0, /* answered after the commit, and refused if there can be none */
    COMMAND_OFFLINE = 1 << 1, /* only reads, and works from the state alone */
    COMMAND_STOPS = 1 << 2,   /* can start nothing, so cron.allow and at.allow do not apply */
    COMMAND_SETTLES = 1 << 3, /* answered after the commit, but it works without one too */
    COMMAND_PAUSES = 1 << 5,  /* a change that stays in force if there can be no commit */
};

/* What a rule of the setting `access` must allow for a command to reach the admin's jobs. Each
 * level includes those before it. With the first, no rule applies to the command. */
enum access_level {
    ACCESS_NONE,
    ACCESS_HEALTH,
    ACCESS_READ,
    ACCESS_OPERATE,
};

struct command {
    const char *name;
    const char *usage;
    const char *help;
    size_t least, most; /* arguments */
    size_t plain; /* how many after the target hold no secret, and so are in the audit trail */
    enum command_target target;
    enum access_level access;
    unsigned flags;
};

extern const struct command commands[COMMAND_COUNT];

/* By name, in any case. */
bool command_find(const char *name, enum command_id *id, struct error *err);
