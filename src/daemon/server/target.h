/* target.h - for dispatch.c: find the job, run or user that a request names, and check that the
 * caller may name it. */
#pragma once

#include "daemon/server/dispatch.h"

/* The result of one check. */
enum verdict {
    VERDICT_PASS,
    VERDICT_REFUSED, /* and answered */
    VERDICT_QUEUED,  /* for EXEC, and answered */
    VERDICT_LATER,
};

/* A call, and the text that it points to. */
struct dispatch {
    const struct dispatcher *dispatcher;
    const struct request *request;
    struct call call;
    struct reference name;
    struct error reason;
};

#define REFUSE(call, ...) (call_fail(call, __VA_ARGS__), VERDICT_REFUSED)

/* False if the word at `index` holds a NUL byte. */
bool target_is_word(const struct request *request, size_t index);

/* Fill in the call's viewer and target, and take the target off its arguments. */
enum verdict target_check(struct dispatch *dispatch, enum command_id id);
