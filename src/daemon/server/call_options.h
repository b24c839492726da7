/* call_options.h - the options that commands share, such as CURSOR and MATCH. */
#pragma once

#include "daemon/server/call.h"
#include "daemon/server/selector.h"

enum call_option {
    OPTION_CURSOR,
    OPTION_COUNT,
    OPTION_MATCH,
    OPTION_TAG,
    OPTION_LOCK,
    OPTION_OWN,
    OPTION_FAILED,
    OPTION_STARTED,
    OPTION_OUTPUT,
    OPTION_DEFINITIONS,
    OPTION_SINCE,
    OPTION_FROM,
    OPTION_UNTIL,
    OPTION_FOR,
    OPTION_REASON,
    OPTION_RUN,
    OPTION_OFFSET,
    OPTION_WAIT,
    OPTION_REPLACE,
    OPTION_AFTER,
    OPTION_SLOT,
    OPTION_ENV,
    OPTION_ONLY,
    OPTION_PARALLEL,
    OPTION_KINDS,
};

#define OPTION(name) (1U << OPTION_##name)
#define SELECTOR_OPTIONS (OPTION(MATCH) | OPTION(TAG) | OPTION(LOCK) | OPTION(OWN))

struct call_options {
    const char *text[OPTION_KINDS]; /* NULL if it was not given */
    int64_t number[OPTION_KINDS];   /* of a number, a duration or a time */
    struct selector selector;
};

/* Read the remaining arguments; false after answering with an error. */
bool call_read_options(struct call *call, unsigned allowed, struct call_options *options);
bool call_read_time(struct call *call, const char *text, struct wall *instant);

/* A CURSOR that is a number; 0 if there is none. */
bool call_read_cursor(struct call *call, const struct call_options *options, int64_t most,
                      int64_t *cursor);
