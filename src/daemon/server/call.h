/* call.h - a request as a command's handler sees it. */
#pragma once

#include "daemon/server/client.h"
#include "protocol/command.h"

#define PAGE_MAX_BYTES (128 * KIB)
#define GLOBS_MAX 64

enum answer {
    ANSWER_GIVEN,
    ANSWER_LATER, /* nothing was written; the handler is called again after server_wake() */
};

/* The dispatcher has checked the number of arguments, found the target, and made sure that the
 * caller may have it. */
struct call {
    struct daemon *daemon;
    struct client *client;
    struct resp *out;
    const struct command *command;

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

/* Fail with NOTFOUND for the job that was named, and guess which was meant. */
enum answer call_no_such_job(struct call *call);

static inline bool call_sees(const struct call *call, uint32_t owner)
{
    return call->client->owner == OWNER_ADMIN || call->client->owner == owner;
}

/* As registry_next(), over the jobs that the caller may see. Every listing goes through this. */
struct entry *call_next_job(const struct call *call, uint32_t *position);

/* The options that commands share. */
enum option {
    OPTION_CURSOR,
    OPTION_COUNT,
    OPTION_MATCH,
    OPTION_FAILED,
    OPTION_STARTED,
    OPTION_DEFINITIONS,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_FOR,
    OPTION_REASON,
    OPTION_RUN,
    OPTION_OFFSET,
    OPTION_WAIT,
    OPTION_REPLACE,
    OPTION_KINDS,
};

#define OPTION(name) (1U << OPTION_##name)

struct call_options {
    const char *text[OPTION_KINDS]; /* NULL if it was not given */
    int64_t number[OPTION_KINDS];   /* of a number, a duration or a time */
    const char *globs[GLOBS_MAX];
    size_t glob_count;
};

/* Read the remaining arguments; false after answering with an error. */
bool call_read_options(struct call *call, unsigned allowed, struct call_options *options);
bool call_read_time(struct call *call, const char *text, struct wall *instant);

/* A CURSOR that is a number; 0 if there is none. */
bool call_read_cursor(struct call *call, const struct call_options *options, int64_t most,
                      int64_t *cursor);

/* Does a MATCH fit the job's name or what the caller calls it? True if there is none. */
bool call_matches(const struct call *call, const struct call_options *options,
                  const struct entry *entry);

/* One page of a long reply. */
struct page {
    size_t start;
    int64_t count, limit;
    int64_t began_us;
};

struct page page_begin(const struct call *call, const struct call_options *options);

/* Ask after each item that was looked at, whether or not it was written. */
bool page_is_full(const struct call *call, const struct page *page);

/* NULL ends the listing. */
enum answer page_end(struct call *call, const struct page *page, const char *cursor);

/* For a page that holds one string in place of an array. */
void page_write_cursor(struct call *call, const char *cursor);

/* Visit the caller's jobs from the CURSOR on; `write` gives false if it wrote nothing. */
enum answer page_of_jobs(struct call *call, const struct call_options *options,
                         bool (*write)(struct call *, struct entry *, const void *context),
                         const void *context);
