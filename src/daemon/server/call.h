/* call.h - a request as a command's handler sees it. */
#pragma once

#include "daemon/persist/database.h"
#include "daemon/server/client.h"
#include "daemon/server/viewer.h"
#include "engine/admission/batch.h"
#include "protocol/command.h"

enum answer {
    ANSWER_GIVEN,

    /* Nothing was written. The handler is called again after EVENT_PROGRESS or EVENT_COMMIT, or as
     * the client's continuation says. */
    ANSWER_LATER,
};

/* The dispatcher has checked the number of arguments, found the target, and made sure that the
 * caller may have it. */
struct call {
    const struct dispatcher *dispatcher;
    const struct command_parts *parts; /* see commands/commands.h */
    struct engine *engine;
    struct database *database;
    struct owners *owners;
    struct client *client;
    struct resp *out;
    const struct command *command;
    struct viewer viewer; /* the caller, with the rules that apply to this command */

    /* After the target: */
    char **args;
    const size_t *sizes;
    size_t count;

    uint32_t owner;      /* of the target; the caller if there is none */
    const char *name;    /* of the job */
    struct entry *entry; /* for TARGET_JOB, TARGET_PAST_JOB and TARGET_RUN */
    struct row row;      /* for TARGET_RUN */
};

typedef enum answer handler(struct call *call);

enum answer call_ok(struct call *call);
enum answer call_fail(struct call *call, const char *code, const char *format, ...)
    PRINTF_LIKE(3, 4);
enum answer call_refuse(struct call *call, const struct refusal *refusal);

/* Answer later, and be called again within `ms`. */
enum answer call_retry_in(struct call *call, int64_t ms);

/* For `count` changes at once; see engine/queue/bulk.h. If this is true, the handler gives
 * ANSWER_LATER. */
bool call_awaits_gap(struct call *call, size_t count);

/* What the caller calls the job that was named. A message must use this: to root, the bare name of
 * a user's job means root's own job of that name. */
struct reference call_reference(const struct call *call);

/* Fail with NOTFOUND for the job that was named, and guess which was meant. */
enum answer call_no_such_job(struct call *call);

/* May the caller have all of this owner's jobs? */
static inline bool call_sees(const struct call *call, uint32_t owner)
{
    return viewer_sees_owner(&call->viewer, owner);
}

/* May the caller have this job, which may be gone? */
static inline bool call_sees_job(const struct call *call, uint32_t owner, const char *name)
{
    return viewer_sees_past_job(&call->viewer, call->database, owner, name);
}

/* As registry_next(), over the jobs that the caller may see. Every listing goes through this. */
struct entry *call_next_job(const struct call *call, uint32_t *position);
