#include "daemon/server/call.h"

#include "base/text.h"
#include "engine/queue/bulk.h"

/* A guess is not worth a search through more jobs than this. */
#define SUGGESTIONS_MAX 2000

enum answer call_ok(struct call *call)
{
    resp_simple(call->out, "OK");
    return ANSWER_GIVEN;
}

enum answer call_fail(struct call *call, const char *code, const char *format, ...)
{
    struct buf message = {0};
    va_list args;

    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);
    resp_error(call->out, code, message.data);
    buf_destroy(&message);
    return ANSWER_GIVEN;
}

enum answer call_refuse(struct call *call, const struct refusal *refusal)
{
    return call_fail(call, refusal->code, "%s", refusal->why.text);
}

struct reference call_reference(const struct call *call)
{
    struct reference reference;

    owners_reference(call->owners, call->client->owner, call->owner, call->name, &reference);
    return reference;
}

enum answer call_no_such_job(struct call *call)
{
    struct suggestion suggestion = {.typed = call->name};
    struct reference typed = call_reference(call), best;
    const struct entry *entry;
    struct error err;

    for (uint32_t position = 0;
         position < SUGGESTIONS_MAX && (entry = call_next_job(call, &position));) {
        if (entry->owner == call->owner)
            suggestion_offer(&suggestion, entry_name(entry));
    }
    suggestion.typed = typed.text;
    if (suggestion.best) {
        owners_reference(call->owners, call->client->owner, call->owner, suggestion.best, &best);
        suggestion.best = best.text;
    }
    suggestion_fail(&suggestion, "job", &err);
    return call_fail(call, "NOTFOUND", "%s", err.text);
}

struct entry *call_next_job(const struct call *call, uint32_t *position)
{
    struct entry *entry;

    while ((entry = registry_next(&call->engine->jobs, position)) &&
           !viewer_sees_job(&call->viewer, entry))
        continue;
    return entry;
}

enum answer call_retry_in(struct call *call, int64_t ms)
{
    call->client->continuation.retry_ms = ms;
    return ANSWER_LATER;
}

bool call_awaits_gap(struct call *call, size_t count)
{
    if (!bulk_must_wait(call->engine->loop, count, &call->client->continuation.since))
        return false;
    call_retry_in(call, BULK_POLL_MS);
    return true;
}
