#include "daemon/server/call_options.h"

#include <strings.h>

#include "job/value.h"
#include "schedule/timespec.h"

#define TEXT_OPTION_MAX 1024

static const struct {
    const char *name;
    enum {
        TAKES_NOTHING,
        TAKES_ANYTHING, /* the handler checks it */
        TAKES_TEXT,
        TAKES_NAME,
        TAKES_NUMBER,
        TAKES_DURATION,
        TAKES_TIME
    } takes;
    int64_t least;
} option_table[OPTION_KINDS] = {
    [OPTION_CURSOR] = {"CURSOR", .takes = TAKES_TEXT},
    [OPTION_COUNT] = {"COUNT", .takes = TAKES_NUMBER, .least = 1},
    [OPTION_MATCH] = {"MATCH", .takes = TAKES_TEXT},
    [OPTION_TAG] = {"TAG", .takes = TAKES_NAME},
    [OPTION_LOCK] = {"LOCK", .takes = TAKES_NAME},
    [OPTION_OWN] = {"OWN", .takes = TAKES_NOTHING},
    [OPTION_FAILED] = {"FAILED", .takes = TAKES_NOTHING},
    [OPTION_STARTED] = {"STARTED", .takes = TAKES_NOTHING},
    [OPTION_OUTPUT] = {"OUTPUT", .takes = TAKES_NOTHING},
    [OPTION_DEFINITIONS] = {"DEFINITIONS", .takes = TAKES_NOTHING},
    [OPTION_SINCE] = {"SINCE", .takes = TAKES_TIME},
    [OPTION_FROM] = {"FROM", .takes = TAKES_TIME},
    [OPTION_UNTIL] = {"UNTIL", .takes = TAKES_TIME},
    [OPTION_FOR] = {"FOR", .takes = TAKES_DURATION},
    [OPTION_REASON] = {"REASON", .takes = TAKES_TEXT},
    [OPTION_RUN] = {"RUN", .takes = TAKES_NUMBER, .least = 1},
    [OPTION_OFFSET] = {"OFFSET", .takes = TAKES_NUMBER, .least = 0},
    [OPTION_WAIT] = {"WAIT", .takes = TAKES_NOTHING},
    [OPTION_SLOT] = {"SLOT", .takes = TAKES_TIME},
    [OPTION_ENV] = {"ENV", .takes = TAKES_ANYTHING},
    [OPTION_ONLY] = {"ONLY", .takes = TAKES_NOTHING},
    [OPTION_PARALLEL] = {"PARALLEL", .takes = TAKES_NUMBER, .least = 1},
    [OPTION_REPLACE] = {"REPLACE", .takes = TAKES_NOTHING},
    [OPTION_AFTER] = {"AFTER", .takes = TAKES_NUMBER, .least = 0},
};

bool call_read_time(struct call *call, const char *text, struct wall *instant)
{
    struct error err;

    if (timespec_parse_any(text, engine_zone(call->engine, NULL), aeWallNow(call->engine->loop),
                           instant, &err))
        return true;
    call_fail(call, "INVALID", "%s", err.text);
    return false;
}

static bool read_value(struct call *call, enum call_option option, const char *text,
                       int64_t *number)
{
    struct wall instant = {0};
    struct error err;
    bool ok;

    switch (option_table[option].takes) {
    case TAKES_ANYTHING:
        return true;
    case TAKES_TIME:
        ok = call_read_time(call, text, &instant);
        *number = instant.ms;
        return ok;
    case TAKES_NUMBER:
        ok = number_parse(text, option_table[option].least, INT64_MAX / 8192, number, &err);
        break;
    case TAKES_NAME:
        ok = value_check_name(text, &err);
        break;
    case TAKES_DURATION:
        ok = duration_parse(text, number, &err) && (*number > 0 || error_set(&err, "it is zero"));
        break;
    default:
        ok = strlen(text) <= TEXT_OPTION_MAX ||
             error_set(&err, "it exceeds the maximum of %d bytes", TEXT_OPTION_MAX);
    }
    if (!ok)
        call_fail(call, "INVALID", "%s: %s", option_table[option].name, err.text);
    return ok;
}

/* Add the option to the selector, if it belongs there. False after answering with an error. */
static bool read_term(struct call *call, enum call_option option, const char *text,
                      struct selector *selector)
{
    enum field_id field = option == OPTION_TAG    ? FIELD_TAGS
                          : option == OPTION_LOCK ? FIELD_LOCK
                                                  : FIELD_NONE;

    selector->own |= option == OPTION_OWN;
    if (!field && option != OPTION_MATCH)
        return true;
    if (selector->count == SELECTOR_MAX_TERMS || strlen(text) > GLOB_MAX_BYTES) {
        call_fail(call, "LIMIT",
                  "there may be at most %d patterns, tags and locks, of %d bytes each",
                  SELECTOR_MAX_TERMS, GLOB_MAX_BYTES);
        return false;
    }
    selector->terms[selector->count++] = (struct selector_term){field, text};
    return true;
}

/* What a rule of `access` lets a user give with a job of the admin's. An option that can change
 * what the job does must stay out. */
#define GUEST_OPTIONS                                                                              \
    (SELECTOR_OPTIONS | OPTION(CURSOR) | OPTION(COUNT) | OPTION(FAILED) | OPTION(STARTED) |        \
     OPTION(OUTPUT) | OPTION(SINCE) | OPTION(FROM) | OPTION(UNTIL) | OPTION(FOR) |                 \
     OPTION(REASON) | OPTION(RUN) | OPTION(OFFSET) | OPTION(WAIT) | OPTION(SLOT) | OPTION(ONLY))

bool call_read_options(struct call *call, unsigned allowed, struct call_options *options)
{
    *options =
        (struct call_options){.selector = {.owners = call->owners, .caller = call->client->owner}};
    for (size_t i = 0; i < call->count; i++) {
        enum call_option option = 0;
        while (option < OPTION_KINDS && strcasecmp(option_table[option].name, call->args[i]) != 0)
            option++;
        bool known = option < OPTION_KINDS && (allowed >> option & 1);
        if (!known || (option_table[option].takes != TAKES_NOTHING && i + 1 == call->count)) {
            call_fail(call, "ERR", "\"%.60s\" %s; usage: %s %s", call->args[i],
                      known ? "needs a value" : "is not an option here", call->command->name,
                      call->command->usage);
            return false;
        }
        if (viewer_is_guest_of(&call->viewer, call->owner) && !(GUEST_OPTIONS >> option & 1)) {
            call_fail(call, "NOPERM", "only root may give %s for a job of root's",
                      option_table[option].name);
            return false;
        }
        i += option_table[option].takes != TAKES_NOTHING;
        options->text[option] = call->args[i];
        if (!read_value(call, option, call->args[i], &options->number[option]) ||
            !read_term(call, option, call->args[i], &options->selector))
            return false;
    }
    return true;
}

bool call_read_cursor(struct call *call, const struct call_options *options, int64_t most,
                      int64_t *cursor)
{
    const char *text = options->text[OPTION_CURSOR];
    struct error err;

    *cursor = 0;
    if (!text || number_parse(text, 0, most, cursor, &err))
        return true;
    call_fail(call, "INVALID", "CURSOR: %s", err.text);
    return false;
}
